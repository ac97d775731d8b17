"""Faults in the code of `__getitem__` itself, between and around its transforms."""

import traceback
from collections.abc import Iterator

import numpy as np

from pipelinelab.checks._evidence import pictures
from pipelinelab.checks._fault import ORDER, SILENT, YOUR_OWN, Fault, listed
from pipelinelab.checks._reader import Reading
from pipelinelab.checks._reads import Read
from pipelinelab.tracing._describe import Description
from pipelinelab.tracing._structure import is_builtin
from pipelinelab.tracing._values import error_text


def crash_fault(reading: Reading, read: Read) -> Fault:
    """An exception that neither a file nor a step accounts for."""
    assert read.error
    raised, last = error_text(read.error)[:300].rstrip("."), read.uses[-1] if read.uses else None
    for held in reading.watcher.held if isinstance(read.error, TypeError) else ():
        if held.siblings is not None and f"'{type(held.siblings).__name__}' object is not callable" in raised:
            message = f"`{held.place.rpartition('[')[0]}` is a {type(held.siblings).__name__}, which cannot be called."
            return Fault("step-not-callable", "error", None, message, ORDER, "Wrap the steps in a `Compose`.")
    inside = last is not None and last.after is None
    if last and inside and last.by_keyword and is_builtin(last.pipeline):
        message = f"The dataset calls {last.owner} by keyword, as Albumentations wants, but it is torchvision's."
        return Fault("wrong-argument-count", "error", None, message, ORDER, "Write `image = transform(image)`.")
    lines = [
        each.line for each in traceback.extract_tb(read.error.__traceback__) if each.name in ("__getitem__", "__iter__")
    ]
    message = f"Reading {read.name} raised {raised}" + (f", at `{lines[-1]}`." if lines and lines[-1] else ".")
    if last:
        values = listed([str(each) for each in (last.sources if inside else last.targets)])
        message += f" By then {last.owner} had {'been given' if inside else 'returned'} {values}."
    fix = "Read that sample yourself, and follow the traceback from its last line."
    return Fault("dataset-raises", "error", None, message, YOUR_OWN, fix)


def value_faults(reading: Reading) -> Iterator[Fault]:
    for read in reading.good[:3]:
        given = [each for use in read.uses for each in pictures(use.sources)]
        if faint := next(
            (each.about for each in [*given, *pictures(read.targets)] if _is_scaled_twice(read, each.about)), None
        ):
            message = f"The dataset divides {read.name} by 255 twice: its values run from {faint.range_text}."
            fix = "Remove one division: `ToTensor` and `ToDtype(scale=True)` already divide by 255."
            yield Fault("scaled-twice", "warning", None, message, SILENT, fix)
            break
    for read in reading.good:
        if spoiled := next(
            (each for each in pictures(read.targets) if each.about.nonfinite and each is read.targets[0]), None
        ):
            message = f"The {spoiled.name} of {read.name} holds NaN or infinity."
            fix = "Look for a division by zero, or replace those values with `torch.nan_to_num`."
            yield Fault("not-finite", "warning", None, message, SILENT, fix)
            break


def _is_scaled_twice(read: Read, about: Description) -> bool:
    """Shades that all lie under 1/255: exactly 255 times less than a transform's result, or multiples of 1/255²."""
    if not (about.is_float and about.range and about.range[0] >= 0 and 0 < about.range[1] <= 1.001 / 255):
        return False
    levels = about.numbers().astype(float) * 255**2
    tops = [each.about.range[1] for use in read.uses for each in pictures(use.targets) if each.about.range]
    divided = np.isclose(tops, 255 * about.range[1]).any() or np.abs(levels - levels.round()).max() < 1e-3
    return bool(divided) and len(about.labels) > 8
