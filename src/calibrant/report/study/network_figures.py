"""The figures of networks and their calibrators."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from calibrant.report.headings import heading
from calibrant.report.panels import (
    READING_BINS,
    Drawing,
    dot_panels,
    finished,
    is_off_scale,
    pooled_bins,
    reliability_panels,
    stored_logits,
    write_off_scale,
)
from calibrant.report.style import colour
from calibrant.report.views import View
from calibrant.store.outputs import read_output
from calibrant.studies.plan import Plan

OF_TRAINING = ("uncalibrated", "ensemble", "mc_dropout")  # the methods that are not calibrators
MOST_NETWORKS = 6  # beyond these, they share their panels
LINES_IN_SIGHT = 25  # a taller figure has its scales at the top too
ONE_LINE = 200  # characters


def training(view: View, plan: Plan) -> Drawing | None:
    scores = finished(view, ONE_LINE).query("method in @OF_TRAINING")
    averaged = (": " + scores["series"]).where(scores["method"] != "uncalibrated", "")
    scores = scores.assign(line=scores["network"] + averaged, series=scores["method"])
    if (lines := scores["line"].nunique()) < 2:
        return None
    size = 2.4 + 0.025 * scores["line"].str.len().max(), 1.1 + 0.21 * lines
    grid = dot_panels(view, scores, ["accuracy", "ece", "nll"], size, y="line", col="panel")
    for title, axes in grid.axes_dict.items():
        axes.set(title=title if lines > LINES_IN_SIGHT else "", xlabel=title, ylabel="")
        axes.tick_params(labeltop=lines > LINES_IN_SIGHT)
        axes.grid(axis="y")
        widen_small_values(axes)
    return grid, (
        "Test scores of each way of training, before any calibrator, with the standard error "
        "where there are several seeds."
    )


def curves(view: View, plan: Plan) -> Drawing | None:
    networks = view.scores.query("method == 'uncalibrated'").drop_duplicates("run_id")
    lines = [
        pd.DataFrame(read_output(path)).assign(backbone=row.backbone, Loss=row.loss, run=row.run_id)
        for row in networks.itertuples()
        if (path := plan.layout.run(row.run_id) / "curves.parquet").exists()
    ]
    if not lines:
        return None
    names = {"loss": "training objective", "val_loss": "held-out NLL"}
    table = pd.concat(lines).rename(columns=names | {"epoch": "Epoch"})
    shown = [name for name in names.values() if name in table]
    table = table.melt(["backbone", "Loss", "run", "Epoch"], shown, "Curve", "Value")
    table = table[np.isfinite(table["Value"]) & (table["Value"] > 0)]
    if table.empty:
        return None
    grid = sns.relplot(
        table,
        x="Epoch",
        y="Value",
        hue="Loss",
        palette={loss: colour(loss) for loss in table["Loss"].unique()},
        style="Curve",
        units="run",
        estimator=None,
        col="backbone",
        col_wrap=min(5, table["backbone"].nunique()),
        kind="line",
        linewidth=1,
        marker="." if table["Epoch"].max() < 4 else "",
        height=2.9,
        aspect=1.25,
        facet_kws={"sharex": False},
    )
    for axes in grid.axes.flat:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        widen_small_values(axes, "y")
    return grid.set_ylabels("").set_titles("{col_name}"), (
        "Training curves, a line for each run. The objective is the mean over an epoch's "
        "steps, with any penalty, so it is not comparable between losses."
    )


def calibration(view: View, plan: Plan) -> Drawing | None:
    scores = _calibrated(view)
    scores["series"] = scores["series"].str.replace("\n", " ")
    if len(order := list(scores["series"].unique())) < 2:
        return None
    nll = scores[(scores["metric"] == "nll") & np.isfinite(scores["value"])]
    means = nll.groupby(["network", "series", "method"])["value"].transform("mean")
    is_far = means.groupby(nll["network"]).transform(is_off_scale).astype(bool)
    far = nll.assign(mean=means)[is_far]
    height, networks = 1.3 + 0.19 * len(order), scores["network"].nunique()
    width = (2.7 if networks > 1 else 4.8) + 0.08 * max(map(len, order)) / networks
    layout = {"y": "series", "order": order, "row": "panel", "col": "network"}
    grid = dot_panels(view, scores.drop(far.index), ["ece", "nll"], (width, height), **layout)
    for (title, network), axes in grid.axes_dict.items():
        axes.set(title=network, xlabel=title, ylabel="")
        widen_small_values(axes)
        if title.startswith(heading(view.metrics["nll"])):
            for each in far[far["network"] == network].drop_duplicates("series").itertuples():
                write_off_scale(axes, order.index(each.series), each.mean, each.method)
    return grid, (
        "Test ECE and NLL of each network under each calibrator, with the standard error where "
        "there are several runs. Lower is better. An NLL that is off the scale is written out."
    )


def reliability(view: View, plan: Plan) -> Drawing | None:
    scores = _calibrated(view).drop_duplicates(["run_id", "series"])
    # A row's name runs up its side, so a line of it must be no longer than the panel is high.
    scores["network"] = scores["network"].str.wrap(16, break_long_words=False)
    families = {entry.name: entry.family for entry in plan.catalogue.entries("calibrator")}
    lines = scores.groupby(["network", "series", "method"], sort=False)["run_id"]
    bins = [
        pooled_bins(
            stored_logits(plan.layout.run(run) / "logits.parquet" for run in run_ids)
        ).assign(network=network, series=series, family=families[method] or "other")
        for (network, series, method), run_ids in lines
    ]
    if not bins:
        return None
    height, aspect = (2.2, 0.95) if scores["network"].nunique() > 1 else (3.4, 0.7)
    layout = {"row": "network", "col": "family", "facet_kws": {"margin_titles": True}}
    return reliability_panels(bins, scores, height=height, aspect=aspect, **layout), (
        f"Reliability on the test rows, by family and pooled over any seeds. {READING_BINS}"
    )


def _calibrated(view: View) -> pd.DataFrame:
    """The scores of the networks that have calibrators, or of all if none has."""
    scores = finished(view).query("method not in @OF_TRAINING[1:]")
    with_calibrators = scores.query("method != 'uncalibrated'")["network"].unique()
    if len(with_calibrators):
        scores = scores[scores["network"].isin(with_calibrators)]
    if (count := scores["network"].nunique()) <= MOST_NETWORKS:
        return scores
    # Published settings differ from network to network, and would give each a line of its own.
    series = scores["method"] + ", " + scores["recipe"]
    series = series if scores["recipe"].nunique() > 1 else scores["method"]
    return scores.assign(network=f"mean of {count} networks", series=series)


def widen_small_values(axes: Axes, along: str = "x") -> None:
    """On a log scale, one method that fails badly does not squash the others together."""
    axis, (low, high) = getattr(axes, f"{along}axis"), getattr(axes.dataLim, f"interval{along}")
    if 0 < 4 * low < high:
        axes.set(**{f"{along}scale": "log"})
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 60 * low else (1,)))
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axis.set_minor_locator(NullLocator())
