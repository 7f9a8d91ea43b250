"""The figures of a study's Gaussian processes."""

from collections.abc import Iterator
from pathlib import Path
from typing import cast

import pandas as pd
import seaborn as sns

from calibrant.data.predictions import Mixtures
from calibrant.metrics import quantile_calibration
from calibrant.report.gp_panels import (
    Shares,
    by_count,
    class_panels,
    count_title,
    quantile_panels,
    score_panels,
)
from calibrant.report.panels import READING_BINS, Drawing, dot_panels, stored_logits
from calibrant.report.style import MARKERS
from calibrant.report.views import View
from calibrant.store.predictions import read_predictions
from calibrant.studies.plan import Plan

HEADLINES = {"regression": ["nll", "rmse"], "classification": ["nll", "accuracy"]}
ONE_LINE = 1000  # a label width at which nothing wraps


def inducing(view: View, plan: Plan) -> Drawing:
    """Curves against the inducing count or, where curves would not do, a row for each model."""
    scores = by_count(view)
    second, lower = ("RMSE", "Lower") if view.task == "regression" else ("accuracy", "Lower NLL")
    caption = (
        f"Test NLL and {second} by the number of inducing points: mean and standard error over "
        f"the splits that every model has run. {lower} is better."
    )
    if scores["inducing"].nunique() == 1 or _is_crowded(scores):
        return _model_rows(view), caption
    return score_panels(view, HEADLINES[view.task], aspect=1.25), caption


def quantiles(view: View, plan: Plan) -> Drawing:
    runs = _runs_in_panels(view)
    grid = quantile_panels(runs, lambda rows: _shares(_files(plan, rows)), not _is_crowded(runs))
    return grid, (
        "Quantile calibration of each model with its fewest and most inducing points, pooled "
        "over the splits. A curve flatter than the diagonal has intervals that are too narrow."
    )


def reliability(view: View, plan: Plan) -> Drawing:
    runs = _runs_in_panels(view)
    grid = class_panels(runs, lambda rows: stored_logits(_files(plan, rows)), not _is_crowded(runs))
    return grid, (
        "Reliability of each model with its fewest and most inducing points, pooled over the "
        f"splits. {READING_BINS}"
    )


def _model_rows(view: View) -> sns.FacetGrid:
    scores = by_count(view, width=ONE_LINE)
    for_labels = 0.07 * scores["series"].str.len().max()  # inches
    size = 3.2 + for_labels / 2, 1.1 + 0.22 * scores["series"].nunique()
    grid = dot_panels(
        view, scores, HEADLINES[view.task], size, y="series", row="inducing", col="panel"
    )
    for (count, title), axes in grid.axes_dict.items():
        axes.set(title=count_title(count), xlabel=title, ylabel="")
    return grid


def _is_crowded(scores: pd.DataFrame) -> bool:
    return scores["series"].nunique() > len(MARKERS)


def _runs_in_panels(view: View) -> pd.DataFrame:
    """A panel each for the fewest and the most inducing points, and for each model if crowded."""
    runs = by_count(view).drop_duplicates(["run_id", "series"])
    counts = runs.groupby("series")["inducing"]
    fewest, most = counts.transform("first"), counts.transform("last")
    is_end = (runs["inducing"] == fewest) | (runs["inducing"] == most)
    panel = runs["inducing"].map(count_title).astype(str)
    return runs.assign(panel=runs["method"] + ", " + panel if _is_crowded(runs) else panel)[is_end]


def _files(plan: Plan, runs: pd.DataFrame) -> list[Path]:
    return [plan.layout.run(run.run_id) / f"{run.method}.parquet" for run in runs.itertuples()]


def _shares(files: list[Path]) -> Iterator[Shares]:
    """Mixtures are large, so one is read at a time."""
    for file in files:
        stored = cast(Mixtures, read_predictions(file))
        yield *quantile_calibration(stored.distribution, stored.targets), len(stored.targets)
