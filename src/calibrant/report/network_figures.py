"""The figures of networks and their calibrators."""

import seaborn as sns
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from calibrant.report.cells import View
from calibrant.report.panels import (
    finished,
    metric_panels,
    pooled_bins,
    reliability_panels,
    stored_logits,
)
from calibrant.studies.plan import Plan


def calibration(view: View, plan: Plan) -> sns.FacetGrid:
    scores = finished(view)
    height = 1.1 + 0.19 * scores["series"].nunique()
    grid = metric_panels(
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


def reliability(view: View, plan: Plan) -> sns.FacetGrid:
    scores = finished(view).drop_duplicates(["run_id", "series"])
    families = {entry.name: entry.family for entry in plan.catalogue.entries("calibrator")}
    curves = scores.groupby(["network", "series", "method"], sort=False)["run_id"]
    bins = [
        pooled_bins(
            stored_logits(plan.layout.run(run) / "logits.parquet" for run in run_ids)
        ).assign(network=network, series=series, family=families[method] or "other")
        for (network, series, method), run_ids in curves
    ]
    height, aspect = (2.2, 0.95) if scores["network"].nunique() > 1 else (3.4, 0.7)
    return reliability_panels(
        bins,
        scores,
        row="network",
        col="family",
        facet_kws={"margin_titles": True},
        height=height,
        aspect=aspect,
    )
