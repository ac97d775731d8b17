"""Blocks on the page, updated in place."""

import ipywidgets as widgets

from pipelinelab.views._blocks import Block
from pipelinelab.views._html import html


class Screen:
    """One HTML widget per block, so that only blocks that changed are sent. Widgets are reused, never dropped."""

    def __init__(self) -> None:
        self.widget = widgets.Box().add_class("pl-view")
        self.blocks: list[Block] = []

    def show(self, blocks: list[Block], keep_rest: bool = False) -> None:
        """With `keep_rest`, whatever lies beyond these blocks stays for now."""
        blocks = [*blocks, *self.blocks[len(blocks) :]] if keep_rest else blocks
        missing = len(blocks) - len(self.widget.children)
        if missing > 0:
            self.widget.children += tuple(widgets.HTML() for _ in range(missing))
        for index, slot in enumerate(self.widget.children):
            if index >= len(blocks):
                slot.value = ""
            elif index >= len(self.blocks) or blocks[index] is not self.blocks[index]:
                slot.value = html(blocks[index])
        self.blocks = list(blocks)
