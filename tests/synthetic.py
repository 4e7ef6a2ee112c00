"""A task whose true scores are known, and which trains nothing."""

import hashlib
import math
import os
import random
import signal
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from evoact.formula import parse, values

GRID = np.linspace(-2, 2, 21)


def closeness(formula):
    """Highest, at 0, for `x * tanh(x)`, which no baseline resembles."""
    distance = np.abs(values(parse(formula), GRID) - GRID * np.tanh(GRID)).mean()
    return -math.log1p(distance)


@dataclass(frozen=True)
class Synthetic:
    """`truth(formula)`, less a penalty for a wrong rate, plus noise from the seed and formula.

    `log` gets a line for each training that begins. `trouble(formula, trial)` may raise or hang.
    """

    truth: object = closeness
    noise: float = 0.01
    best_lr: float = 0.01
    reads: tuple = ("seed", "lr", "split")
    test_shift: object = None
    seconds: float = 0.0
    log: Path | None = None
    trouble: object = None
    name: str = "synthetic"
    metric: str = "points"
    direction: str = "maximize"
    lr: float = 0.01
    settings: dict = field(default_factory=dict)
    has_test: bool = True

    def prepare(self):
        return {"name": self.name, "noise": self.noise, "direction": self.direction}

    def train(self, formula, trial):
        seed = trial.seed if "seed" in self.reads else 0
        lr = trial.lr if "lr" in self.reads else self.best_lr
        split = trial.split if "split" in self.reads else "val"
        if self.log:
            with open(self.log, "a") as log:
                log.write(f"{time.time()}|{formula}|{seed}|{lr}|{split}\n")
        if self.trouble:
            self.trouble(formula, trial)
        draw = random.Random(f"{formula} {seed} {lr} {split}")
        score = self.truth(formula) - 0.1 * math.log10(lr / self.best_lr) ** 2
        score += draw.gauss(0, self.noise)
        factor = 1 if self.direction == "maximize" else -1
        for fraction in (0.25, 0.5):
            time.sleep(self.seconds * draw.random())
            trial.report(fraction, factor * (score - 0.1))
        if split == "test" and self.test_shift:
            score += self.test_shift(formula)
        return factor * score


def chance(formula):
    """A number in [0, 1) that depends on the formula alone."""
    return hashlib.sha256(formula.encode()).digest()[0] / 256


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def essence(run):
    """All of a run that must repeat: everything but times."""
    trainings = {
        id: (t.job, t.info, t.status, t.score)
        for id, t in run.history.trainings.items()
        if "/profile/" not in id
    }
    verdict = run.verdict and (run.verdict.statement, run.verdict.rows)
    return trainings, verdict


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result
