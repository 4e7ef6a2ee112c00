"""How far one driver goes: busy slots, the cost of a hang, its ceiling, and long runs.

python experiments/scaling.py [busy] [hang] [ceiling] [long] [memory]
"""

import json
import math
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import evoact
from evoact.formula import parse, values
from evoact.tasks.trial import Ended, Trial

SLOTS = 64
GRID = np.linspace(-2, 2, 21)
QUIET = {"verdict": False, "early_stopping": False, "progress": False, "device": "cpu"}


@dataclass(frozen=True)
class Sleeper:
    """Lognormal times around `median`. Half stop at a quarter, and a tenth diverge."""

    median: float
    hang_marker: Path | None = None
    name: str = "sleeper"
    metric: str = "score"
    direction: str = "maximize"
    lr: float = 1.0
    settings: dict[str, Any] = field(default_factory=dict)
    has_test: bool = False

    def prepare(self) -> dict[str, Any]:
        return {"median": self.median}

    def train(self, formula: str, trial: Trial) -> float:
        rng, began = random.Random(f"{formula} {trial.seed}"), time.time()
        fate = 1.0 if formula == "max(x, 0)" else rng.random()
        work = 0.25 if fate < 0.5 else 0.05 if fate < 0.6 else 1.0
        if self.hang_marker and fate > 0.998 and formula != "max(x, 0)" and self._first_hang():
            time.sleep(1e6)
        time.sleep(work * self.median * rng.lognormvariate(0, 0.3))
        trial.observed.update(span=[began, time.time()], worker=psutil.Process().pid)
        if work < 1:
            raise Ended("stopped" if fate < 0.5 else "diverged", work)
        distance = np.abs(values(parse(formula), GRID) - GRID * np.tanh(GRID)).mean()
        return rng.gauss(-math.log1p(distance), 0.02)

    def _first_hang(self) -> bool:
        first = self.hang_marker is not None and not self.hang_marker.exists()
        if self.hang_marker and first:
            self.hang_marker.touch()
        return first


def busy(folder: Path, hang: bool = False) -> dict[str, Any]:
    """From the moment that every worker has begun a trial, to the start of the last trial."""
    task = Sleeper(2.0, folder / "hung" if hang else None)
    run = evoact.search(task=task, budget=2700, workers=SLOTS, out=folder / "run", **QUIET)
    seen = [trial.outcome.observed for trial in run.trials if trial.outcome]
    firsts = {one["worker"]: one["span"][0] for one in sorted(seen, key=lambda o: -o["span"][0])}
    spans = np.array([one["span"] for one in seen])
    begin, end = sorted(firsts.values())[SLOTS - 1], spans[:, 0].max()
    worked = np.diff(spans.clip(begin, end)).sum()
    return {
        "trials": len(run.trials),
        "window": run.history.header["window"],
        "seconds": round(end - begin, 1),
        "busy": round(worked / (SLOTS * (end - begin)), 3),
    }


def ceiling(folder: Path) -> dict[str, Any]:
    """Trials a second when a trial takes no time, through worker processes and the journal."""
    from distributed import LocalCluster

    def rate(name: str, **options: Any) -> int:
        size = {"budget": 2700, "window": 4 * SLOTS}
        run = evoact.search(task=Sleeper(0), out=folder / name, **size, **options, **QUIET)
        starts = [trial.outcome.observed["span"][0] for trial in run.trials if trial.outcome]
        return round(len(starts) / (max(starts) - min(starts)))

    rates = {name: rate(name, strategy=name, workers=1) for name in ("evolution", "random")}
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=4, **loopback) as cluster:
        return rates | {"evolution on Dask": rate("dask", cluster=cluster)}


def long(folder: Path) -> dict[str, Any]:
    options = {"strategy": "random", "units": "2-3", "budget": 54_000, "workers": 0}
    trials = len(evoact.search(task=Sleeper(0), out=folder, **options, **QUIET).trials)
    seconds = {}
    for name, words in {
        "load": ["-c", f"import evoact; evoact.load({str(folder)!r}).trials"],
        "status": ["-m", "evoact", "status", str(folder)],
    }.items():
        began = time.perf_counter()
        subprocess.run([sys.executable, *words], check=True, capture_output=True)
        seconds[name] = round(time.perf_counter() - began, 1)
    megabytes = round((folder / "journal.jsonl").stat().st_size / 1e6)
    return {"trials": trials, "journal MB": megabytes, "seconds": seconds}


def one_step(activation: Any, trial: Trial) -> float:
    """Compiles both kernels, and scores the worker's resident memory in MB."""
    import torch

    activation(16)(torch.randn(64, 16, 32, requires_grad=True)).sum().backward()
    return psutil.Process().memory_info().rss / 1e6


def memory(folder: Path) -> dict[str, Any]:
    options = {"strategy": "random", "budget": 10_000, "workers": 1}
    trials = evoact.search(task=one_step, out=folder, **options, **QUIET).trials
    return {f"MB at {n}": round(trials[n - 1].score or 0) for n in (100, 1000, 5000, 7500, 10_000)}


PARTS = {
    "busy": busy,
    "hang": lambda folder: busy(folder, hang=True),
    "ceiling": ceiling,
    "long": long,
    "memory": memory,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            print(json.dumps({part: PARTS[part](Path(scratch))}), flush=True)
