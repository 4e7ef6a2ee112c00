"""An Optuna sampler for one learning rate and a handful of trials: bracket, then interpolate.

Optuna's general samplers spend their first ten trials at random, which is all that we have.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

# All distances are in decades.
_FIRST_STEP = 0.5
_LONGEST_STEP = 1.0
_NEAREST = 0.06
_FITTED = 5

Point = tuple[float, float]


def _points(study: optuna.Study) -> list[Point]:
    """(log rate, goodness) by rate. A pruned or diverged trial is worse than any that finished."""
    factor = 1 if study.direction == StudyDirection.MAXIMIZE else -1
    ended = study.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.PRUNED))
    return sorted((math.log10(t.params["lr"]), _goodness(t, factor)) for t in ended)


def _goodness(trial: FrozenTrial, factor: int) -> float:
    finished = trial.state == TrialState.COMPLETE and trial.value is not None
    return factor * (trial.value or 0.0) if finished else -math.inf


def _leader(points: Sequence[Point], start: float) -> int:
    """Ties go to the rate nearest the start, and where nothing finished, to the lowest."""
    if all(goodness == -math.inf for _, goodness in points):
        return 0
    return max(range(len(points)), key=lambda i: (points[i][1], -abs(points[i][0] - start)))


def _vertex(points: Sequence[Point]) -> float | None:
    """The top of a parabola fitted to the points, kept within them, if it has a top."""
    finished = [point for point in points if point[1] > -math.inf]
    if len(finished) < 3:
        return None
    x, y = np.array(finished).T
    if np.ptp(y) == 0:
        return None
    curve, slope, _ = np.polyfit(x - x.mean(), (y - y.mean()) / np.ptp(y), 2)
    return float(np.clip(x.mean() - slope / (2 * curve), x.min(), x.max())) if curve < 0 else None


class RateSampler(optuna.samplers.BaseSampler):
    """Starts from the rate `start`. It draws nothing at random, so a rebuilt study goes on alike."""

    def __init__(self, start: float) -> None:
        self._rate, self._start = start, math.log10(start)

    def distribution(self, study: optuna.Study) -> FloatDistribution:
        """The range for the next trial: ten times either way, and wider if the best is at an end."""
        rates = [self._rate / 10, self._rate * 10, self._next(study)]
        rates += [trial.params["lr"] for trial in study.get_trials(deepcopy=False) if trial.params]
        return FloatDistribution(min(rates), max(rates), log=True)

    def at_edge(self, study: optuna.Study) -> bool:
        """Whether the best rate so far is the lowest or the highest that was tried."""
        points = _points(study)
        return bool(points) and _leader(points, self._start) in (0, len(points) - 1)

    def best(self, study: optuna.Study) -> float:
        """The rate to use: the top of a curve through the best trials, which averages their noise."""
        points = _points(study)
        if all(goodness == -math.inf for _, goodness in points):
            return self._rate
        leader = _leader(points, self._start)
        # Only neighbours of the leader count, so that a cliff or a far plateau cannot bend the fit.
        near = sorted(points, key=lambda point: abs(point[0] - points[leader][0]))[:_FITTED]
        vertex = _vertex(near)
        low, high = points[max(leader - 1, 0)][0], points[min(leader + 1, len(points) - 1)][0]
        return _rounded(points[leader][0] if vertex is None else min(max(vertex, low), high))

    def _next(self, study: optuna.Study) -> float:
        points = _points(study)
        if len(points) < 3:
            step = (0, -_FIRST_STEP, _FIRST_STEP)[len(points)]
            return _rounded(self._start + step) if step else self._rate
        leader = _leader(points, self._start)
        at = points[leader][0]
        if leader in (0, len(points) - 1):
            step = min(_LONGEST_STEP, max(_FIRST_STEP, abs(at - self._start)))
            return _rounded(at + (step if leader else -step))
        below, above = points[leader - 1][0], points[leader + 1][0]
        vertex = _vertex(points[leader - 1 : leader + 2])
        lopsided = max(at - below, above - at) > 2 * min(at - below, above - at)
        if vertex is not None and not lopsided and abs(vertex - at) > _NEAREST:
            return _rounded(vertex)
        return _rounded((at + (below if at - below > above - at else above)) / 2)

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, name: str, distribution: BaseDistribution
    ) -> float:
        return self._next(study)

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, Any]:
        return {}

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {}


def _rounded(log_rate: float) -> float:
    return float(f"{10**log_rate:.3g}")
