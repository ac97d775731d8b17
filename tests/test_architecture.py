import ast
import importlib
import re
from pathlib import Path

import pytest

import pipelinelab

PACKAGE = Path(pipelinelab.__file__).parent
MODULES = sorted(path for path in PACKAGE.rglob("*.py"))
LEVELS = {
    "transforms": 0,
    "samples": 0,
    "tracing": 1,
    "checks": 2,
    "training": 2,
    "views": 3,
    "widgets": 4,
    "lessons": 5,
}
ONLY_IN = {"ipywidgets": {"widgets", "lessons"}, "matplotlib": {"views", "lessons"}}


def imports(node, function=None):
    """Each imported name in full, with the function that imports it, if any."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import):
            yield from ((alias.name, function) for alias in child.names)
        elif isinstance(child, ast.ImportFrom):
            yield from ((f"{child.module}.{alias.name}", function) for alias in child.names)
        yield from imports(child, child.name if isinstance(child, ast.FunctionDef) else function)


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.relative_to(PACKAGE).as_posix())
def test_imports_point_one_way(path):
    layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
    for name, function in imports(ast.parse(path.read_text(encoding="utf-8"))):
        top, *rest = name.split(".")
        assert layer in ONLY_IN.get(top, {layer}), name
        if top == "torchvision" and any(part.startswith("_") and not part.endswith("__") for part in rest):
            assert path.name == "_torchvision.py", name
        if top == "pipelinelab" and layer in LEVELS and rest[0] != layer:
            display_hook = rest[0] == "views" and re.match(r"__repr__|__str__|_repr_|_ipython_display_", function or "")
            assert LEVELS[rest[0]] < LEVELS[layer] or display_hook, name


def test_the_public_names_are_these_and_no_others():
    assert dir(pipelinelab) == ["Recipe", "SquarePad", "check", "compare", "explore", "samples", "trace"]
    assert all(getattr(pipelinelab, name) for name in dir(pipelinelab))
    for path in (path for path in MODULES if not path.name.startswith("_")):
        assert path.parent.name in ("pipelinelab", "lessons"), path
        module = importlib.import_module(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))
        defined = [
            name for name, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__
        ]
        assert {name for name in defined if not name.startswith("_")} <= set(module.__all__), path
