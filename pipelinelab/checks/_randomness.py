"""Draws that are not as fresh as they look."""

from collections.abc import Iterator

import numpy as np
from torchvision import tv_tensors

from pipelinelab.checks._evidence import Change, Evidence
from pipelinelab.checks._fault import SILENT, Fault, at
from pipelinelab.checks._roles import root
from pipelinelab.tracing._structure import is_builtin

PER_SAMPLE = "Transform each sample in the dataset, or loop: `torch.stack([transform(image) for image in batch])`."
_MEANT_FOR_BATCHES = {"MixUp", "CutMix", "GaussianNoise"}


def shared_draws(evidence: Evidence) -> Iterator[Fault]:
    """One draw for a stack of pictures: right for a clip, and a waste for a batch."""
    for change in evidence.photo_changes:
        first, step = root(change.target).about, change.step
        if len(first.shape or ()) != 4 or not first.shape or first.shape[0] < 2 or not step._random:
            continue
        if isinstance(first.value, tv_tensors.Video) or step.name in _MEANT_FOR_BATCHES or not is_builtin(step._transform):
            continue
        if evidence.samples[change.run].ending or change.before.shape is None or len(change.before.shape) != 4:
            continue  # One item of a dataset is a clip, not a batch.
        sure = _is_batch(change)
        message = f"draws once for the whole {first.shape_text} stack, so all {first.shape[0]} pictures change alike."
        message += "" if sure else " That is right for a video clip, and a loss of variety for a batch."
        yield Fault("one-draw-per-batch", "warning" if sure else "note", at(step), message, SILENT, PER_SAMPLE)
        return


def _is_batch(change: Change) -> bool:
    """It is wrapped as images, or has a label for each picture, or shows unrelated photographs."""
    about = root(change.target).about
    count = (about.shape or (0,))[0]
    if isinstance(about.value, tv_tensors.Image) or any(each.about.shape == (count,) for each in change.run._sources):
        return True
    frames = about.planes()[:8].mean(axis=1)
    if not frames.size or about.channels not in (1, 3):
        return False
    smooth = correlation(frames[:, :, 1:], frames[:, :, :-1]) > 0.7
    return smooth and np.median([correlation(a, b) for a, b in zip(frames, frames[1:], strict=False)]) < 0.4


def correlation(one: np.ndarray, other: np.ndarray) -> float:
    """From -1 to 1; 0 if either is flat or empty."""
    if not one.size:
        return 0.0
    one, other = one - one.mean(), other - other.mean()
    spread = float(np.sqrt((one**2).sum()) * np.sqrt((other**2).sum()))
    return float((one * other).sum()) / spread if spread > 1e-12 else 0.0
