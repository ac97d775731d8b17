import itertools
import multiprocessing
import random
import re
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import transforms as T
from torchvision import tv_tensors
from torchvision.transforms import functional as F
from torchvision.transforms import v2

from pipelinelab import samples
from pipelinelab.lessons import targets as lesson
from pipelinelab.lessons._targets_masks import with_targets
from tests.driving import drive_every_control, page, press, run_code, text, upload

TO_FLOAT = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
NEAREST, BILINEAR = T.InterpolationMode.NEAREST, T.InterpolationMode.BILINEAR
GET_SIZE = "get_size(image) == get_size(mask)"
COINS = samples.segmented()
MASK = Image.fromarray(COINS["mask"].numpy())


def choose(lab, **values):
    for name, value in values.items():
        lab.controls[name].value = value
    return lab


def sample_of(lab):
    return COINS if lab["photo"] == "six coins" else with_targets(lab.image)


def assert_scores(lab, mask, truth):
    mask, truth = (np.asarray(each).astype(int).squeeze() for each in (mask, truth))
    either = ((mask > 0) | (truth > 0)).sum()
    share = ((mask == truth) & (truth > 0)).sum() / either if either else 1
    assert f"Overlap with the true mask: {int(share * 100)}%" in text(lab)
    runs = (run.split(" to ") for run in re.search(r"long\(\): ([^.]+)", text(lab))[1].split(", "))
    assert [label for run in runs for label in range(int(run[0]), int(run[-1]) + 1)] == np.unique(mask).tolist()


def verify_by_hand(lab):
    sample, joint_first = sample_of(lab), lab["order"].startswith("joint")
    inputs = sample["image"], Image.fromarray(sample["mask"].numpy()), sample["boxes"]
    raised = {
        ("image.size() == mask.size", False): AssertionError,
        ("image.size() == mask.size", True): TypeError,
        ("image.size == mask.size", False): AssertionError,
    }.get((lab["check"], joint_first))
    if raised:
        with pytest.raises(raised):
            run_code(lab.code)(*inputs)
        assert f"raised {raised.__name__}" in text(lab)
        assert ("which returns (3, 152, 201)" in text(lab)) != joint_first
        assert "is the tuple (201, 152)" in text(lab)
        return
    torch.manual_seed(lab.seed)
    _, mask, _ = run_code(lab.code)(*inputs)
    torch.manual_seed(lab.seed)
    truth = T.RandomResizedCrop(110, (0.4, 0.7), (1, 1), NEAREST)(inputs[1])
    assert_scores(lab, mask, truth)


@pytest.mark.controls
def test_by_hand_follows_every_control():
    lab = lesson.by_hand()
    assert "AssertionError (with no message)" in text(lab)
    # Until the size check passes, nothing after it runs.
    drive_every_control(lab, verify_by_hand, inert=("Draws", "Mask interpolation", "Mask conversion", "Seed"))


@pytest.mark.controls
def test_by_hand_in_every_combination():
    lab, names = lesson.by_hand(), ("order", "check", "draws", "interpolation", "conversion")
    for values in itertools.product(*(lab.controls[name]._options_values for name in names)):
        verify_by_hand(choose(lab, **dict(zip(names, values, strict=True))))


@pytest.mark.controls
def test_a_redraw_is_light():
    lab = choose(lesson.by_hand(), photo="astronaut", check=GET_SIZE)
    before = set(re.findall(r'<div class="pl-card.*?(?=<div class="pl-(?:card|row))', page(lab)))
    choose(lab, order="joint, then per-image")  # Every step's card changes.
    after = set(re.findall(r'<div class="pl-card.*?(?=<div class="pl-(?:card|row))', page(lab)))
    assert len(after - before) == 4 and sum(map(len, after - before)) < 100_000


@pytest.mark.controls
def test_the_walk_through_ends_in_a_mask_that_fits():
    def score():
        return int(re.search(r"true mask: (\d+)%", text(lab))[1])

    lab = choose(lesson.by_hand(), order="joint, then per-image", check=GET_SIZE)
    assert score() < 50
    choose(lab, draws="shared")
    assert 50 < score() < 100 and "Invented: 2 to 6" in text(lab)
    choose(lab, interpolation="nearest")
    assert score() == 100 and "⚠" not in text(lab)
    before = page(lab)
    press(lab, "Draw again")
    assert score() == 100 and page(lab) != before
    choose(lab, conversion="ToTensor")
    assert score() == 0 and "Every object has vanished" in text(lab)


def verify_wrappers(lab):
    sample = sample_of(lab)
    image, mask, boxes = sample["image"], sample["mask"], sample["boxes"]
    image = {"a PIL image": image, "a plain tensor": F.pil_to_tensor(image)}.get(lab["image"], tv_tensors.Image(image))
    mask = {"a plain tensor": mask.data[None], "a grey PIL image": Image.fromarray(mask.numpy())}.get(lab["mask"], mask)
    boxes = boxes.data if lab["boxes"] == "a plain tensor" else boxes
    given = {"image": image, "mask": mask, "boxes": boxes}
    torch.manual_seed(lab.seed)
    result = dict(zip(given, run_code(lab.code)(*given.values()), strict=True))
    left = [name for name in given if result[name] is given[name]]
    assert (f"with no error: {', '.join(left)}." if left else "All three were cropped") in text(lab)
    torch.manual_seed(lab.seed)
    moved = v2.RandomResizedCrop((152, 201), (0.3, 0.7))(sample["mask"])
    assert_scores(lab, result["mask"], sample["mask"] if "image" in left else moved)
    return left


@pytest.mark.controls
def test_wrappers_follow_every_control():
    drive_every_control(lesson.wrappers(), verify_wrappers)


@pytest.mark.controls
def test_the_three_rules_for_unwrapped_targets():
    lab, names = lesson.wrappers(), ("image", "mask", "boxes")
    for image, mask, boxes in itertools.product(*(lab.controls[name]._options_values for name in names)):
        left = verify_wrappers(choose(lab, image=image, mask=mask, boxes=boxes))
        assert ("mask" in left, "boxes" in left) == ("plain" in mask, "plain" in boxes)
        assert ("image" in left) == ("plain" in image and "PIL" in mask)
        assert ("Invented" in text(lab)) == ("PIL" in mask)
        assert (text(lab).count("✓") == 3) == ("tv_tensors" in mask and "tv_tensors" in boxes)


@pytest.mark.controls
@pytest.mark.parametrize("picture", [Image.new("RGB", (1, 1)), Image.new("L", (1600, 1), 255), samples.photo("rocket")])
def test_an_upload_gets_a_mask_and_the_widget_says_how(picture):
    for lab, verify in (
        (choose(lesson.by_hand(), check=GET_SIZE), verify_by_hand),
        (lesson.wrappers(), verify_wrappers),
    ):
        upload(lab, picture)
        assert lab.image.size == picture.size
        assert "Code made this mask" in text(lab)
        verify(lab)


@pytest.mark.parametrize("name", samples.names())
def test_a_derived_box_is_tight_around_its_patch(name):
    sample = with_targets(samples.photo(name).convert("RGB"))
    assert len(sample["boxes"]) == len(sample["mask"].unique()) - 1 > 0
    for label, box in zip((15, 7, 1), sample["boxes"].tolist(), strict=False):
        assert Image.fromarray(sample["mask"].numpy() == label).getbbox() == tuple(box)


def test_what_the_lesson_says_of_labels():
    assert np.unique(T.Resize((64, 64))(MASK)).tolist() == list(range(16))
    assert np.unique(T.Resize((64, 64))(MASK.convert("P"))).tolist() == [0, 1, 7, 15]
    assert not T.ToTensor()(MASK).long().any()
    all_coin = tv_tensors.Mask(torch.full((8, 8), 7, dtype=torch.uint8))
    for step in (v2.Pad(2), v2.RandomRotation((45, 45)), v2.CenterCrop(10)):
        assert step(all_coin).unique().tolist() == [0, 7]


FAILING = """\
import os

class Numbers:
    def __len__(self):
        return 3
    def __getitem__(self, index):
        assert os.getpid() == {pid}, "in another process"

dataset = Numbers()
"""


def test_the_traceback_comes_from_a_real_worker_and_leaves_nothing():
    path, state, children = list(sys.path), torch.get_rng_state(), multiprocessing.active_children()
    shown = repr(lesson.worker_traceback(FAILING.format(pid=multiprocessing.current_process().pid)))
    assert re.sub(r"== \d+", "== PID", shown).splitlines() == [
        "AssertionError: Caught AssertionError in DataLoader worker process 0.",
        "Original Traceback (most recent call last):",
        "  [frames in library code]",
        '  File "lesson_dataset.py", line 7, in __getitem__',
        '    assert os.getpid() == PID, "in another process"',
        "AssertionError: in another process",
    ]
    assert (sys.path, multiprocessing.active_children()) == (path, children)
    assert "lesson_dataset" not in sys.modules and torch.equal(state, torch.get_rng_state())


def test_an_interrupt_leaves_no_worker():
    # The batch is unpickled in this process, while the worker is alive and the loader is waiting.
    source = """\
def interrupt():
    raise KeyboardInterrupt

class Name(str):
    def __reduce__(self):
        return interrupt, ()

class Names:
    def __len__(self):
        return 1
    def __getitem__(self, index):
        return Name()

dataset = Names()
"""
    children = multiprocessing.active_children()
    with pytest.raises(KeyboardInterrupt) as kept:  # A notebook keeps the traceback too.
        lesson.worker_traceback(source)
    assert kept.tb and multiprocessing.active_children() == children


def test_the_worker_wants_text():
    with pytest.raises(TypeError, match="text of a module"):
        lesson.worker_traceback(COINS)


def assert_verdict(verdict, reason):
    assert reason in repr(verdict)
    assert verdict.passed == (reason == "Correct")


@pytest.mark.parametrize(
    ("answers", "reason"),
    [
        (([90, 60], torch.Size([1, 60, 90]), 0.0), "Correct"),
        (((60, 90), (1, 60, 90), 0), "you said (60, 90), and running it gives (90, 60)"),
        (((90, 60), (1, 60, 90), 15), "you said 15, and running it gives 0"),
    ],
)
def test_prediction(answers, reason):
    keys = ("mask.size", "tensor.size()", "largest label in tensor.long()")
    assert_verdict(lesson.check_prediction(dict(zip(keys, answers, strict=True))), reason)


def v1_crop(shared=True, interpolation=NEAREST, convert=F.pil_to_tensor, finish=F.to_tensor, window=None):
    def answer(image, mask):
        first, second = (window or T.RandomResizedCrop.get_params(image, (0.08, 1), (0.75, 1.33)) for _ in range(2))
        mask = F.resized_crop(mask, *(first if shared else second), (96, 96), interpolation)
        return finish(F.resized_crop(image, *first, (96, 96))), convert(mask)

    return answer


def reseeding(image, mask):
    seed, results = random.randrange(2**31), []
    for picture, mode in ((F.to_tensor(image), T.InterpolationMode.BICUBIC), (F.pil_to_tensor(mask), NEAREST)):
        torch.manual_seed(seed)
        results.append(T.RandomResizedCrop(96, interpolation=mode)(picture))
    return results


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (v1_crop(), "Correct"),
        (reseeding, "Correct"),
        (lambda image, mask: v2.RandomResizedCrop(96)(F.to_tensor(image), tv_tensors.Mask(mask)), "Correct"),
        (v1_crop(shared=False), "does not lie over your image"),
        (v1_crop(interpolation=BILINEAR), "labels that the input does not: 2 to 6"),
        (v1_crop(convert=lambda mask: F.to_tensor(mask).long()), "your mask is all 0"),
        (v1_crop(convert=lambda mask: mask), "your mask is of type PIL L"),
        (v1_crop(finish=F.pil_to_tensor), "should be floats from 0 to 1"),
        (v1_crop(finish=T.Compose([T.ColorJitter(0.3), T.ToTensor()])), "colours have changed"),
        (v1_crop(window=(0, 0, 100, 100)), "should be random"),
        (v2.Compose([v2.RandomResizedCrop(96), *TO_FLOAT]), "should hold its labels as integers"),
        (lambda image, mask: F.to_tensor(image), "should return 2 values"),
        (T.Compose([T.RandomResizedCrop(96)]), "TypeError"),
    ],
)
def test_repair(answer, reason):
    assert_verdict(lesson.check_repair(answer), reason)


def v1_pad(fill=255, p=0.5, shift=20, flip_mask=True, flip_boxes=True):
    def answer(image, mask, boxes):
        image, mask, boxes = F.pad(F.to_tensor(image), 20), F.pad(mask, 20, fill).long(), boxes + shift
        if random.random() < p:
            left, top, right, bottom = boxes.T
            mirrored = torch.stack([image.shape[-1] - right, top, image.shape[-1] - left, bottom], dim=1)
            return image.flip(-1), mask.flip(-1) if flip_mask else mask, mirrored if flip_boxes else boxes
        return image, mask, boxes

    return answer


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (v1_pad(), "Correct"),
        (v1_pad(fill=0), "your padding is class 0, not 255"),
        (v1_pad(p=0), "never flipped"),
        (v1_pad(p=1), "always flipped"),
        (v1_pad(shift=0), "your boxes do not follow"),
        (v1_pad(flip_mask=False), "your mask were not flipped together"),
        (v1_pad(flip_boxes=False), "your boxes were not flipped together"),
        (v2.Compose([v2.Pad(20), v2.RandomHorizontalFlip(), *TO_FLOAT]), "your mask is 152×201"),
        (lambda image, *rest: (1 - F.pad(F.to_tensor(image), 20), *v1_pad()(image, *rest)[1:]), "20 black pixels"),
    ],
)
def test_build(answer, reason):
    assert_verdict(lesson.check_build(answer), reason)
