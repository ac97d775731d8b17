"""Python source for a step or a whole pipeline."""

import ast
import enum
import functools
import inspect
import keyword
import linecache
import math
import re
import sys
import types
from typing import Any

import numpy as np
import torch
from torch import nn
from torchvision import transforms as T
from torchvision.transforms import v2

from pipelinelab.tracing._arguments import arguments, defaults
from pipelinelab.tracing._structure import children, is_builtin, is_home_made_container, name_of
from pipelinelab.tracing._values import same

_LONGEST_TENSOR = 40_000  # Values. A larger tensor is named, not written out.
_NAMESPACES = {
    "T": (T, "from torchvision import transforms as T"),
    "v2": (v2, "from torchvision.transforms import v2"),
    "tv_tensors": (sys.modules["torchvision.tv_tensors"], "from torchvision import tv_tensors"),
    "torch": (torch, "import torch"),
    "nn": (nn, "from torch import nn"),
}


def source(pipeline: Any, variable: str = "pipeline") -> str:
    """A module that binds an equal pipeline to `variable`. What cannot be written is named, and a comment says so."""
    writer = _Writer()
    body = f"{variable} = {writer.write(pipeline)}\n"
    imports = "\n".join(sorted(writer.imports, key=lambda line: (line.startswith("from"), line)))
    needed = "".join(f"# Define `{name}` first: {what}.\n" for name, what in writer.needed.items())
    return f"{imports}\n\n{needed}{body}".lstrip("\n")


def step_text(step: Any) -> str:
    """One step for a label or a message, such as "Resize(256)", without its module."""
    if children(step) is not None or not (is_builtin(step) or isinstance(step, (T.Lambda, v2.Lambda))):
        return name_of(step)
    try:
        text = _Writer().write(step)
    except (AttributeError, TypeError, ValueError):  # Its attributes were changed after it was built.
        return name_of(step)
    return re.sub(r"\b(T|v2)\.", "", text if len(text) <= 300 else f"{name_of(step)}(…)")


class _Writer:
    def __init__(self) -> None:
        self.imports: set[str] = set()
        self.needed: dict[str, str] = {}
        self._names: dict[int, str] = {}

    def write(self, value: Any, indent: str = "") -> str:
        if isinstance(value, enum.Enum):
            return f"{self._reference(type(value))}.{value.name}"
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, (str, int, float)):
            return self._literal(value)
        if isinstance(value, (list, tuple, set)):
            return self._sequence(value, indent)
        if isinstance(value, dict) and any(children(item) and callable(item) for item in value.values()):
            lines = (
                f"\n{indent}    {self.write(key)}: {self.write(item, indent + '    ')}," for key, item in value.items()
            )
            return f"{{{''.join(lines)}\n{indent}}}"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self.write(key)}: {self.write(item)}" for key, item in value.items()) + "}"
        if isinstance(value, torch.dtype):
            self.imports.add("import torch")
            return str(value)
        if isinstance(value, torch.Tensor) and value.numel() <= _LONGEST_TENSOR:
            return f"torch.tensor({self.write(value.tolist())}, dtype={self.write(value.dtype)})"
        if isinstance(value, (type, types.FunctionType, types.BuiltinFunctionType)):
            return self._reference(value)
        return self._instance(value, indent)

    def _literal(self, value: Any) -> str:
        if isinstance(value, float) and not math.isfinite(value):
            return f'float("{value}")'
        return f'"{value}"' if isinstance(value, str) and value.replace("-", "_").isidentifier() else repr(value)

    def _sequence(self, values: Any, indent: str) -> str:
        opening, closing = "()" if isinstance(values, tuple) else "[]"
        if any(callable(value) or children(value) and callable(value[0]) for value in values):
            return opening + self._lines(values, indent) + closing
        lone = "," if isinstance(values, tuple) and len(values) == 1 else ""
        return opening + ", ".join(self.write(value) for value in values) + lone + closing

    def _lines(self, steps: Any, indent: str) -> str:
        inner = indent + "    "
        return "".join(f"\n{inner}{self.write(step, inner)}," for step in steps) + f"\n{indent}"

    def _instance(self, value: Any, indent: str) -> str:
        kind, held = type(value), children(value)
        if kind is nn.Sequential:
            return f"{self._reference(kind)}({self._lines(held, indent)})"
        if kind is nn.ModuleList:
            return f"{self._reference(kind)}({self.write(list(value), indent)})"
        if kind is functools.partial:
            return self._call(kind, [value.func, *value.args], value.keywords, indent)
        if kind in (T.Lambda, v2.Lambda):
            only = [each for each in getattr(value, "types", ()) if each is not object]
            return self._call(kind, [value.lambd, *only], {}, indent)
        if is_builtin(value):
            given = {name: getattr(value, name) for name in defaults(kind)} if held is not None else arguments(value)
        elif kind is nn.Identity:
            given = {}
        elif is_home_made_container(value) and all(hasattr(value, name) for name in defaults(kind)):
            given = {name: getattr(value, name) for name in defaults(kind)}
        else:
            return self._own_container(value, indent) if held is not None else self._named(value)
        parameters = inspect.signature(kind).parameters
        required = [name for name in given if defaults(kind)[name] is inspect.Parameter.empty]
        first = [name for name in required[:1] if parameters[name].kind != inspect.Parameter.KEYWORD_ONLY]
        first = [] if len(required) > 1 and first != ["transforms"] else first
        named = {name: item for name, item in given.items() if name not in first}
        changed = {name: item for name, item in named.items() if not same(item, defaults(kind)[name])}
        return self._call(kind, [given[name] for name in first], changed, indent)

    def _own_container(self, container: Any, indent: str) -> str:
        """A home-made container whose constructor takes its steps under a name of its own."""
        held = self.write(children(container), indent)
        if len(defaults(type(container))) == 1:
            return f"{self._reference(type(container))}({held})"
        self.imports.add("import copy")
        update = f'setattr(edited := copy.copy({self._named(container)}), "transforms", {held})'
        return f"({update} or edited)"

    def _call(self, function: Any, positional: list[Any], named: dict[str, Any], indent: str) -> str:
        parts = [self.write(value, indent) for value in positional]
        parts += [f"{name}={self.write(value, indent)}" for name, value in named.items()]
        return f"{self._reference(function)}({', '.join(parts)})"

    def _reference(self, target: Any) -> str:
        """A class or function by its public name, a lambda by its text, or else a name for the user to define."""
        name, module = target.__name__, target.__module__
        for alias, (namespace, statement) in _NAMESPACES.items():
            if vars(namespace).get(name) is target:
                self.imports.add(statement)
                return f"{alias}.{name}"
        if module == "builtins":
            return str(name)
        if module != "__main__" and getattr(sys.modules.get(module), name, None) is target:
            self.imports.add(f"from {'pipelinelab' if module == 'pipelinelab.transforms' else module} import {name}")
            return str(name)
        if name == "<lambda>" and (text := _lambda_text(target)):
            for used in set(target.__code__.co_names) & set(target.__globals__):
                if inspect.ismodule(found := target.__globals__[used]):
                    self.imports.add(f"import {found.__name__}" + ("" if found.__name__ == used else f" as {used}"))
                else:
                    self.needed[used] = "your lambda uses it"
            return text
        return self._named(target)

    def _named(self, value: Any) -> str:
        if id(value) not in self._names:
            session = vars(sys.modules["__main__"])
            name = next((name for name, held in session.items() if held is value and name[0] != "_"), None)
            if name is None:
                base = name_of(value) if hasattr(value, "__name__") else f"my_{name_of(value).lower()}"
                base = base if base.isidentifier() and not keyword.iskeyword(base) else "my_step"
                taken = [*self.needed, *_NAMESPACES, "pipeline"]
                name = next(each for n in range(1, 999) if (each := f"{base}_{n}".removesuffix("_1")) not in taken)
            self._names[id(value)] = name
            self.needed[name] = f"it is your own {'class' if isinstance(value, type) else type(value).__name__}"
        return self._names[id(value)]


def _lambda_text(function: Any) -> str | None:
    """A lambda's source, if it is the only one on its line and captures no local variable."""
    code = function.__code__
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    except (SyntaxError, ValueError):
        return None
    found = [node for node in ast.walk(tree) if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno]
    simple = not (function.__closure__ or function.__defaults__ or function.__kwdefaults__)
    return ast.unparse(found[0]) if len(found) == 1 and simple else None
