from functools import partial

import pytest
import torch

from evoact.nn import Activation
from evoact.tasks.training import loop
from tests.nn.layouts import NORM_SHAPES, check_layout, check_norm
from tests.reference import PRIMITIVE_FORMULAS, assert_matches, random_formulas
from tests.tasks.training.examples import fit, pictures

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

CHILD = {"network": "resnet20", "depth": 8, "optimizer": "sgd", "lr": 0.05, "device": "cuda:0"}


@pytest.mark.parametrize("text", [*PRIMITIVE_FORMULAS, *random_formulas(10)])
def test_kernels_match_the_reference(text):
    assert_matches(partial(Activation, text), text, device="cuda")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_layouts_and_the_fused_norm(dtype):
    for dim in (None, 1, 2):
        check_layout(torch.randn(3, 5, 700, device="cuda").to(dtype), dim)
    for index, shape in enumerate(NORM_SHAPES[:4]):
        check_norm(shape, dtype, channels_last=index < 2, joined=index % 2 == 0, device="cuda")


@pytest.mark.filterwarnings("error:The step runs without")
@pytest.mark.parametrize("optimizer", ["sgd", "adam", "rmsprop"])
def test_a_graph_learns_as_ordinary_steps_do(optimizer, monkeypatch):
    settings = CHILD | {"optimizer": optimizer, "lr": 0.01, "steps": 150}
    recorded = fit(pictures(), **settings).scores.mean()
    monkeypatch.setattr(loop, "can_record", lambda *_: False)
    assert min(recorded, fit(pictures(), **settings).scores.mean()) > 90


def test_memory_stays_flat_over_a_hundred_children():
    dataset, held = pictures(), []
    for seed in range(100):
        fit(dataset, **CHILD, steps=8, seed=seed)
        held.append(torch.cuda.memory_reserved())
    assert max(held[50:]) <= max(held[:50])
