import ast
import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from torchvision import transforms as T
from torchvision.transforms import functional as F
from torchvision.transforms import v2

from pipelinelab import SquarePad, samples
from pipelinelab.lessons import resize as lesson
from pipelinelab.lessons._resize_pads import PADS, pad_half_each, pad_like_augly
from tests.driving import drive_every_control, run_code, text, upload

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "02_resize_int_or_tuple.ipynb"
TO_FLOAT = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
BICUBIC, NEAREST = T.InterpolationMode.BICUBIC, T.InterpolationMode.NEAREST
TABLE = [
    ((301, 300), (301, 300), (385, 384)),
    ((158, 100), (158, 156), (388, 384)),
    ((500, 375), (500, 499), (384, 384)),
]


def from_notebook(name):
    """A function exactly as the notebook defines it."""
    cells = ["".join(cell["source"]) for cell in json.loads(NOTEBOOK.read_text("utf-8"))["cells"]]
    (cell,) = [each for each in cells if each.startswith(f"def {name}(")]
    namespace = {"F": F}
    exec(ast.unparse(ast.parse(cell).body[0]), namespace)
    return namespace[name]


def some_sizes(count):
    rng = random.Random(0)
    return [(rng.randint(100, 1000), rng.randint(100, 1000)) for _ in range(count)]


def blank(height, width):
    return Image.new("L", (width, height), 255)


def set_controls(lab, **values):
    for name, value in values.items():
        lab.controls[name].value = value


def test_the_notebooks_pad_gives_the_pixels_of_real_augly():
    real, written = pytest.importorskip("augly.image").PadSquare(p=1), from_notebook("pad_like_augly")
    photo, shortfalls = samples.photo("coffee").resize((1000, 1000)), set()
    for height, width in some_sizes(150) + [(100, n) for n in range(1, 260)] + [(n, 100) for n in range(1, 260)]:
        image = photo.crop((0, 0, width, height))
        padded = real(image)
        assert padded == written(image) == pad_like_augly(image), (height, width)
        shortfalls.add(abs(padded.height - padded.width))
    assert shortfalls == {0, 1, 2}


@pytest.mark.parametrize(("given", "padded", "resized"), TABLE)
def test_real_augly_gives_the_lessons_table(given, padded, resized):
    image = pytest.importorskip("augly.image").PadSquare(p=1)(blank(*given).convert("RGB"))
    assert image.size[::-1] == padded
    assert F.to_tensor(T.Resize([384], BICUBIC)(image)).shape == (3, *resized)


def test_the_notebooks_rule_for_one_number_is_torchvisions():
    resized = from_notebook("resized")
    for size in some_sizes(200):
        for version in (T, v2):
            assert version.Resize([384], NEAREST)(blank(*size)).size[::-1] == resized(*size, 384)


@pytest.mark.parametrize(("missing", "limit"), [(1, 384), (2, 768)])
def test_how_large_an_image_can_be_and_still_show_a_missing_pixel(missing, limit):
    resize = T.Resize([384], NEAREST)
    uneven = [short for short in range(100, 1001) if resize(blank(short + missing, short)).size != (384, 384)]
    assert uneven == list(range(100, limit + 1))


@pytest.mark.parametrize("name", PADS)
def test_the_map_agrees_with_real_runs(name):
    after_pad, after_one_number, after_pair = (lesson._uneven(name, each) for each in (None, True, False))
    for height, width in some_sizes(400) + [given for given, _, _ in TABLE]:
        padded, place = (PADS[name] or v2.Identity())(blank(height, width)), (height - 100, width - 100)
        assert after_pad[place] == (padded.height != padded.width)
        assert after_one_number[place] == (T.Resize([384], NEAREST)(padded).size != (384, 384))
    assert not after_pair.any()


def test_the_figures_that_the_notebook_prints():
    cells = json.loads(NOTEBOOK.read_text("utf-8"))["cells"]
    printed = "".join("".join(output.get("text", "")) for cell in cells for output in cell.get("outputs", ()))
    expected = [f"{h}×{w} -> padded {a}×{b} -> {(3, *resized)}" for (h, w), (a, b), resized in TABLE]
    expected += ["[3, 384, 384] at entry 0 and [3, 385, 384] at entry 1", "at most 384", "at most 768", "28.99"]
    expected += ["v1, on building it: KeyError", "v2, on calling it: KeyError", "33% too narrow", "33% of the result"]
    assert [line for line in expected if line not in printed] == []


@pytest.mark.controls
def test_the_map_states_the_shares_and_rings_the_chosen_size():
    lab = lesson.failure_map()
    assert re.findall(r"Not square: (\S+) of 811,801", text(lab)) == ["52.2%", "6.3%"]

    def ring(**size):
        set_controls(lab, **size)
        pixels = np.asarray(lab.scene.blocks[0].panes[0].picture.image)
        return np.argwhere((pixels == (255, 225, 66)).all(axis=-1)).mean(axis=0)

    start, wider, taller = ring(height=100, width=100), ring(width=1000), ring(height=1000)
    assert wider[0] == pytest.approx(start[0], abs=1) and wider[1] > start[1] + 100
    assert taller[1] == pytest.approx(wider[1], abs=1) and taller[0] < wider[0] - 100


@pytest.mark.controls
def test_the_map_follows_every_control():
    def verify(lab):
        pipeline, table = run_code(lab.code), lab.scene.blocks[-1]
        for row, column in [(2, 3), (0, 1), (4, 4)]:
            height, width = int(table.rows[row][0].split()[1]), int(table.header[column].split()[1])
            _, *size = pipeline(blank(height, width)).shape
            assert table.rows[row][column] == ("square" if size == [384, 384] else f"✗ {size[0]}×{size[1]}")
        assert (table.rows[2][0], table.header[3]) == (f"Height {lab['height']}", f"Width {lab['width']}")
        assert ("Not square: 0.0%" in text(lab)) == (lab["pad"] == "SquarePad" or lab["form"] == "(384, 384)")

    drive_every_control(lesson.failure_map(), verify)


def verify_batch(lab):
    _, height, width = run_code(lab.code)(blank(lab["height"], lab["width"])).shape
    assert f"Resize({lab['form']}," in lab.code
    assert f"Input PIL RGB {lab['height']}×{lab['width']} " in text(lab)
    assert f"ToTensor Tensor 3×{height}×{width} " in text(lab)
    if lab["batch_size"] == 1:
        assert f"Two batches, of 1×3×384×384 and 1×3×{height}×{width}" in text(lab)
        assert ("They differ" in text(lab)) == (height != width)
    elif height == width:
        assert "one batch of 2×3×384×384" in text(lab)
    else:
        sizes = f"[3, 384, 384] at entry 0 and [3, {height}, {width}] at entry 1"
        assert f"stack expects each tensor to be equal size, but got {sizes}" in text(lab)


@pytest.mark.controls
def test_the_batch_follows_every_control():
    drive_every_control(lesson.batch(), verify_batch)


@pytest.mark.controls
def test_the_batch_on_the_lessons_sizes_the_longest_strip_and_an_upload():
    lab = lesson.batch()
    for (height, width), padded, _ in TABLE:
        set_controls(lab, height=height, width=width)
        assert f"pad_like_augly PIL RGB {padded[0]}×{padded[1]} " in text(lab)
        verify_batch(lab)
    set_controls(lab, batch_size=1)
    verify_batch(lab)
    set_controls(lab, pad="none", height=100, width=1000)
    upload(lab, Image.new("RGB", (1, 1), "red"))
    assert "3×384×3840" in text(lab)
    verify_batch(lab)


def judged(verdict, reason):
    assert reason in repr(verdict)
    assert verdict.passed == (reason == "Correct")


@pytest.mark.parametrize(
    ("sizes", "reason"),
    [
        ([[200, 302], torch.Size([200, 50]), (200, 200 * 151 // 150)], "Correct"),
        ([(302, 200), (200, 50), (200, 201)], "you said (302, 200), and running it gives (200, 302)"),
        ([(200, 302), (50, 200), (200, 201)], "you said (50, 200)"),
        ([(200, 302), (200, 50), (200, 200)], "running it gives (200, 201)"),
    ],
)
def test_prediction(sizes, reason):
    names = ["Resize(200)", "Resize((200, 50))", "pad_like_augly, Resize(200)"]
    judged(lesson.check_prediction(dict(zip(names, sizes, strict=True))), reason)


def pad_into_corner(image):
    return F.pad(image, (0, 0, max(image.size) - image.width, max(image.size) - image.height))


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([*TO_FLOAT, SquarePad(), v2.Resize(96, BICUBIC)], "Correct"),
        ([v2.Resize(None, max_size=96), v2.CenterCrop(96), *TO_FLOAT], "Correct"),
        ([pad_half_each, T.Resize((96, 96), NEAREST), T.ToTensor()], "Correct"),
        ([pad_half_each, T.Resize(96), T.CenterCrop(96), T.ToTensor()], "Correct"),
        ([lambda image: ImageOps.pad(image, (96, 96)), T.ToTensor()], "Correct"),
        ([pad_half_each, T.Resize(96), T.ToTensor()], "47×64 photo (seed 0), yours is 3×96×97"),
        ([T.Resize((96, 96)), T.ToTensor()], "stretched: uncropped, it would be about 96×96, and should be 72×96"),
        ([T.Resize(96), T.CenterCrop(96), T.ToTensor()], "too large"),
        ([T.CenterCrop(96), T.ToTensor()], "too small"),
        ([pad_into_corner, T.Resize(96), T.ToTensor()], "12 pixels off centre"),
        ([SquarePad(255), T.Resize(96), T.ToTensor()], "padding is not black"),
        ([SquarePad(padding_mode="edge"), T.Resize(96), T.ToTensor()], "padding is not black"),
        ([SquarePad(), T.Resize(96), v2.ToImage(), v2.ToDtype(torch.float32)], "should stay within 0 to 1"),
        ([SquarePad(), T.Resize(96), T.ToTensor(), torch.zeros_like], "picture is missing"),
        ([SquarePad(), T.Resize(96), T.ToTensor(), lambda t: t * 0.9], "colours have changed"),
        ([SquarePad(), T.Resize(96), T.CenterCrop(60), T.Pad(18), T.ToTensor()], "part of it is missing"),
        ([SquarePad(), T.Resize(96), T.ToTensor(), lambda t: t.mT], "mirrored or turned"),
    ],
)
def test_repair(steps, reason):
    judged(lesson.check_repair(T.Compose(steps)), reason)


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([T.ToTensor(), T.Resize([128], BICUBIC), T.CenterCrop((64, 128))], "Correct"),
        ([lambda image: ImageOps.fit(image, (128, 128)), T.CenterCrop((64, 128)), T.ToTensor()], "Correct"),
        ([T.Resize((64, 128)), T.ToTensor()], "stretched"),
        ([T.Resize((128, 128)), T.CenterCrop((64, 128)), T.ToTensor()], "stretched"),
        ([T.Resize(128), T.CenterCrop((128, 64)), T.ToTensor()], "is 3×128×64, and the target is 3×64×128"),
        ([T.CenterCrop((64, 128)), T.ToTensor()], "too large"),
        ([T.Resize(128), T.RandomCrop((64, 128)), T.ToTensor()], "off centre"),
        ([T.Resize(128), T.CenterCrop((64, 128)), T.RandomHorizontalFlip(), T.ToTensor()], "mirrored"),
    ],
)
def test_build(steps, reason):
    judged(lesson.check_build(T.Compose(steps)), reason)
