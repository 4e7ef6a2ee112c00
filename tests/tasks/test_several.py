import math
from dataclasses import dataclass, field

import numpy as np
import pytest

import evoact
from evoact.errors import InputError
from evoact.tasks.running import run_job
from evoact.tasks.several import combine
from evoact.tasks.trial import Job


@dataclass
class Fixed:
    score: object
    direction: str = "maximize"
    lr: float = 0.1
    name: str = "fixed"
    metric: str = "score"
    has_test: bool = True
    settings: dict = field(default_factory=dict)

    def prepare(self):
        return {"score": repr(self.score)}

    def train(self, formula, trial):
        return self.score(trial) if callable(self.score) else self.score


def outcome(*tasks, **job):
    return run_job(combine(tasks), Job("max(x, 0)", 5, **job))


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ([Fixed(90.0), Fixed(0.4)], 6.0),
        ([Fixed(2.0, "minimize"), Fixed(8.0, "minimize")], 4.0),
        ([Fixed(90.0), Fixed(0.1, "minimize")], 30.0),
        ([Fixed(-2.0), Fixed(-8.0)], -4.0),
    ],
)
def test_the_score_is_the_geometric_mean(tasks, expected):
    assert outcome(*tasks).score == pytest.approx(expected)


@pytest.mark.parametrize(("direction", "sign"), [("maximize", 1), ("minimize", -1)])
def test_doing_better_on_one_task_is_always_better(direction, sign):
    scores = [outcome(Fixed(3.0), Fixed(sign * s, direction)).score for s in (-9, -0.1, 0, 0.1, 9)]
    assert scores == sorted(set(scores))


def test_the_rate_is_a_factor_and_only_what_tasks_read_is_marked():
    ended = outcome(Fixed(lambda t: t.lr), Fixed(lambda t: t.lr * len(t.split), lr=0.3), lr=2)
    assert ended.score == pytest.approx(math.sqrt(0.2 * 0.6 * 3))
    assert ended.reads == ("lr",)


def test_divergence_on_one_task_ends_the_trial():
    ended = outcome(Fixed(math.nan), Fixed(1.0))
    assert (ended.status, ended.work) == ("diverged", 0.5)


def test_examples_carry_the_sampling_error_of_the_mean():
    rng = np.random.default_rng(0)

    def draw():
        return Fixed(100.0 * (rng.random(400) < 0.6)), Fixed(rng.exponential(2, 1500), "minimize")

    ends = [outcome(*draw(), split="test") for _ in range(400)]
    predicted = ends[0].examples.std() / math.sqrt(1900)
    assert predicted == pytest.approx(np.std([end.score for end in ends]), rel=0.15)


def test_a_search_on_two_tables_finds_the_all_rounder(tmp_path):
    for name, scores in {"a": (90, 80, 10), "b": (0.1, 0.8, 0.9)}.items():
        rows = (f"{f},0,{s}\n" for f, s in zip(("relu", "silu", "tanh"), scores, strict=True))
        (tmp_path / f"{name}.csv").write_text("formula,seed,score\n" + "".join(rows))
    tasks = [tmp_path / "a.csv", tmp_path / "b.csv"]
    options = {"units": 1, "budget": 3, "progress": False, "out": tmp_path / "run"}
    assert evoact.search(task=tasks, **options).best.score == pytest.approx(8)
    with pytest.raises(InputError, match="named twice"):
        evoact.search(task=[tasks[0], tasks[0]], **options)
