"""Train a child network, and score it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from evoact.nn import Activation
from evoact.tasks.data.dataset import Dataset, Examples
from evoact.tasks.recipe import Recipe
from evoact.tasks.trial import Ended, Trial


def train(
    build: Callable[[], nn.Module], dataset: Dataset, recipe: Recipe, trial: Trial
) -> NDArray[np.floating]:
    """Train the network that `build` makes, and return each example's score on `trial.split`."""

    def batch(examples: Examples, rows: Any) -> tuple[torch.Tensor, torch.Tensor]:
        x, y = torch.tensor(examples.x[rows]), torch.tensor(examples.y[rows])
        if x.dim() == 4:
            x = ((x - torch.tensor(dataset.mean)) / torch.tensor(dataset.std)).permute(0, 3, 1, 2)
        elif dataset.kind == "language":
            x, y = x.long(), y.long()
        return x.contiguous(), y

    def losses(out: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        if dataset.kind == "regression":
            return (out - y) ** 2
        return functional.cross_entropy(out.movedim(-1, 1), y, reduction="none")

    @torch.no_grad()
    def score(examples: Any, limit: int | None = None) -> NDArray[np.floating]:
        model.eval()
        parts = []
        for start in range(0, len(examples.x[:limit]), 500):
            x, y = batch(examples, slice(start, start + 500))
            out = model(x)
            if dataset.kind == "classification":
                parts.append(100.0 * (out.argmax(1) == y))
            else:
                scale = torch.tensor(dataset.target_scale or 1.0) ** 2
                parts.append((losses(out, y) * scale).mean(1))
        model.train()
        return torch.cat(parts).numpy()

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(trial.seed)
        rng = np.random.default_rng(trial.seed)
        model = build()
        ours = [p for m in model.modules() if isinstance(m, Activation) for p in m.parameters()]
        rest = [p for p in model.parameters() if all(p is not q for q in ours)]
        groups = [{"params": rest}, {"params": ours, "weight_decay": 0.0}]
        optimizer = torch.optim.AdamW(groups, trial.lr, weight_decay=recipe.weight_decay)
        for step in range(recipe.steps):
            for group in optimizer.param_groups:
                group["lr"] = trial.lr * (1 + math.cos(math.pi * step / recipe.steps)) / 2
            x, y = batch(dataset.train, rng.integers(len(dataset.train.x), size=recipe.batch))
            loss = losses(model(x), y).mean()
            if not math.isfinite(loss.item()):
                raise Ended("diverged", (step + 1) / recipe.steps)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            for fraction in (0.25, 0.5, 0.75):
                if step + 1 == math.ceil(fraction * recipe.steps):
                    trial.report(fraction, score(dataset.val, 1000).mean())
        return score(dataset.test if trial.split == "test" else dataset.val)
