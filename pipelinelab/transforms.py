"""The one transform that the course needs and torchvision lacks."""

from typing import Any

from torchvision.transforms import v2

__all__ = ["SquarePad"]


class SquarePad(v2.Transform):
    """Pad the shorter side until the result is exactly square. An odd pixel goes to the right or the bottom.

    `fill` and `padding_mode` mean what they do for `v2.Pad`. Masks, boxes and keypoints move with the image.
    It also works inside a v1 `Compose`.
    """

    def __init__(self, fill: Any = 0, padding_mode: str = "constant") -> None:
        super().__init__()
        v2.Pad(0, fill, padding_mode)  # Refuses a bad argument now, and not inside a worker.
        self.fill = fill
        self.padding_mode = padding_mode

    def make_params(self, flat_inputs: list[Any]) -> dict[str, Any]:
        height, width = v2.query_size(flat_inputs)
        side = max(height, width)
        left, top = (side - width) // 2, (side - height) // 2
        return {"padding": [left, top, side - width - left, side - height - top]}

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        return v2.Pad(params["padding"], self.fill, self.padding_mode).transform(inpt, {})
