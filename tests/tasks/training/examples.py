"""Small data sets that are easy to learn, and a short way to train on them."""

from functools import partial
from types import SimpleNamespace

import numpy as np

from evoact.nn import Activation
from evoact.tasks.data.dataset import Dataset, Examples
from evoact.tasks.networks import build_network
from evoact.tasks.recipe import Recipe
from evoact.tasks.training import train
from evoact.tasks.trial import Job, Trial


def _split(kind, x, y, outputs, **more):
    x.flags.writeable = y.flags.writeable = False  # as memory maps are
    parts = [
        Examples(x[rows], y[rows]) for rows in (slice(-110), slice(-110, -50), slice(-50, None))
    ]
    return Dataset(kind, *parts, outputs, **more)


def signals(shape=(11,), count=300):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=count)
    x = 2 * rng.normal(size=(3, *shape))[y] + rng.normal(size=(count, *shape))
    return _split("classification", x.astype(np.float32), y, 3)


def curve():
    x = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
    return _split("regression", x, x[:, :2] - x[:, 2:], 2, target_scale=(10.0, 1.0))


def pictures(count=300):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=count)
    x = rng.integers(128, size=(count, 12, 10, 3)) + 100 * np.eye(3)[y][:, None, None]
    return _split("classification", x.astype(np.uint8), y, 3, mean=(90.0,) * 3, std=(60.0,) * 3)


def counting():
    tokens = ((np.arange(300)[:, None] + np.arange(7)) % 5).astype(np.uint8)
    return _split("language", tokens[:, :-1], tokens[:, 1:], 5)


def fit(dataset, build=None, formula="swish", device="cpu", seed=0, job=None, **settings):
    """Returns the scores, the model and the trial."""
    recipe = Recipe(**{"network": "mlp", "steps": 40, "batch": 16, "lr": 0.01, **settings})
    task = SimpleNamespace(settings={}, lr=recipe.lr, direction="maximize")
    result = SimpleNamespace(trial=Trial(Job(formula, seed, **job or {}), task, device))

    def keep():
        make = build or partial(build_network, recipe, dataset, partial(Activation, formula))
        result.model = make()
        return result.model

    result.scores = train(keep, dataset, recipe, result.trial)
    return result
