"""Core ipywidgets, sized alike so that they wrap tidily in a narrow window."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import ipywidgets as widgets


class _EchoLast(widgets.Widget):
    """ipywidgets echoes each edit, to keep other windows in step. Sent first, the echo holds up the picture."""

    _echoes: list[dict[str, Any]] | None = None

    def set_state(self, sync_data: dict[str, Any]) -> None:
        self._echoes = []
        try:
            super().set_state(sync_data)
        finally:
            self._send_echoes()

    def _send(self, msg: dict[str, Any], buffers: Any = None) -> None:
        if self._echoes is not None and msg["method"] == "echo_update":
            self._echoes.append(msg)
        else:
            self._send_echoes()  # An echo that came after a correction would undo it.
            super()._send(msg, buffers)

    def _send_echoes(self) -> None:
        echoes, self._echoes = self._echoes or [], None
        for echo in echoes:
            super()._send(echo)


class _IntSlider(_EchoLast, widgets.IntSlider):
    pass


class _FloatSlider(_EchoLast, widgets.FloatSlider):
    pass


def slider(label: str, value: float, low: float, high: float, step: float = 1) -> widgets.Widget:
    """Whole numbers if every number given is an int."""
    whole = all(isinstance(each, int) for each in (value, low, high, step))
    kind = _IntSlider if whole else _FloatSlider
    digits = "d" if whole else ".3f" if step < 0.01 else ".2f"
    return kind(value=value, min=low, max=high, step=step, description=label, readout_format=digits)


def choice(label: str, options: Mapping[str, Any] | Iterable[str], value: Any = None) -> widgets.Dropdown:
    """A list to pick from. A mapping goes from what is shown to the value. It starts at `value`, or the first."""
    pairs = list(options.items()) if isinstance(options, Mapping) else [(each, each) for each in options]
    return widgets.Dropdown(options=pairs, value=pairs[0][1] if value is None else value, description=label)


def toggles(label: str, options: Mapping[str, Any] | Iterable[str], value: Any = None) -> widgets.ToggleButtons:
    """As `choice`, with every option in sight. It suits a few short ones, and is the easier from a keyboard."""
    pairs = list(options.items()) if isinstance(options, Mapping) else [(each, each) for each in options]
    return widgets.ToggleButtons(options=pairs, value=pairs[0][1] if value is None else value, description=label)


def switch(label: str, value: bool = False) -> widgets.Checkbox:
    return widgets.Checkbox(value=value, description=label, indent=False)


def button(label: str, action: Callable[[], object], tooltip: str = "") -> widgets.Button:
    pressed = widgets.Button(description=label, tooltip=tooltip or label)
    pressed.on_click(lambda _: action())
    return pressed


def row(*children: widgets.Widget) -> widgets.Box:
    """Controls side by side, wrapping as needed."""
    return widgets.Box(children).add_class("pl-controls")


@contextmanager
def held_back(controls: Iterable[widgets.Widget]) -> Iterator[None]:
    """Tell the browser of these controls' changes only when the block ends. Each message costs it a few ms."""
    with ExitStack() as waiting:
        for control in controls:
            waiting.enter_context(control.hold_sync())
            if control.has_trait("max"):
                waiting.callback(_make_room, control, control.min, control.max)
        yield


def _make_room(control: widgets.Widget, low: float, high: float) -> None:
    """A browser that gets an end and a value in one message may clip the value, and report that as an edit.

    So an end that moved outwards is sent before the value, and one that moved inwards after it.
    """
    if (control.min, control.max) == (low, high):
        return
    if control.min < low:
        control.send_state("min")
    if control.max > high:
        control.send_state("max")
    control.send_state("value")


def close(widget: widgets.Widget) -> None:
    """Close a widget and all that it holds. Its layout and its style are widgets too, and would otherwise stay."""
    for child in getattr(widget, "children", ()):
        close(child)
    for part in (widget, widget.layout, getattr(widget, "style", None)):
        if part is not None:
            part.close()
