"""What a user would bring: data files, a model and a task of her own."""

import random
import string
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import nn

GRID = torch.linspace(-3, 3, 31)


def table(rows, numbers, seed):
    rng = np.random.default_rng(seed)
    columns = {f"x{index}": rng.normal(size=rows).round(4) for index in range(numbers)}
    columns["colour"] = rng.choice(["red", "green", "blue", ""], rows)
    columns["town"] = rng.choice([f"town {index}" for index in range(20)], rows)
    columns["label"] = np.where(columns["x0"] * columns["x1"] > 0, "yes", "no")
    path = Path(f"{rows}x{numbers}-{seed}.csv").resolve()
    pd.DataFrame(columns).to_csv(path, index_label="id")
    return path


def signals(count, length, seed):
    x = np.random.default_rng(seed).normal(size=(count, 3, length)).astype(np.float32)
    path = Path(f"{count}x{length}.npz").resolve()
    np.savez(path, x=x, y=x.max(2).argmax(1))
    return path


def images(count, seed):
    x = np.random.default_rng(seed).integers(256, size=(count, 32, 32, 3), dtype=np.uint8)
    path = Path(f"{count}.npz").resolve()
    np.savez(path, x=x, y=x[:, 0, 0, 0] % 10)
    return path


def text(words, seed):
    rng = random.Random(seed)
    known = ["".join(rng.choices(string.ascii_lowercase, k=2 + n % 7)) for n in range(2000)]
    path = Path(f"{words}.txt").resolve()
    path.write_text(" ".join(rng.choices(known, k=words)))
    return path


def small_model(shape, outputs):
    return nn.Sequential(nn.Linear(shape[0], 64), nn.ReLU(), nn.Linear(64, outputs))


def large_model(shape, outputs):
    hidden = [layer for _ in range(3) for layer in (nn.Linear(512, 512), nn.ReLU())]
    return nn.Sequential(nn.Linear(shape[0], 512), nn.ReLU(), *hidden, nn.Linear(512, outputs))


def likeness(activation, trial):
    """A task that trains nothing: how near a formula is to Mish, plus noise."""
    module = activation().double()
    error = (module(GRID.double()) - nn.functional.mish(GRID)).abs().mean().item()
    return 1 / (1 + error) + random.Random(f"{module.formula} {trial.seed}").gauss(0, 0.01)
