"""Charts and tables of one verdict, and of the trainings behind it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from evoact.campaign.records import Training
from evoact.campaign.verdict import Verdict
from evoact.campaign.wording import counted
from evoact.reports.document import Cell, Chart, Table
from evoact.reports.marks import (
    ACCENT,
    INK,
    MOST_SERIES,
    MUTED,
    Series,
    clip,
    dots,
    legend,
    log_x,
    rows,
    rows_height,
    score_range,
    wrap,
)
from evoact.tasks.trial import sign

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Cast = Mapping[str, Series]  # by each entrant's name
Interval = tuple[str, float, float | None, float | None, bool]
_MOST_ROWS = 30


def draw_intervals(axes: Axes, intervals: Sequence[Interval], label: str) -> None:
    """Each is a label, an estimate, its bounds if there are any, and whether it is decisive."""
    ends = np.array([[mid, low or mid, high or mid] for _, mid, low, high, _ in intervals])
    # One rival that is far behind must not squeeze the close ones onto the zero line.
    reach = np.sort(np.abs(ends).max(1))
    most = 8 * reach[(len(reach) - 1) // 2] or np.inf
    axes.axvline(0, color=INK, linewidth=0.9)
    for place, (_, mid, low, high, decisive) in enumerate(intervals):
        colour, shown = ACCENT if decisive else MUTED, float(np.clip(mid, -most, most))
        if low is not None and high is not None:
            axes.plot(np.clip([low, high], -most, most), [place] * 2, color=colour, linewidth=2)
        marker = "o" if shown == mid else "<>"[mid > 0]
        face = colour if decisive else "white"
        axes.plot(shown, place, marker=marker, color=colour, markerfacecolor=face, markersize=7)
        if shown != mid:
            side = "right" if mid > 0 else "left"
            axes.text(0.95 * shown, place, f"{mid:+.3g}", ha=side, va="center", color=colour)
    rows(axes, [interval[0] for interval in intervals])
    axes.set_xlabel(label)


def _leader(verdict: Verdict, cast: Cast) -> str:
    return cast[next(e.name for e in verdict.entrants if e.formula == verdict.champion)].label


def leads_chart(verdict: Verdict, cast: Cast, name: str = "leads", title: str = "") -> Chart | None:
    intervals = [
        (cast[row.baseline].label, row.lead, row.low, row.high, row.beaten)
        for row in verdict.rows
        if row.lead is not None
    ][:_MOST_ROWS]
    if not intervals:
        return None
    leader = _leader(verdict, cast)
    covers = "seeds and test examples" if verdict.scope == "examples" else "seeds"
    caption = (
        f"Right of zero, {leader} is better. Each bound is one-sided at {100 * verdict.alpha:.2g}%"
        f" and covers the noise of {covers}. A filled dot is a rival that it beats."
    )
    if any(row.allowance for row in verdict.rows):
        caption += " Left bounds also allow for a rival's imperfect tuning."
    label = wrap(f"{leader}'s lead in {verdict.metric}", 40)
    return Chart(
        name,
        title or "Lead over each rival",
        caption,
        lambda axes: draw_intervals(axes, intervals, label),
        rows_height(len(intervals)),
    )


def seeds_chart(verdict: Verdict, cast: Cast) -> Chart | None:
    entrants = verdict.entrants[:MOST_SERIES]
    scores = [[score for score in entrant.scores if score is not None] for entrant in entrants]
    if not any(scores):
        return None

    def draw(axes: Axes) -> None:
        limits = score_range(np.concatenate(scores), sign(verdict.direction))
        for place, (entrant, own) in enumerate(zip(entrants, scores, strict=True)):
            spread = place + 0.5 * ((np.arange(len(own)) * 0.618 + 0.5) % 1 - 0.5)
            dots(
                axes, spread, own, limits, color=cast[entrant.name].colour, markersize=4, alpha=0.7
            )
            if entrant.mean is not None:
                axes.plot([place - 0.35, place + 0.35], [entrant.mean] * 2, color=INK)
        labels = [cast[entrant.name].label for entrant in entrants]
        axes.set_xticks(range(len(labels)), labels, color=INK)
        if max(map(len, labels)) * len(labels) > 42:
            for label in axes.get_xticklabels():
                label.set(rotation=30, ha="right", rotation_mode="anchor")
        axes.set(xlim=(-0.6, len(labels) - 0.4), ylabel=_scored(verdict))
        axes.grid(axis="x", visible=False)

    caption = "A dot for each seed that finished, and a line at the mean. Triangles lie off scale."
    return Chart("seeds", "Every seed", caption, draw)


def _scored(verdict: Verdict) -> str:
    split = "Validation" if verdict.scope == "validation" else "Test"
    return wrap(f"{split} {verdict.metric}", 28)


def entrants_table(verdict: Verdict, cast: Cast) -> Table:
    leads = {row.baseline: row for row in verdict.rows}
    records: list[dict[str, Cell]] = []
    for entrant in verdict.entrants:
        row, profile = leads.get(entrant.name), entrant.profile or {}
        record: dict[str, Cell] = {
            "name": cast[entrant.name].label,
            "mean": entrant.mean,
            "SD": entrant.sd,
            **{key: getattr(row, key, None) for key in ("lead", "low", "high")},
            "p": row.p if row else None,
            "lost seeds": entrant.diverged + entrant.failed or None,
            "rate": entrant.lr,
            "time": profile.get("time_ratio"),
            "memory": profile.get("memory_ratio"),
            "fp16": ("safe" if profile["fp16_safe"] else "unsafe") if profile else None,
            "formula": entrant.formula,
        }
        records.append(record)
    caption = f"{_scored(verdict)} over {counted(verdict.seeds, 'seed')}."
    if verdict.rows:
        caption += f" The lead is {_leader(verdict, cast)}'s."
    if any(entrant.profile for entrant in verdict.entrants):
        caption += " Time and memory are the activation's alone, against nn.ReLU's."
    cells = [list(record.values()) for record in records]
    return Table("entrants", "Scores", caption, list(records[0]), cells).trimmed()


def by_series(trainings: Sequence[Training], cast: Cast) -> list[tuple[Series, list[Training]]]:
    """The trainings of each series that a chart has a colour for."""
    found = defaultdict(list)
    for training in trainings:
        found[training.info.get("name")].append(training)
    return [(one, found[name]) for name, one in cast.items() if found[name]][:MOST_SERIES]


def rates_chart(tuning: Sequence[Training], cast: Cast, metric: str, factor: int) -> Chart | None:
    studies = by_series([training for training in tuning if training.score is not None], cast)
    if not studies:
        return None

    def draw(axes: Axes) -> None:
        bests, scores = [], []
        for one, own in studies:
            points = np.array(sorted((t.job.lr or 0, t.score or 0) for t in own))
            axes.plot(*points.T, **one.marked)
            bests.append(factor * (factor * points[:, 1]).max())
            scores += list(points[:, 1])
        log_x(axes)
        axes.set(xlabel="Learning rate", ylabel=wrap(f"Validation {metric}", 28))
        axes.set_ylim(score_range(scores, factor, bests if len(bests) < 3 else ()))
        legend(axes)

    caption = "One seed for each rate. Trials that were pruned or diverged are left out."
    return Chart("rates", "Learning rates", caption, draw)


def learning_chart(trainings: Sequence[Training], cast: Cast, metric: str) -> Chart | None:
    curves = {}
    for one, own in by_series(trainings, cast):
        reports = defaultdict(list)
        for training in own:
            if training.outcome and training.status == "ok":
                for fraction, score in training.outcome.curve:
                    reports[fraction].append(score)
        if len(reports) > 1:
            curves[one] = np.array([(100 * at, np.median(reports[at])) for at in sorted(reports)])
    if not curves:
        return None

    def draw(axes: Axes) -> None:
        for one, curve in curves.items():
            axes.plot(*curve.T, **(one.marked if len(curve) <= 12 else one.line))
        # The range of the typical curve, and a little more, so that one stray cannot set it.
        lows, highs = np.array([(c[:, 1].min(), c[:, 1].max()) for c in curves.values()]).T
        span = np.median(highs - lows) + 2 * np.median(np.abs(highs - np.median(highs)))
        low, high = (
            max(lows.min(), np.median(lows) - span),
            min(highs.max(), np.median(highs) + span),
        )
        if high > low:
            axes.set_ylim(low - 0.05 * (high - low), high + 0.05 * (high - low))
        axes.set(xlabel="Training done (%)", ylabel=wrap(f"Validation {clip(metric)}", 28))
        legend(axes)

    caption = "The median over the confirmation's seeds of each score that the task reported."
    return Chart("learning", "Learning curves", caption, draw)
