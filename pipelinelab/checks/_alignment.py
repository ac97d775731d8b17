"""Targets that do not move with their image, judged from the geometry that each step recorded."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

from pipelinelab.checks._evidence import Evidence, lineage, pictures
from pipelinelab.checks._fault import TARGETS, Fault, at
from pipelinelab.checks._repairs import WrapTargets, insert
from pipelinelab.checks._roles import is_picture, mask_odds, root
from pipelinelab.tracing._describe import times
from pipelinelab.tracing._geometry import GEOMETRY
from pipelinelab.tracing._record import Step, Trace
from pipelinelab.tracing._structure import is_builtin
from pipelinelab.tracing._targets import Target
from pipelinelab.tracing._values import Key, same

ONE_CALL = "Pass both to one v2 call, `transform(image, tv_tensors.Mask(mask))`, so that they share each draw."
_NOT_POSITION = {"fill", "interpolation", "antialias", "padding_mode", "size", "max_size"}


def alignment_faults(evidence: Evidence) -> Iterator[Fault]:
    for run in evidence.runs:
        if len(run._sources) > 1:
            yield from _bad_boxes(evidence, run)
            yield from _drawn_twice(run)
            for step in run.steps:
                yield from _left_behind(run, step)


def companions(targets: tuple[Target, ...]) -> tuple[Target | None, dict[Target, str]]:
    """A sample's image, and the role of each other part that is tied to its pixels."""
    found = list(pictures(targets))
    image = next((each for each in found if mask_odds(each) != "sure"), None)
    roles = {each: role for each in targets if image and each is not image and (role := _role(each, image))}
    return image, roles


def _role(target: Target, image: Target) -> str | None:
    about = target.about
    if target.role in ("boxes", "keypoints"):
        return target.role if about.range else None
    if isinstance(target.value, (list, tuple)) and len(target.value) == 4 and "box" in str(target.key).lower():
        return "boxes" if max(target.value) > 1 else None
    named_points = re.search("point|landmark|joint", target.name, re.IGNORECASE)
    if about.shape and len(about.shape) > 1 and about.shape[-1] == 2 and (named_points or about.shape[-2] > 2):
        return "keypoints" if about.range else None
    first = root(target)
    if is_picture(target) and first is not root(image) and first.about.size == root(image).about.size:
        return "mask" if mask_odds(target) != "no" or about.channels != image.about.channels else "image"
    return None


def moves(target: Target) -> list[tuple[str, dict[str, Any]]]:
    """The recorded calls that decide which part of the input lands where. A plain resize does not."""
    calls = [call for each in lineage(target) for call in each.calls if call.name in GEOMETRY - {"resize"}]
    return [(call.name, {k: v for k, v in call.arguments.items() if k not in _NOT_POSITION}) for call in calls]


def _is_fraction(target: Target) -> bool:
    """Coordinates from 0 to 1, which a resize leaves as they are."""
    return target.about.range is not None and target.about.range[1] <= 1


def _left_behind(run: Trace, step: Step) -> Iterator[Fault]:
    image, roles = companions(step._targets)
    if not (image and image.source and roles):
        return
    builtin, calls = is_builtin(step._transform), {call.name for call in image.calls} & GEOMETRY
    resized = image.about.size != image.source.about.size
    left = {
        each: role
        for each, role in roles.items()
        if each.source and not each.calls and same(each.value, each.source.value) and not _mended_later(run, each)
    }
    if builtin and calls:
        left = {t: role for t, role in left.items() if is_picture(t) or calls != {"resize"} or not _is_fraction(t)}
    elif not builtin and resized:
        shrunk = np.less(image.about.size or (), image.source.about.size or ()).all()
        left = {
            each: role
            for each, role in left.items()
            if (role == "mask" if is_picture(each) else shrunk and not _is_fraction(each))
        }
    else:
        return
    for target, role in list(left.items())[:1]:
        message = f"moves the {image.name}, but leaves the {target.name} ({target.about.type}) as it was."
        fix, repairs = "Apply the same change to every target.", []
        if isinstance(step._transform, v2.Transform):
            message += " Beside an image, v2 moves only what is wrapped as `tv_tensors`."
            wrapper = {"mask": "Mask", "image": "Image", "boxes": "BoundingBoxes", "keypoints": "KeyPoints"}[role]
            fix = f"Wrap it in `tv_tensors.{wrapper}`."
            wanted = {_whole(root(each)): its for each, its in left.items()}
            wanted |= {root(image).key: "image"} if type(root(image).value) is torch.Tensor else {}
            repairs = [insert(run.steps[0].path, WrapTargets(wanted, root(image).key))]
        yield Fault("target-left-behind", "warning", at(step), message, TARGETS, fix, repairs, run)


def _whole(target: Target) -> Key:
    """The key of a list of boxes, if the target is one row of it."""
    is_row = isinstance(target.value, (list, tuple)) and isinstance(target.key[-1], int)
    return target.key[:-1] if is_row else target.key


def _mended_later(run: Trace, target: Target) -> bool:
    """Whether the user's own code moves a target in a step of its own."""
    for later in (
        each for end in run._targets if target in (line := lineage(end)) for each in line[line.index(target) + 1 :]
    ):
        if later.opaque and later.source and later.about.size != later.source.about.size:
            return True
    return False


def _drawn_twice(run: Trace) -> Iterator[Fault]:
    """A home-made container that calls a step once for each target."""
    image, roles = companions(run._targets)
    for target in (each for each, role in roles.items() if role == "mask"):
        assert image
        steps = [[s for s in run.steps if any(t in line for t in s._targets)] for line in map(lineage, (image, target))]
        alone = [step for step in steps[0] + steps[1] if len(step._sources) == 1 and step._random]
        moving = [step for step in alone if any(call.name in GEOMETRY for call in step._targets[0].calls)]
        if moving and not same(moves(image), moves(target)):
            message = f"draws for the {image.name} and the {target.name} separately, so they no longer line up."
            yield Fault("separate-draws", "warning", at(moving[0]), message, TARGETS, ONE_CALL, run=run)


def _bad_boxes(evidence: Evidence, run: Trace) -> Iterator[Fault]:
    image = next(pictures(run._sources), None)
    for boxes in (each for each in run._sources if isinstance(each.value, tv_tensors.BoundingBoxes)):
        title, numbers = evidence.samples[run].title, boxes.about.numbers()
        if image and image.about.size and boxes.about.size != image.about.size:
            message = (
                f"{title} has a {times(image.about.size)} image, but its boxes say that their canvas is "
                f"{times(boxes.about.size)}, so flips and resizes put them in the wrong place."
            )
            fix = "`canvas_size` is (height, width); a PIL image's `.size` is (width, height)."
            yield Fault("boxes-wrong-canvas", "warning", None, message, TARGETS, fix, run=run)
        elif boxes.value.format.name == "XYXY" and numbers.size and (numbers[..., 2:] < numbers[..., :2]).any():
            message = f"{title} has XYXY boxes whose second corner comes before the first."
            fix = 'If the last two numbers are a width and a height, write `format="XYWH"`.'
            yield Fault("boxes-wrong-format", "warning", None, message, TARGETS, fix, run=run)
