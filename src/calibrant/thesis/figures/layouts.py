"""Grids of panels, for scores that have a `series`."""

import math
from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from calibrant.thesis.figures.marks import dots, key_to_lines, lines
from calibrant.thesis.illustrations.palette import canvas

WIDEST = 11  # inches, as are the next two
ROW, TRIM = 0.24, 0.85  # the height of a series, and of a panel's title and axis
DOT_COLUMNS, LINE_COLUMNS = 5, 4


def by_dataset(scores: pd.DataFrame, labels: Mapping[str, str]) -> Figure:
    """A block for each metric of `labels`, in which each data set has a panel of dots."""
    datasets, order = list(scores["dataset"].unique()), list(scores["series"].unique())
    rows = math.ceil(len(datasets) / DOT_COLUMNS)
    columns = math.ceil(len(datasets) / rows)
    height = len(labels) * rows * (TRIM + ROW * len(order))
    figure = canvas(min(WIDEST, 2 + 3.5 * columns), height)
    blocks = figure.subplots(len(labels) * rows, columns, squeeze=False).reshape(len(labels), -1)
    for panels, (metric, label) in zip(blocks, labels.items(), strict=True):
        for axes, dataset in zip(panels, datasets, strict=False):
            dots(axes, scores[(scores["metric"] == metric) & (scores["dataset"] == dataset)], order)
            axes.set(title=dataset, xlabel=label)
            if metric == "accuracy":
                axes.set_xlim(right=min(axes.get_xlim()[1], 100))
            axes.tick_params(labelleft=axes.get_subplotspec().is_first_col())
        for axes in panels[len(datasets) :]:
            axes.remove()
    return figure


def side_by_side(
    scores: pd.DataFrame, column: str, labels: Mapping[str, str]
) -> tuple[Figure, dict[tuple[str, str], Axes]]:
    """A row of panels on one scale for each data set, with a panel for each value of `column`.

    `labels` has the axis of each data set. The panels come back by data set and value.
    """
    orders = scores.groupby("dataset", sort=False)["series"].unique().map(list)
    values, heights = scores[column].unique(), orders.map(len)
    figure = canvas(min(WIDEST, 3 + 3.7 * len(values)), (TRIM + ROW * heights).sum())
    grid = figure.subplots(
        len(orders), len(values), sharex="row", sharey="row", squeeze=False, height_ratios=heights
    )
    panels = {}
    for row, (dataset, order) in zip(grid, orders.items(), strict=True):
        for axes, value in zip(row, values, strict=True):
            dots(axes, scores[(scores["dataset"] == dataset) & (scores[column] == value)], order)
            axes.set(title=f"{dataset}, {value}", xlabel=labels[dataset])
            panels[dataset, value] = axes
    return figure, panels


def by_inducing(scores: pd.DataFrame, ranks: pd.DataFrame, label: str) -> Figure:
    """A panel of lines for each data set. The ranks take what is left of the last row."""
    order, counts = list(scores["series"].unique()), sorted(scores["inducing"].unique())
    datasets = scores.groupby("dataset", sort=False)
    columns = min(LINE_COLUMNS, len(datasets) + 1)
    rows, first_free = divmod(len(datasets), columns)
    figure = canvas(min(WIDEST, 4 * columns), 0.4 + 2.7 * (rows + 1))
    grid = figure.add_gridspec(rows + 1, columns)
    for place, (dataset, own) in enumerate(datasets):
        axes = figure.add_subplot(grid[place], title=dataset)
        axes.set_ylabel("" if place % columns else label)
        lines(axes, own, order, counts)
    last = figure.add_subplot(grid[-1, first_free:], title="All data sets", ylabel="Mean rank")
    lines(last, ranks, order, counts, pin_far=False)
    last.set_facecolor("#f7f7f7")
    figure.supxlabel("Inducing points M", size="medium")
    key = key_to_lines(scores)
    across = min(len(key), 2 * columns)
    figure.legend(handles=key, loc="outside upper center", ncols=across, frameon=False)
    return figure
