import re
from pathlib import Path

import pytest
import torch
from PIL import Image, ImageOps
from torchvision import transforms as T
from torchvision import tv_tensors
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as F

from pipelinelab import samples, trace
from pipelinelab.lessons import replay as lesson
from tests.catalogue import global_random_state, seeded_call
from tests.driving import drive_every_control, run_code, text, upload

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "07_replay_and_invert.ipynb"
NEAREST = T.InterpolationMode.NEAREST


def caption(lab, title):
    (found,) = [block for block in lab.scene.blocks if getattr(block, "title", "").startswith(title)]
    return " ".join(found.panes[0].lines)


def shares(lab, title):
    return [int(each) for each in re.findall(r"(\d+)%", caption(lab, title))]


@pytest.mark.controls
def test_a_recipe_always_brings_the_read_back_and_a_seed_only_if_nothing_changed():
    def verify(lab):
        edited = run_code(lab.code)
        original = v2.Compose(edited.transforms[lab["idle"] :])
        assert [step.p for step in edited.transforms[:-3]] == [0] * lab["idle"]
        same = seeded_call(edited, lab.image, seed=lab.seed) == seeded_call(original, lab.image, seed=lab.seed)
        assert ("the same" in caption(lab, "Same seed")) == same
        assert same or lab["idle"]
        assert "different" in caption(lab, "Read it again") and "the same" in caption(lab, "Its recipe")
        crop = original.transforms[0]
        window = seeded_call(lambda: crop.get_params(lab.image, crop.scale, crop.ratio), seed=lab.seed)
        assert "top {}, left {}, height {}, width {}".format(*window) in text(lab)

    lab = lesson.second_look()
    assert "different" in caption(lab, "Same seed")
    drive_every_control(lab, verify)


@pytest.mark.controls
def test_inverting_beats_resizing_and_reports_what_was_never_seen():
    def verify(lab):
        (resized,), (inverted, unseen) = shares(lab, "3a"), shares(lab, "3b")
        assert inverted >= 90 and inverted > resized
        assert ("blue" in caption(lab, "3b")) == (lab["fill"] == 255)
        pipeline = run_code(lab.code)
        crop = pipeline.transforms[0]
        assert len(pipeline.transforms) == 2 + lab["flip"] and pipeline.transforms[-1].degrees[1] == lab["degrees"]
        *_, height, width = seeded_call(lambda: crop.get_params(lab.image, crop.scale, crop.ratio), seed=lab.seed)
        ones = tv_tensors.Mask(torch.ones(lab.image.size[::-1], dtype=torch.uint8))
        kept = seeded_call(pipeline, lab.image, ones, seed=lab.seed)[1].float().mean().item()
        assert unseen == pytest.approx(100 * (1 - kept * height * width / ones.numel()), abs=1.5)

    drive_every_control(lesson.there_and_back(), verify)


@pytest.mark.controls
def test_the_gradient_is_that_of_the_code_shown():
    def verify(lab):
        image = torch.ones(3, 84, 84, requires_grad=True)
        seeded_call(run_code(lab.code), image, seed=lab.seed).sum().backward()
        assert caption(lab, "Gets a gradient") == f"{(image.grad[0] != 0).sum():,} of 7,056 pixels"
        largest = float(re.findall(r"[\d.]*\d", caption(lab, "How much"))[-1])
        assert largest == pytest.approx(image.grad.max().item(), rel=0.01)

    lab = lesson.gradients()
    drive_every_control(lab, verify)
    lab.controls["mode"].value = "reflect"
    assert caption(lab, "How much").endswith(" 4")
    lab.controls["padding"].value, lab.controls["shrink"].value = 0, "nearest"
    assert caption(lab, "Gets a gradient").startswith(f"{84 * 84 // 4:,} of")


@pytest.mark.controls
def test_a_window_that_misses_the_image_gives_no_gradient():
    lab = lesson.gradients()
    lab.controls["padding"].value, lab.controls["size"].value = 24, 8
    crop, white = run_code(lab.code), torch.ones(3, 84, 84)
    lab.controls["seed"].value = next(seed for seed in range(99) if not seeded_call(crop, white, seed=seed).any())
    assert "0 of 7,056 pixels" in text(lab) and "0 everywhere" in text(lab)


@pytest.mark.controls
@pytest.mark.parametrize("make", [lesson.second_look, lesson.there_and_back, lesson.gradients])
@pytest.mark.parametrize("size", [(1, 1), (900, 2), (60, 200)])
def test_an_upload_of_any_shape_is_drawn_and_the_random_state_is_kept(make, size):
    state, lab = global_random_state(), make()
    upload(lab, samples.photo("rocket").resize(size))
    assert lab.image.size == size and "Using mine.png" in text(lab) and "nan" not in text(lab)
    assert sum(bool(block.panes[0].picture) for block in lab.scene.blocks if hasattr(block, "panes")) == 4
    assert global_random_state() == state


def test_what_a_round_trip_gets_wrong_lies_along_edges():
    coins = samples.segmented()
    mask = coins["mask"]
    recipe = trace([T.RandomResizedCrop(128, (0.4, 0.6)), T.RandomRotation(20)], coins["image"], seed=2).recipe
    back = recipe.invert(recipe(mask), fill=255)
    wrong = (back != mask) & (back != 255)
    regions = torch.where(back == 255, 255, mask)[None].float()
    highest, lowest = (sign * torch.max_pool2d(sign * regions, 5, 1, 2)[0] for sign in (1, -1))
    assert wrong.any() and (highest != lowest)[wrong].all()


def test_without_kornia_the_notebook_runs_and_says_how_to_get_it(tmp_path):
    nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
    notebook = nbformat.read(NOTEBOOK, as_version=4)

    def printed():
        return "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", ()))

    assert "The same with the saved draw: True" in printed()
    notebook.cells.insert(0, nbformat.v4.new_code_cell("import sys; sys.modules['kornia'] = None"))
    nbclient.NotebookClient(notebook, timeout=300, kernel_name="python3").execute(cwd=tmp_path)
    assert "%pip install kornia" in printed() and "saved draw" not in printed()


def require(verdict, reason):
    assert verdict.passed == (reason == "Correct")
    assert reason in repr(verdict)


@pytest.mark.parametrize(
    ("place", "count", "reason"),
    [
        ([7, 12], 306, "Correct"),
        ((11, 16), 306, "running it gives (7, 12)"),
        ((7, 12), 400, "you said 400, and running it gives 306"),
    ],
)
def test_prediction(place, count, reason):
    require(lesson.check_prediction({"came from": place, "pixels with a gradient": count}), reason)


def enlarge(labels):
    return F.resize(labels, [152, 200], NEAREST)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (lambda labels: enlarge(labels[..., :100]).flip(-1), "Correct"),
        (
            v2.Compose([tv_tensors.Mask, v2.RandomHorizontalFlip(1), v2.Pad((-12, 0, 0, 0)), v2.Resize((152, 200))]),
            "Correct",
        ),
        (lambda labels: enlarge(labels[..., 12:].flip(-1)), "the coins are out of place"),
        (lambda labels: enlarge(labels[..., :100]), "still mirrored"),
        (lambda labels: F.resize(labels[..., :100].flip(-1), [152, 200]), "something blended them"),
        (lambda labels: labels[..., :100].flip(-1), "is 1×76×100, and the target is 1×152×200"),
        (lambda labels: None, "is of type None"),
        (lambda labels: labels.crop(), "raised AttributeError"),
    ],
)
def test_repair(answer, reason):
    require(lesson.check_repair(answer), reason)


def cut(image, drawn):
    left, top = drawn["left"], drawn["top"]
    window = image.crop((left, top, left + drawn["width"], top + drawn["height"]))
    return window.resize((48, 48), Image.Resampling.BILINEAR)


def flip_if(image, drawn):
    return ImageOps.mirror(image) if drawn["flipped"] else image


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (lambda image, drawn: flip_if(cut(image, drawn), drawn), "Correct"),
        (lambda image, drawn: v2.RandomHorizontalFlip(float(drawn.pop("flipped")))(cut(image, drawn)), "Correct"),
        (cut, "mirror image"),
        (lambda image, drawn: ImageOps.mirror(cut(image, drawn)), "mirror image"),
        (lambda image, drawn: cut(flip_if(image, drawn), drawn), "differs in"),
        (lambda image, drawn: flip_if(T.RandomResizedCrop(48)(image), drawn), "differs in"),
        (lambda image, drawn: F.pil_to_tensor(cut(image, drawn)), "is of type Tensor"),
        (lambda image, drawn: ..., "returns no picture"),
        (lambda image: image, "raised TypeError"),
        ("replay", "Pass the function itself"),
    ],
)
def test_build(answer, reason):
    require(lesson.check_build(answer), reason)
