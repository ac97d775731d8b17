"""The pipeline that the redraw benchmarks share, and the two widgets that they are measured against."""

import ipywidgets as widgets
import matplotlib.pyplot as plt
import numpy as np
import torch
from PIL import Image
from torchvision import transforms as T

from pipelinelab import samples
from pipelinelab._values import one_thread
from pipelinelab._views import image_uri
from pipelinelab._widgets import slider

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def pipeline(size: int = 256) -> T.Compose:
    return T.Compose(
        [
            T.Resize(size),
            T.RandomCrop(224, padding=16),
            T.ColorJitter(0.4, 0.4, 0.4),
            T.RandomHorizontalFlip(),
            T.ToTensor(),
            T.Normalize(MEAN, STD),
        ]
    )


def _frames(photo: Image.Image, size: int) -> list[tuple[str, Image.Image | torch.Tensor]]:
    """The input and each step's result, by name, from running the steps one by one."""
    torch.manual_seed(0)
    frames = [("Input", photo)]
    for step in pipeline(size).transforms:
        frames.append((type(step).__name__, step(frames[-1][1])))
    return frames


def seven_frames(size: int) -> plt.Figure:
    """Draw the input and each result with matplotlib."""
    frames = _frames(samples.photo(), size)
    figure, axes = plt.subplots(1, 7, figsize=(16, 3))
    for each, (title, frame) in zip(axes, frames, strict=True):
        each.imshow(frame.permute(1, 2, 0).clamp(0, 1) if torch.is_tensor(frame) else frame)
        each.set_title(title)
        each.axis("off")
    return figure


def baseline() -> None:
    @widgets.interact(size=widgets.IntSlider(256, min=224, max=768))
    def redraw(size: int) -> None:
        seven_frames(size)
        plt.show()


def bare() -> widgets.VBox:
    """The least that a filmstrip needs: the real steps and six small pictures, with no trace, range or caption."""
    photo, size, strip = samples.photo(), slider("size", 256, 224, 768), widgets.HTML()

    def thumbnail(frame: Image.Image | torch.Tensor) -> str:
        if isinstance(frame, torch.Tensor):
            frame = Image.fromarray((frame.permute(1, 2, 0).numpy()[::2, ::2].clip(0, 1) * 255).astype(np.uint8))
        return f'<img src="{image_uri(frame.reduce(frame.width // 96), lossless=False)}">'

    def redraw(_: object = None) -> None:
        with one_thread():
            results = _frames(photo, size.value)[1:]
        strip.value = "".join(thumbnail(frame) for _, frame in results)

    size.observe(redraw, "value")
    redraw()
    return widgets.VBox([size, strip])
