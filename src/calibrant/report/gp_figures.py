"""The figures of a study's Gaussian processes."""

from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from numpy.typing import NDArray

from calibrant.data.predictions import Mixtures
from calibrant.metrics import quantile_calibration
from calibrant.report.panels import (
    finished,
    metric_panels,
    pooled_bins,
    reliability_panels,
    stored_logits,
)
from calibrant.report.quantiles import draw_quantile_calibration
from calibrant.report.style import MARKERS, colour
from calibrant.report.views import View
from calibrant.store.predictions import read_predictions
from calibrant.studies.plan import Plan

HEADLINES = {"regression": ["nll", "rmse"], "classification": ["nll", "accuracy"]}
ONE_LINE = 1000  # a label width at which nothing wraps


def inducing(view: View, plan: Plan) -> sns.FacetGrid:
    """Curves against the inducing count or, where curves would not do, a row for each model."""
    scores = _by_count(view)
    if scores["inducing"].nunique() == 1 or _is_crowded(scores):
        return _model_rows(view)
    grid = metric_panels(
        view,
        scores,
        HEADLINES[view.task],
        x="inducing",
        y="shown",
        col="panel",
        dodge=0.25 if scores["series"].nunique() > 1 else False,
        height=3.3,
        aspect=1.25,
        sharey=False,
    )
    for title, axes in grid.axes_dict.items():
        axes.set(title="", xlabel="Inducing points", ylabel=title)
    return grid


def quantiles(view: View, plan: Plan) -> sns.FacetGrid:
    runs = _runs_in_panels(view)
    grid = sns.FacetGrid(runs, col="panel", height=3.4, aspect=0.95, col_wrap=_columns(runs))
    legend: dict[str, Artist] = {}
    for panel, axes in grid.axes_dict.items():
        curves = runs[runs["panel"] == panel].groupby(["series", "method"], sort=False)
        draw_quantile_calibration(
            axes,
            {
                series: (*_pooled_quantiles(_files(plan, rows)), colour(method))
                for (series, method), rows in curves
            },
        )
        axes.set_title(panel)
        legend |= {
            label: line for line, label in zip(*axes.get_legend_handles_labels(), strict=True)
        }
    return grid if _is_crowded(runs) else grid.add_legend(legend)


def reliability(view: View, plan: Plan) -> sns.FacetGrid:
    runs = _runs_in_panels(view)
    bins = [
        pooled_bins(stored_logits(_files(plan, rows))).assign(panel=panel, series=series)
        for (panel, series), rows in runs.groupby(["panel", "series"], sort=False)
    ]
    legend = False if _is_crowded(runs) else "auto"
    return reliability_panels(
        bins, runs, col="panel", col_wrap=_columns(runs), height=3.4, aspect=0.95, legend=legend
    )


def _model_rows(view: View) -> sns.FacetGrid:
    scores = _by_count(view, width=ONE_LINE)
    height = 1.1 + 0.22 * scores["series"].nunique()
    for_labels = 0.07 * scores["series"].str.len().max()  # inches
    grid = metric_panels(
        view,
        scores,
        HEADLINES[view.task],
        x="shown",
        y="series",
        row="inducing",
        col="panel",
        linestyle="none",
        height=height,
        aspect=(3.2 + for_labels / 2) / height,
        sharex=False,
        legend=False,
    )
    for (count, title), axes in grid.axes_dict.items():
        axes.set(title=_title(count), xlabel=title, ylabel="")
    return grid


def _by_count(view: View, **labels: int) -> pd.DataFrame:
    scores = finished(view, **labels).sort_values("inducing", kind="stable")
    return scores.assign(inducing=scores["inducing"].astype("string").fillna("none"))


def _is_crowded(scores: pd.DataFrame) -> bool:
    return scores["series"].nunique() > len(MARKERS)


def _runs_in_panels(view: View) -> pd.DataFrame:
    """A panel each for the fewest and the most inducing points, and for each model if crowded."""
    runs = _by_count(view).drop_duplicates(["run_id", "series"])
    counts = runs.groupby("series")["inducing"]
    is_end = (runs["inducing"] == counts.transform("first")) | (
        runs["inducing"] == counts.transform("last")
    )
    panel = runs["inducing"].map(_title).astype(str)
    return runs.assign(panel=runs["method"] + ", " + panel if _is_crowded(runs) else panel)[is_end]


def _columns(runs: pd.DataFrame) -> int:
    return min(3, runs["panel"].nunique())


def _title(count: str) -> str:
    return "No inducing points" if count == "none" else f"{count} inducing points"


def _files(plan: Plan, runs: pd.DataFrame) -> list[Path]:
    return [plan.layout.run(run.run_id) / f"{run.method}.parquet" for run in runs.itertuples()]


def _pooled_quantiles(files: list[Path]) -> tuple[NDArray, NDArray]:
    """Levels, and the share of targets below each. Mixtures are large, so one is read at a time."""
    shares, rows = [], []
    for file in files:
        stored = cast(Mixtures, read_predictions(file))
        levels, observed = quantile_calibration(stored.distribution, stored.targets)
        shares.append(observed)
        rows.append(len(stored.targets))
    return levels, np.average(shares, axis=0, weights=rows)
