"""The leaderboard's figures, each with its caption."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from calibrant.metrics.ranking import critical_difference
from calibrant.report.arena.contest import Contest
from calibrant.report.study.evidence import Evidence
from calibrant.report.style import colour, legible

RATIO_RANGE = (0.25, 4)  # of the axis of ratios
ROW = 0.25  # inches for each method
LABEL_GAP = 0.034  # the least between two names, as a share of the axis


def ranks(evidence: Evidence) -> tuple[Figure, str]:
    by_task = Contest.of(evidence).ranks("brier")
    means = by_task.mean().dropna().sort_values()
    figure, axes = _rows(means.index, "Mean rank by Brier score (left is better)")
    if len(means) < 2:
        return figure, "Methods are ranked once they have all run on some set."
    gap = critical_difference(len(means), len(by_task))
    for row, (method, rank) in enumerate(means.items()):
        axes.errorbar(rank, row, xerr=gap / 2, fmt="o", color=_colour(method), linewidth=2)
    axes.axvline(means.iloc[0] + gap / 2, color="0.4", linestyle=":", linewidth=1)
    return figure, (
        f"Mean ranks over {len(by_task)} tasks. Each bar is as long as Nemenyi's critical "
        f"difference at 5%, which is {gap:.1f}. Two methods differ significantly if their bars do "
        "not overlap, so those wholly right of the dotted line are worse than the first."
    )


def ratios(evidence: Evidence) -> tuple[Figure, str]:
    baseline = evidence.plan.baselines[0]
    logs = Contest.of(evidence).differences("nll", baseline).drop(columns=baseline, errors="ignore")
    means = logs.mean().sort_values()
    figure, axes = _rows(means.index, f"Test NLL / that of {legible(baseline)} (left is better)")
    for row, (method, mean) in enumerate(means.items()):
        own, shade = np.exp(logs[method]).clip(*RATIO_RANGE), _colour(method)
        axes.plot(own, [row] * len(own), "o", c=shade, ms=5, mew=0, alpha=0.4)
        axes.plot(np.exp(mean).clip(*RATIO_RANGE), row, "|", c=shade, ms=15, mew=2.5)
    axes.axvline(1, color=_colour(baseline), linewidth=1, zorder=1)
    axes.set_xscale("log")
    axes.xaxis.set(major_locator=LogLocator(2, subs=(1, 1.5)), minor_locator=NullLocator())
    axes.xaxis.set_major_formatter("{x:g}")
    return figure, (
        "Each dot is one set of logits, and the bar is their geometric mean. A ratio beyond "
        f"{RATIO_RANGE[0]} or {RATIO_RANGE[1]} is drawn there."
    )


def by_rows(evidence: Evidence) -> tuple[Figure, str]:
    contests = Contest.of(evidence).by_rows()
    rates = pd.concat({n: own.win_rates("brier") for n, own in contests.items()}, axis=1).dropna()
    means = rates.mean().unstack().reindex(list(contests))  # sizes × methods
    figure, axes = _canvas(7.5, 6.5, xlabel="Calibration rows", ylabel="Win rate by Brier score")
    for method in means:
        axes.plot(means.index, means[method], "o-", color=_colour(method), ms=4, linewidth=1.4)
    _name_at_the_right(axes, pd.Series(len(contests) - 1, means.columns), means.iloc[-1])
    return figure, (
        f"Win rates on the {len(rates)} sets that have enough rows for every size of draw."
    )


def by_time(evidence: Evidence) -> tuple[Figure, str]:
    contest = Contest.of(evidence)
    points = {"x": contest.grid("seconds").median(), "y": contest.win_rates("brier").mean()}
    x, y = (column for _, column in pd.DataFrame(points).dropna().items())
    figure, axes = _canvas(7.5, 6.5, xlabel="Seconds to fit", ylabel="Win rate by Brier score")
    axes.scatter(x, y, c=list(map(_colour, x.index)), zorder=3)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    _name_at_the_right(axes, x, y)
    return figure, (
        "The time is the median over the sets, of a fit to all the calibration rows. Up and to the "
        "left is better."
    )


def _canvas(width: float, height: float, **settings: Any) -> tuple[Figure, Axes]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.add_subplot(**settings)


def _rows(methods: Sequence[str], label: str) -> tuple[Figure, Axes]:
    """With a row for each method, from the top."""
    figure, axes = _canvas(8, 0.9 + ROW * len(methods), xlabel=label)
    axes.set_ylim(len(methods) - 0.4, -0.7)
    axes.set_yticks(range(len(methods)), list(map(legible, methods)))
    return figure, axes


def _name_at_the_right(axes: Axes, x: pd.Series, y: pd.Series) -> None:
    """Each method's name in the margin, moved clear of the others and joined to its point."""
    low, high = axes.get_ylim()
    gap, place = min(LABEL_GAP, 1 / (len(y) + 1)), 1.0
    for below, (method, value) in reversed(list(enumerate(y.sort_values().items()))):
        place = max(min(place - gap, (value - low) / (high - low)), gap * below)
        line = {"arrowstyle": "-", "color": _colour(method), "alpha": 0.3, "relpos": (0, 0.5)}
        axes.annotate(
            legible(method),
            (x[method], value),
            (1.03, place),
            textcoords="axes fraction",
            color=_colour(method),
            va="center",
            arrowprops=line,
        )


def _colour(method: str) -> str:
    return colour(method.partition(" ")[0])
