"""Blocks on the page, updated in place."""

from itertools import pairwise

import ipywidgets as widgets

from pipelinelab._views import Block, Drawing, html
from pipelinelab._widgets.backdrop import Backdrop


class Screen:
    """One HTML widget per block, so that only blocks that changed are sent. Widgets are reused, never dropped.

    Each widget costs a message and a new layout of the page. So during a drag, neighbours that change together
    share the widget of the first of them, until one changes without the others.
    """

    def __init__(self) -> None:
        self.widget = widgets.Box().add_class("pl-view").add_class("tex2jax_ignore")
        self._backdrop: Backdrop | None = None
        self._shown: list[tuple[Block, str]] = []
        self._sharing: set[int] = set()  # Blocks that are in the same widget as the one before.

    def show(self, blocks: list[Block], keep_rest: bool = False, dragging: bool = False) -> None:
        """With `keep_rest`, whatever lies beyond these blocks stays for now."""
        if blocks and isinstance(drawing := blocks[0], Drawing) and drawing.pieces:
            if not self._backdrop:
                self._backdrop = Backdrop()
                self.widget.children = (self._backdrop.widget, *self.widget.children)
            with self._backdrop.behind(drawing) as rest:
                self._send([rest, *blocks[1:]], keep_rest, dragging)
        else:
            self._send(blocks, keep_rest, dragging)
            if self._backdrop:
                self._backdrop.clear()

    @property
    def _slots(self) -> tuple[widgets.HTML, ...]:
        return self.widget.children[1:] if self._backdrop else self.widget.children

    def _send(self, blocks: list[Block], keep_rest: bool, dragging: bool) -> None:
        before = dict(enumerate(self._shown))
        self._shown = [
            before[at] if at in before and before[at][0] is block else (block, html(block))
            for at, block in enumerate(blocks)
        ] + (self._shown[len(blocks) :] if keep_rest else [])
        texts = [text for _, text in self._shown]
        changed = {at for at, text in enumerate(texts) if at not in before or before[at][1] != text}
        self._sharing -= changed | {at + 1 for at in changed}
        if any(isinstance(block, Drawing) for block in blocks):  # A picture and its words change together.
            self._sharing = set(range(1, len(texts)))
        elif dragging:
            self._sharing |= {at for at in changed if at - 1 in changed}
        starts = [at for at in range(len(texts)) if at not in self._sharing]
        values = {start: "".join(texts[start:end]) for start, end in pairwise([*starts, len(texts)])}
        if (missing := len(texts) - len(self._slots)) > 0:
            self.widget.children += tuple(widgets.HTML() for _ in range(missing))
        for at, slot in enumerate(self._slots):
            slot.value = values.get(at, "")
