"""Faults between the parts of a dataset's sample, which `__getitem__` may handle in any way at all."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np
from PIL import Image

from pipelinelab.checks._alignment import ONE_CALL, companions, moves
from pipelinelab.checks._evidence import pictures
from pipelinelab.checks._fault import TARGETS, Fault, Place, listed
from pipelinelab.checks._motion import SHARE_DRAW, mask_strays, points_stay
from pipelinelab.checks._randomness import correlation
from pipelinelab.checks._reader import Reading
from pipelinelab.checks._reads import Read
from pipelinelab.checks._roles import is_picture, label_odds
from pipelinelab.checks._uses import Chain, chains, could_be_mask, ending, is_mask
from pipelinelab.tracing._describe import Description, number, times
from pipelinelab.tracing._geometry import GEOMETRY
from pipelinelab.tracing._record import Step
from pipelinelab.tracing._run import run
from pipelinelab.tracing._structure import as_callable
from pipelinelab.tracing._values import UNREADABLE, same

Blamed = tuple[Fault, Any, str]  # With the pipeline that its place is in, and that pipeline's owner.


def pair_faults(reading: Reading) -> Iterator[Blamed]:
    """At most one: targets that are out of line have one cause."""
    groups = [[read for read in group if not read.error] for group in reading.repeats]
    groups = [group for group in groups if len(group[0].targets) > 1 and companions(group[0].targets)[1]]
    if not groups:
        return
    for rule in (_drawn_apart, _left_behind, _strays):
        for group in groups if rule is not _drawn_apart else [*groups, reading.good]:
            if found := next(rule(group), None):
                yield found
                return


def _geometry(chain: Chain) -> tuple[list[Any], tuple[Step, Any, str] | None]:
    """How a chain moved its picture in this very read, and the first random step that took part."""
    made, culprit = [], None
    for use in (use for use in chain if not use.by_keyword):

        def rewind(*values: Any, use: Any = use) -> Any:
            use.before.restore()
            return values[0] if len(values) == 1 else values

        again = run([rewind, as_callable(use.pipeline)], use.inputs, 0)
        made += [each for target in list(pictures(again._targets))[:1] for each in moves(target)]
        for step in again.steps[1:]:
            if step._random and any(call.name in GEOMETRY for each in step._targets for call in each.calls):
                culprit = culprit or (step, use.pipeline, use.owner)
    return made, culprit


def _blamed(code: str, culprit: tuple[Step, Any, str], message: str, fix: str) -> Blamed:
    step, pipeline, owner = culprit
    return Fault(code, "warning", Place(step.path[1:] or (0,), step._transform), message, TARGETS, fix), pipeline, owner


def _drawn_apart(group: list[Read]) -> Iterator[Blamed]:
    for read in group:
        lone = [chain for chain in chains(read) if len(list(pictures(chain[0].sources))) == 1]
        for first, second in combinations(lone[:4], 2):
            one, other = (next(pictures(chain[0].sources)).about for chain in (first, second))
            masked = is_mask(read, first) != is_mask(read, second)
            if one.size != other.size or not (masked or (len(lone) == 2 and _belong_together(one, other))):
                continue
            if not (_ends_there(read, first) and _ends_there(read, second)):
                continue
            (ours, culprit), (theirs, second_culprit) = _geometry(first), _geometry(second)
            if (culprit := culprit or second_culprit) and not same(ours, theirs):
                partner = "mask" if masked else "picture that goes with it"
                message = (
                    f"does not move the image and the {partner} alike: each call draws anew, so they no longer line up."
                )
                yield _blamed("separate-draws", culprit, message, ONE_CALL)


def _ends_there(read: Read, chain: Chain) -> bool:
    """Whether no later code moved the picture that a chain returned."""
    made, final = next(pictures(chain[-1].targets), None), ending(read, chain)
    if not (made and final and made.about.size == final.about.size and made.about.range and final.about.range):
        return False
    planes = [each.about.planes()[0, 0].astype(np.float32) for each in (made, final)]
    return made.about.channels == final.about.channels and (np.ptp(planes[1]) == 0 or abs(correlation(*planes)) > 0.6)


def _belong_together(one: Description, other: Description) -> bool:
    """Whether two pictures are an input and its dense target, and neither two views nor two unrelated pictures."""
    if not (one.range and other.range) or same(one.value, other.value):
        return False
    if one.channels != other.channels and 1 in (one.channels, other.channels) and "PIL L" not in (one.type, other.type):
        return True
    planes = [each.planes()[0].astype(np.float32).mean(axis=0) for each in (one, other)]
    return (
        correlation(*planes) > 0.7
        and correlation(*(np.diff(plane) for plane in planes)) > 0.2
        and min(planes[0].shape) > 28
    )


def _left_behind(group: list[Read]) -> Iterator[Blamed]:
    """The image moves from read to read, and a mask or coordinates stay the same."""
    image, roles = companions(group[0].targets)
    for target, role in roles.items():
        values = [next((each for each in read.targets if each.key == target.key), None) for read in group]
        still = all(each and same(each.value, target.value) for each in values)
        if not still or role == "image" or (is_picture(target) and len(target.about.labels) < 2):
            continue
        firsts = [chain for read in group for chain in chains(read)[:1] if len(chain[0].sources) == 1]
        found = [_geometry(chain) for chain in firsts]
        culprit = next((each for _, each in found if each), None)
        if culprit and any(not same(made, found[0][0]) for made, _ in found):
            message = f"moves the image at random, and leaves the {target.name} of {group[0].name} as before."
            yield _blamed("target-left-behind", culprit, message, ONE_CALL)
        elif image and role == "boxes" and firsts and _overflow(firsts[0], image.about, target.about):
            before = next(pictures(firsts[0][0].sources)).about
            message = (
                f"The image of {group[0].name} goes from {times(before.size)} to {times(image.about.size)} in "
                f"{firsts[0][0].owner}, but its {target.name} still reach {number((target.about.range or (0, 0))[1])}."
            )
            fix = "Pass image and boxes to one v2 call, with the boxes wrapped in `tv_tensors.BoundingBoxes`."
            yield Fault("target-left-behind", "warning", None, message, TARGETS, fix), None, ""


def _overflow(chain: Chain, image: Description, boxes: Description) -> bool:
    before = next(pictures(chain[0].sources)).about.size
    return bool(boxes.range and image.size and before != image.size and boxes.range[1] > 1.05 * max(image.size) + 1)


def _strays(group: list[Read]) -> Iterator[Blamed]:
    """From pixels alone: between two reads of one sample the image moved, and a target did not move with it."""
    image, roles = companions(group[0].targets)
    for read in group[1:]:
        later = {each.key: each.about for each in read.targets}
        for target, role in roles.items():
            if image and role != "image" and image.key in later and target.key in later:
                test = mask_strays if is_picture(target) else points_stay
                if test((image.about, later[image.key]), (target.about, later[target.key])):
                    message = f"The dataset moves the {image.name} and the {target.name} of {read.name} differently."
                    yield Fault("separate-draws", "warning", None, message, TARGETS, SHARE_DRAW), None, ""


def label_faults(reading: Reading) -> Iterator[Fault]:
    """Compares the mask that a sample holds with the file that it came from, whatever code lay between."""
    for read in (read for read in reading.good[:6] if len(read.files) == 2):
        found = list(pictures(read.targets))
        if len(found) != 2 or found[1].about.channels != 1:
            continue
        with suppress(*UNREADABLE), Image.open(read.files[0]) as image, Image.open(read.files[1]) as file:
            stored, final = Description(file), found[1].about
            if label_odds(stored) == "no" or could_be_mask(Description(image)) or len(stored.labels) < 2:
                continue
            old, new = (listed([number(label) for label in each.labels], 6) for each in (stored, final))
            change = f"The mask of {read.name} has labels {old} in its file, and {new} in the sample"
            if len(final.labels) > len(stored.labels) + 2 and final.size != stored.size:
                fix = "Resize masks with nearest-neighbour interpolation. Pillow's and OpenCV's defaults blend."
                yield Fault("labels-blended", "warning", None, f"{change}: resizing has blended them.", TARGETS, fix)
                return
            small = [label for label in stored.labels if 0 < label < 32]
            if small and (
                len(final.labels) == 1 and final.size == stored.size or np.isclose(final.labels, small[0] / 255).any()
            ):
                fix = "Do not divide a mask of class numbers by 255: `torch.as_tensor(np.array(mask)).long()`."
                yield Fault("labels-scaled", "warning", None, f"{change}.", TARGETS, fix)
                return
