"""Each data set's figures, as PNG and PDF."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from calibrant.data.predictions import Logits
from calibrant.metrics import Categorical
from calibrant.metrics.reliability import reliability
from calibrant.report.cells import View, views
from calibrant.report.headings import heading
from calibrant.report.style import GREY, images, series_style, theme, with_labels
from calibrant.store.files import write_atomically
from calibrant.store.predictions import read_predictions
from calibrant.studies.plan import Plan

FEWEST_ROWS_IN_A_BIN = 10


@dataclass(frozen=True)
class Figure:
    name: str
    draw: Callable[[View, Plan], sns.FacetGrid]
    caption: str

    def path(self, view: View, plan: Plan, suffix: str) -> Path:
        return plan.layout.figures / f"{view.dataset}-{self.name}.{suffix}"


def calibration(view: View, plan: Plan) -> sns.FacetGrid:
    scores = _finished(view)
    height = 1.1 + 0.19 * scores["series"].nunique()
    grid = _panels(
        view,
        scores,
        ["ece", "nll"],
        x="shown",
        y="series",
        row="panel",
        col="network",
        linestyle="none",
        height=height,
        aspect=(2.9 if scores["network"].nunique() > 1 else 6) / height,
        sharex=False,
        legend=False,
    )
    for (title, network), axes in grid.axes_dict.items():
        # On a log scale, one method that fails badly does not squash the others together.
        axes.set(title=network, xlabel=title, ylabel="")
        low, high = axes.dataLim.intervalx
        if 0 < 4 * low < high:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 60 * low else (1,)))
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            axes.xaxis.set_minor_locator(NullLocator())
    return grid


def inducing(view: View, plan: Plan) -> sns.FacetGrid:
    scores = _finished(view).sort_values("inducing", kind="stable")
    scores["inducing"] = scores["inducing"].astype("string").fillna("none")
    grid = _panels(
        view,
        scores,
        ["nll", "rmse"],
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


def reliability_diagrams(view: View, plan: Plan) -> sns.FacetGrid:
    scores = _finished(view).drop_duplicates(["run_id", "series"])
    families = {entry.name: entry.family for entry in plan.catalogue.entries("calibrator")}
    curves = scores.groupby(["network", "series", "method"], sort=False)["run_id"]
    bins = pd.concat(
        _bins(plan, run_ids).assign(
            network=network, series=series, family=families[method] or "other"
        )
        for (network, series, method), run_ids in curves
    ).reset_index(drop=True)
    grid = sns.relplot(
        bins,
        x="Confidence",
        y="Accuracy",
        style="series",
        dashes=False,
        kind="line",
        row="network",
        col="family",
        facet_kws={"margin_titles": True},
        errorbar=None,
        height=2.2 if bins["network"].nunique() > 1 else 3.4,
        aspect=0.95 if bins["network"].nunique() > 1 else 0.7,
        linewidth=1.2,
        markersize=4,
        clip_on=False,
        **series_style(scores),
    )
    for axes in grid.axes.flat:
        axes.axline((0, 0), slope=1, color=GREY, linestyle=":", linewidth=1, zorder=1)
        axes.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    return grid.set_titles(row_template="{row_name}", col_template="{col_name}")


FIGURES = {
    "classification": (
        Figure(
            "calibration",
            calibration,
            "Test ECE and NLL of each network under each calibrator, with the standard error where "
            "there are several seeds. Lower is better.",
        ),
        Figure(
            "reliability",
            reliability_diagrams,
            "Reliability on the test rows, by family and pooled over any seeds. "
            f"Below the diagonal is overconfident. Of the 15 bins, those with under "
            f"{FEWEST_ROWS_IN_A_BIN} rows are not drawn.",
        ),
    ),
    "regression": (
        Figure(
            "inducing",
            inducing,
            "Test NLL and RMSE against the number of inducing points: mean and standard error "
            "over splits. Lower is better.",
        ),
    ),
}


def figures_of(view: View) -> tuple[Figure, ...]:
    return FIGURES[view.task] if (view.scores["status"] == "done").any() else ()


def write_figures(plan: Plan) -> list[Path]:
    matplotlib.use("agg")
    plan.layout.figures.mkdir(parents=True, exist_ok=True)
    paths = []
    for view in views(plan):
        for figure in figures_of(view):
            with theme():
                grid = figure.draw(view, plan)
                if grid.legend:
                    grid.legend.set_title(None)
                grid.tight_layout(w_pad=2)
                for suffix, image in images(grid.figure, crop=True).items():
                    paths.append(figure.path(view, plan, suffix))
                    write_atomically(paths[-1], image)
            plt.close(grid.figure)
    return paths


def _finished(view: View) -> pd.DataFrame:
    return with_labels(view.scores[view.scores["status"] == "done"], view.task)


def _panels(view: View, scores: pd.DataFrame, metrics: list[str], **layout: Any) -> sns.FacetGrid:
    """A panel for each metric, of the means and standard errors of the column `shown`."""
    entries = {name: view.metrics[name] for name in metrics}
    scores = scores[scores["metric"].isin(metrics)]
    scores = scores.assign(
        panel=scores["metric"].map({name: heading(entry) for name, entry in entries.items()}),
        shown=scores["value"].replace(np.inf, np.nan)
        * scores["metric"].map({name: 100 if e.percent else 1 for name, e in entries.items()}),
    )
    return sns.catplot(
        scores,
        kind="point",
        errorbar="se",
        markersize=5,
        linewidth=1.4,
        **series_style(scores),
        **layout,
    )


def _bins(plan: Plan, run_ids: pd.Series) -> pd.DataFrame:
    files = [plan.layout.run(run_id) / "logits.parquet" for run_id in run_ids]
    tests = [cast(Logits, read_predictions(file)).of("test") for file in files]
    pooled = Categorical.from_logits(np.concatenate([test.logits for test in tests]))
    binned = reliability(pooled, np.concatenate([test.labels for test in tests]))
    bins = pd.DataFrame({"Confidence": binned.confidence, "Accuracy": binned.accuracy})
    return bins[binned.rows >= min(FEWEST_ROWS_IN_A_BIN, binned.rows.max())]
