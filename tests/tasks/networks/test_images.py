from functools import partial

import numpy as np
import pytest
import torch

from evoact.errors import InputError
from evoact.nn import Activation
from evoact.tasks.data.dataset import Dataset, Examples
from evoact.tasks.networks import build_network
from evoact.tasks.recipe import Recipe
from evoact.tasks.resolve import load_task
from evoact.tasks.running import run_job
from evoact.tasks.trial import Job


def network(name, side=32, classes=10, **sizes):
    examples = Examples(np.zeros((2, side, side, 3), np.uint8), np.zeros(2, np.int64))
    dataset = Dataset("classification", examples, examples, None, classes)
    with torch.device("meta"):
        recipe = Recipe(network=name, steps=1, lr=1, **sizes)
        return build_network(recipe, dataset, partial(Activation, "relu"))


def parameters(model):
    return sum(weight.numel() for weight in model.parameters())


@pytest.fixture(scope="module")
def stripes(tmp_path_factory):
    """Bright or dark stripes cancel on average, so that only a nonlinear network sees them."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    pattern = np.where(np.arange(8) % 2, 1, -1) * rng.choice([-80, 80], (400, 1, 1))
    x = 128 + rng.normal(0, 10, (400, 8, 8)) + pattern * y[:, None, None]
    np.savez(path := tmp_path_factory.mktemp("data") / "stripes.npz", x=x.astype(np.uint8), y=y)
    return path


@pytest.mark.parametrize(
    ("name", "sizes", "millions"),
    [
        ("resnet164", {}, 1.7),  # He et al. 2016, "Identity mappings", table 4
        ("wrn28-10", {}, 36.5),  # Zagoruyko and Komodakis 2016, table 4
        ("wrn28-10", {"depth": 16, "width": 8}, 11.0),
        ("densenet100-12", {}, 0.8),  # Huang et al. 2017, table 2
        ("densenet100-12", {"depth": 250, "width": 24}, 15.3),
    ],
)
def test_parameter_counts_match_the_papers(name, sizes, millions):
    assert round(parameters(network(name, **sizes)) / 1e6, 1) == millions


def test_resnet18_on_imagenet_is_as_large_as_torchvisions():
    assert parameters(network("resnet18", side=224, classes=1000)) == 11_689_512


@pytest.mark.parametrize("name", ["cnn", "resnet18", "resnet164", "wrn28-10", "densenet100-12"])
def test_the_full_network_passes_a_gradient_to_every_weight(name):
    model = network(name)
    model(torch.zeros(2, 3, 32, 32, device="meta")).sum().backward()
    assert all(weight.grad is not None for weight in model.parameters())


@pytest.mark.parametrize(
    "settings",
    [
        {"network": "cnn"},
        {"network": "resnet18", "width": 4},
        {"network": "resnet164", "depth": 20, "width": 4},
        {"network": "wrn28-10", "depth": 10, "width": 1, "dropout": 0.1},
        {"network": "densenet100-12", "depth": 16, "width": 4},
        {"network": "transformer", "width": 16},
        {"network": "timm:test_efficientnet"},
    ],
    ids=lambda settings: settings["network"],
)
def test_each_network_learns(stripes, settings):
    task = load_task(data=stripes, settings={"steps": 50, "batch": 32, **settings})
    assert run_job(task, Job("swish", 0)).score > 90


def test_a_depth_that_the_design_lacks_is_refused():
    with pytest.raises(InputError, match=r"10, 16, 22, \.\.\., not 27"):
        network("wrn28-10", depth=27)
