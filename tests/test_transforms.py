import pickle
import random

import pytest
import torch
from PIL import Image
from torchvision import transforms as T

from pipelinelab import SquarePad, trace
from tests.catalogue import fingerprint, floats, targets


@pytest.mark.parametrize("seed", range(40))
def test_the_result_is_square_with_the_odd_pixel_at_the_right_or_bottom(seed):
    width, height = random.Random(seed).choices(range(1, 40), k=2)
    pipeline, side = T.Compose([SquarePad()]), max(width, height)
    padded = pipeline(Image.new("L", (width, height), 255))
    left, top = (side - width) // 2, (side - height) // 2
    assert (padded.size, padded.getbbox()) == ((side, side), (left, top, left + width, top + height))
    traced = trace(pipeline, Image.new("L", (width, height), 255))
    assert fingerprint(traced.output) == fingerprint(padded)
    assert traced._targets[0].padding_share == pytest.approx(1 - width * height / side**2)


def test_targets_move_with_the_image_after_pickling():
    given = targets()
    moved = pickle.loads(pickle.dumps(SquarePad(fill={type(given["mask"]): 255, "others": 0})))(given)
    assert torch.equal(moved["mask"][8:56], given["mask"]) and (moved["mask"][:8] == 255).all()
    assert torch.equal(moved["boxes"], given["boxes"] + torch.tensor([0, 8, 0, 8]))
    assert torch.equal(moved["points"], given["points"] + torch.tensor([0, 8]))


def test_padding_modes_are_torchvisions():
    assert torch.equal(SquarePad(padding_mode="reflect")(floats()), T.Pad((0, 8), padding_mode="reflect")(floats()))
    with pytest.raises(ValueError, match="Padding mode"):
        SquarePad(padding_mode="mirror")
