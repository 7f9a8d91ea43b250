"""How GPs are drawn, whether they were fitted in a study or by `calibrant gp`.

`fits` has a row for each fit, with its `panel`, `series` and `method`. The caller says how to get
the predictions of some of those rows, which are pooled.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist

from calibrant.data.predictions import Logits
from calibrant.numerics import Floats
from calibrant.report.panels import (
    draw_diagonal,
    finished,
    metric_panels,
    pooled_bins,
    reliability_panels,
)
from calibrant.report.style import LABEL_WIDTH, colour, markers
from calibrant.report.views import View

Shares = tuple[Floats, Floats, int]  # (L,) levels, (L,) shares of targets below them, and rows
COLUMNS = 3


def on_shared_splits(scores: pd.DataFrame) -> pd.DataFrame:
    """Of each data set, only the splits that every model there has run, if there are any such.

    Splits differ by more than models do, so means over different splits cannot be compared.
    """
    is_shown = pd.Series(True, scores.index)
    for _, own in scores.groupby("dataset"):
        started = own[own["status"] != "waiting"]
        models = started.groupby(["method", "recipe", "inducing"], dropna=False)["split"].agg(set)
        if len(models) and (shared := set.intersection(*models)):
            is_shown[own.index] = own["split"].isin(shared) | ~own["method"].isin(started["method"])
    return scores[is_shown]


def by_count(view: View, width: int = LABEL_WIDTH) -> pd.DataFrame:
    """The finished scores in order of `inducing`, which is made text."""
    shared = replace(view, scores=on_shared_splits(view.scores))
    scores = finished(shared, width).sort_values("inducing", kind="stable")
    return scores.assign(inducing=scores["inducing"].astype("string").fillna("none"))


def count_title(count: str) -> str:
    return f"{'No' if count == 'none' else count} inducing points"


def score_panels(view: View, metrics: list[str], aspect: float) -> sns.FacetGrid:
    """Against the inducing count or, if there is only one, side by side."""
    scores = by_count(view)
    has_curves, series = scores["inducing"].nunique() > 1, scores["series"].nunique()
    layout = {
        "x": "series",
        "linestyle": "none",
        "legend": False,
        "aspect": max(aspect, series / 5),
    }
    if has_curves:
        layout = {"x": "inducing", "dodge": 0.25 if series > 1 else False, "aspect": aspect}
    grid = metric_panels(
        view, scores, metrics, y="shown", col="panel", sharey=False, height=3.3, **layout
    )
    for title, axes in grid.axes_dict.items():
        axes.set(title="", xlabel="Inducing points" if has_curves else "", ylabel=title)
    return grid


def quantile_panels(
    fits: pd.DataFrame, shares_of: Callable[[pd.DataFrame], Iterable[Shares]], legend: bool = True
) -> sns.FacetGrid:
    """The share of targets below each predicted quantile."""
    grid, ticks = sns.FacetGrid(fits, **_layout(fits)), [0, 0.25, 0.5, 0.75, 1]
    marks = markers(dict(zip(fits["series"], fits["method"], strict=True)))
    lines: dict[str, Artist] = {}
    for (panel, series, method), rows in fits.groupby(["panel", "series", "method"], sort=False):
        levels, shares, counts = zip(*shares_of(rows), strict=True)
        pooled = np.average(shares, axis=0, weights=counts)
        (line,) = grid.axes_dict[panel].plot(levels[0], pooled, color=colour(method), linewidth=1.2)
        line.set(marker=marks[series], markersize=3.5, markevery=0.08, clip_on=False)
        lines[series] = line
    for panel, axes in grid.axes_dict.items():
        draw_diagonal(axes, ticks)
        axes.set(xlabel="Level of the predicted quantile", ylabel="Share of targets below it")
        axes.set(title=panel, aspect="equal")
    return grid.add_legend(lines) if legend else grid


def class_panels(
    fits: pd.DataFrame, logits_of: Callable[[pd.DataFrame], Iterable[Logits]], legend: bool = True
) -> sns.FacetGrid:
    """Reliability diagrams."""
    bins = [
        pooled_bins(logits_of(rows)).assign(panel=panel, series=series)
        for (panel, series), rows in fits.groupby(["panel", "series"], sort=False)
    ]
    return reliability_panels(bins, fits, legend=legend and "auto", **_layout(fits))


def _layout(fits: pd.DataFrame) -> dict[str, Any]:
    columns = min(COLUMNS, fits["panel"].nunique())
    return {"col": "panel", "col_wrap": columns, "height": 3.4, "aspect": 0.95}
