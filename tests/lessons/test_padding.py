import re

import pytest
import torch
from PIL import Image
from torchvision import transforms as T
from torchvision.transforms import functional as F
from torchvision.transforms import v2

from pipelinelab import samples
from pipelinelab.lessons import padding as lesson
from tests.driving import drive_every_control, press, run_code, text, upload

TO_FLOAT = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]


def bordered_sides(side, size, padding, top, left):
    """Read from real pixels: the sides of a real crop whose outermost line is all padding."""
    crop = F.crop(F.pad(torch.ones(1, side, side), padding), top, left, size, size)[0]
    lines = {"top": crop[0], "bottom": crop[-1], "left": crop[:, 0], "right": crop[:, -1]}
    return [name for name, line in lines.items() if not line.any()]


@pytest.mark.controls
@pytest.mark.parametrize(
    ("side", "size", "padding", "counts"),
    [
        (84, 84, 8, [1, 32, 256, 0, 0]),
        (32, 32, 4, [1, 16, 64, 0, 0]),
        (32, 28, 8, [25, 160, 256, 0, 0]),
        (32, 40, 8, [0, 0, 4, 28, 49]),
    ],
)
def test_the_exact_counts_are_those_of_real_crops(side, size, padding, counts):
    places = range(side + 2 * padding - size + 1)
    real = [len(bordered_sides(side, size, padding, top, left)) for top in places for left in places]
    assert [real.count(sides) for sides in range(5)] == counts
    lab = lesson.borders()
    for name, value in {"size": size, "padding": padding, "side": side, "draws": 2000}.items():
        lab.controls[name].value = value
    exact, seen = ([int(cell.split()[0]) for cell in row[1:]] for row in lab.scene.blocks[-1].rows)
    assert exact == counts
    assert [n / 2000 for n in seen] == pytest.approx([n / sum(counts) for n in counts], abs=0.04)


def test_the_shares_of_padding_that_the_lesson_states():
    canvas = F.pad(torch.ones(1, 84, 84), 8)
    shifted = torch.stack([F.crop(canvas, top, left, 84, 84) for top in range(17) for left in range(17)])
    framed = T.Compose([T.RandomResizedCrop(68), T.Pad(8)])(torch.ones(1, 84, 84))
    assert (f"{1 - shifted.mean():.1%}", f"{(framed == 0).float().mean():.1%}") == ("9.8%", "34.5%")


@pytest.mark.controls
def test_the_window_follows_every_control():
    def verify(lab):
        side, size, padding = lab["side"], lab["size"], lab["padding"]
        crop = run_code(lab.code)
        assert (crop.size, crop.padding, crop.padding_mode, crop.fill) == (
            (size, size),
            padding,
            lab["mode"],
            lab["fill"],
        )
        if size > side + 2 * padding:
            assert "raised ValueError: Required crop size" in text(lab)
            return
        sides = bordered_sides(side, size, padding, lab["top"], lab["left"])
        assert f"Border: {', '.join(sides) or 'none'}" in text(lab)
        torch.manual_seed(lab.seed)
        top, left, *_ = crop.get_params(torch.ones(1, side + 2 * padding, side + 2 * padding), crop.size)
        assert f"possible positions top {top}, left {left}" in text(lab)

    drive_every_control(lesson.window(), verify)


@pytest.mark.controls
def test_the_counts_follow_every_control():
    def verify(lab):
        room = lab["side"] + 2 * lab["padding"] - lab["size"]
        if room < 0:
            assert "raised ValueError" in text(lab)
        elif lab["size"] <= lab["padding"]:
            assert "can miss the image" in text(lab)
        else:
            assert f"of {(room + 1) ** 2} positions" in text(lab)
            assert sum(int(cell.split()[0]) for cell in lab.scene.blocks[-1].rows[1][1:]) == lab["draws"]

    drive_every_control(lesson.borders(), verify)


@pytest.mark.controls
def test_the_pipelines_follow_every_control():
    def verify(lab):
        expected = []
        for pipeline in run_code(lab.code, "pipelines").values():
            for draw in range(4):
                torch.manual_seed((lab.seed + draw) % 2**32)
                expected.append(f"{pipeline(Image.new('L', (84, 84), 255)).histogram()[0] / 84**2:.0%}")
        assert re.findall(r"(\d+%) padding", text(lab)) == expected

    lab = lesson.three_ways()
    drive_every_control(lab, verify)
    press(lab, "Draw again")
    upload(lab, samples.photo("rocket"))
    assert (lab.seed, lab.image.size) == (1, (640, 427))
    verify(lab)


@pytest.mark.parametrize(
    ("crops", "sides", "reason"),
    [(49, 2, "Correct"), (7.0**2, 2, "Correct"), (36, 2, "you said 36"), (49, 4, "you said 4, and running it gives 2")],
)
def test_prediction(crops, sides, reason):
    verdict = lesson.check_prediction({"different crops": crops, "most sides with a border": sides})
    assert verdict.passed == (reason == "Correct")
    assert reason in repr(verdict)


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([*TO_FLOAT, v2.RandomCrop(68), v2.CenterCrop(84)], "Correct"),
        ([T.RandomCrop(84, padding=8), T.ToTensor()], "not black on all four sides"),
        ([T.RandomResizedCrop(68), T.Pad(8), T.ToTensor()], "not an unscaled window"),
        ([T.CenterCrop(68), T.Pad(8), T.ToTensor()], "should be random"),
        ([T.Pad(8), T.ToTensor()], "is 3×100×100, and the target is 3×84×84"),
        ([T.RandomCrop(68), T.Pad(8)], "of type PIL RGB"),
        ([T.RandomCrop(99)], "Step 1, `RandomCrop`, raised ValueError"),
    ],
)
def test_repair(steps, reason):
    verdict = lesson.check_repair(T.Compose(steps))
    assert verdict.passed == (reason == "Correct")
    assert reason in repr(verdict)


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([T.Pad((6, 0), padding_mode="reflect"), T.RandomCrop((60, 90))], "Correct"),
        ([T.RandomCrop((60, 90), padding=(0, 6), padding_mode="reflect")], "moved up or down"),
        ([T.RandomCrop((60, 90), padding=(6, 0))], "not filled by reflection"),
        ([T.RandomCrop((60, 90), padding=(3, 0), padding_mode="reflect")], "never came up: -6, -5, -4, 4, 5, 6"),
        ([T.RandomCrop((60, 90), padding=(12, 0), padding_mode="reflect")], "more than 6"),
    ],
)
def test_build(steps, reason):
    verdict = lesson.check_build(T.Compose([*steps, T.ToTensor()]))
    assert verdict.passed == (reason == "Correct")
    assert reason in repr(verdict)
