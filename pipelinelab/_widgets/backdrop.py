"""The part of a drawing that stays on the page while the rest is redrawn over it."""

from collections.abc import Iterator
from contextlib import contextmanager

import ipywidgets as widgets

from pipelinelab._views import Drawing


class Backdrop:
    """Holds those of a drawing's steady pieces that were also in the drawing before, so that they are sent once.

    The browser may paint between two messages. So this widget changes only where that cannot be seen: it gains a
    piece while the old drawing still shows it, and loses one once a whole new drawing has covered it.
    """

    def __init__(self) -> None:
        self.widget = widgets.HTML()
        self._held: list[str] = []
        self._before: list[str] | None = None

    @contextmanager
    def behind(self, drawing: Drawing) -> Iterator[Drawing]:
        """What is left to show of `drawing`. Send it inside the block."""
        kept = [piece for piece in drawing.pieces if self._before is None or piece in self._before]
        only_gains = all(piece in kept for piece in self._held)
        self._held, self._before = kept, drawing.pieces
        back, front = drawing.split(kept)
        text = f'<div class="pl-backdrop" aria-hidden="true">{back.svg()}</div>' if kept else ""
        if kept and only_gains:
            self.widget.value = text
            yield front
        else:
            yield drawing
            self.widget.value = text

    def clear(self) -> None:
        self._held, self._before, self.widget.value = [], [], ""
