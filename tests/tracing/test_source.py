import functools

import numpy as np
import pytest
import torch
from torch import nn
from torchvision import models, tv_tensors
from torchvision import transforms as T
from torchvision.transforms import functional as F
from torchvision.transforms import v2

from pipelinelab import SquarePad
from pipelinelab.tracing._source import source, step_text
from tests.catalogue import CASES, MEAN, STD, fingerprint, floats, generated, pil, seeded_call
from tests.driving import run_code
from tests.tracing.test_trace import Joint


def assert_round_trip(pipeline, *inputs):
    rebuilt = run_code(source(pipeline))
    assert type(rebuilt) is type(pipeline)
    assert source(rebuilt) == source(pipeline)
    for seed in range(4):
        assert fingerprint(seeded_call(rebuilt, *inputs, seed=seed)) == fingerprint(
            seeded_call(pipeline, *inputs, seed=seed)
        )


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize("case", CASES, ids=str)
def test_every_transform_round_trips(case):
    assert_round_trip(case.make(), *case.inputs()[-1])


@pytest.mark.parametrize("seed", range(20))
def test_nested_pipelines_round_trip(seed):
    assert_round_trip(generated(seed), pil())


@pytest.mark.parametrize(
    "pipeline",
    [
        nn.Sequential(T.Resize([20]), T.RandomApply(nn.ModuleList([T.Grayscale()])), nn.Identity()),
        T.Normalize(np.array(MEAN), torch.tensor(STD)),
        v2.Normalize(torch.tensor(MEAN), np.array(STD, dtype=np.float32)),
        v2.Pad(2, fill={tv_tensors.Mask: 255, "others": (1, 0, 0)}),
        functools.partial(F.rotate, angle=10),
        SquarePad(padding_mode="edge"),
        models.ResNet18_Weights.DEFAULT.transforms(),
    ],
)
def test_less_usual_steps_round_trip(pipeline):
    assert_round_trip(pipeline, floats())


def test_a_home_made_container_is_imported():
    assert_round_trip(Joint([T.Resize(9)]), pil(), pil())


@pytest.mark.parametrize(
    "text",
    [
        "Resize(224)",
        "Resize((224, 224))",
        "RandomCrop(84, padding=8)",
        "RandomRotation(30)",
        "ColorJitter(brightness=0.4, hue=0.1)",
        "RandomErasing()",
    ],
)
@pytest.mark.parametrize("module", [T, v2])
def test_a_step_is_written_as_people_write_it(module, text):
    assert step_text(eval(text, vars(module).copy())) == text


def test_the_users_own_callables_are_written_or_named():
    def local(image):
        return image

    doubled = T.Lambda(lambda t: torch.flip(t, [2]) * 2)
    code = source(T.Compose([doubled, local]))
    assert "# Define `local` first" in code
    namespace = {"local": local}
    exec(code, namespace)
    assert torch.equal(namespace["pipeline"](floats()), doubled(floats()))
