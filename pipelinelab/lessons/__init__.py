"""One module per lesson: the widgets and exercises that its notebook calls."""

from pipelinelab.lessons._show import show

__all__ = ["show"]
