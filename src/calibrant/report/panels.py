"""What the figures of studies and of `calibrant gp` have in common."""

from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any, cast

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from calibrant.data.predictions import Logits
from calibrant.metrics import Categorical
from calibrant.metrics.arguments import as_weights
from calibrant.metrics.reliability import reliability
from calibrant.report.headings import heading
from calibrant.report.style import (
    GREY,
    LABEL_WIDTH,
    colour,
    images,
    series_style,
    stamp_as_rehearsal,
    with_labels,
)
from calibrant.report.views import View
from calibrant.store.predictions import read_predictions

Drawing = tuple[sns.FacetGrid, str]  # a figure, and its caption

FAR = 5  # times the range of the means below a gap
FEWEST_ROWS_IN_A_BIN = 10
READING_BINS = (
    "Below the diagonal is overconfident. Of the 15 bins, those with under "
    f"{FEWEST_ROWS_IN_A_BIN} rows are not drawn."
)


def finished(view: View, width: int = LABEL_WIDTH) -> pd.DataFrame:
    return with_labels(view.scores[view.scores["status"] == "done"], view.kind, width)


def grid_images(
    grid: sns.FacetGrid, caption: str = "", rehearsal: bool = False
) -> dict[str, bytes]:
    """As "png" and "pdf". Call it within the theme. It closes the figure."""
    if grid.legend:
        grid.legend.set_title(None)
    grid.tight_layout(w_pad=2)
    if rehearsal:
        stamp_as_rehearsal(grid.figure)
    found = images(grid.figure, crop=True, caption=caption)
    plt.close(grid.figure)
    return found


def metric_panels(
    view: View, scores: pd.DataFrame, metrics: list[str], **layout: Any
) -> sns.FacetGrid:
    """A panel for each metric, of the means and standard errors of the column `shown`."""
    entries = {name: view.metrics[name] for name in metrics}
    scores = scores[scores["metric"].isin(metrics)]
    scores = scores.assign(
        panel=scores["metric"].map({name: heading(entry) for name, entry in entries.items()}),
        shown=scores["value"]
        * scores["metric"].map({name: 100 if e.percent else 1 for name, e in entries.items()}),
    )
    point = {layout.get(role, "series") for role in ("x", "y", "row", "col", "hue")} - {"shown"}
    return sns.catplot(
        _without_infinite_means(scores, list(point)),
        kind="point",
        errorbar="se",
        markersize=5,
        linewidth=1.4,
        **series_style(scores),
        **layout,
    )


def dot_panels(
    view: View, scores: pd.DataFrame, metrics: list[str], size: tuple[float, float], **layout: Any
) -> sns.FacetGrid:
    """`metric_panels` with a row of dots for each `y`. `size` is a panel's width and height."""
    width, height = size
    of_a_metric = "row" if layout.get("row") == "panel" else "col"  # whose panels share a scale
    layout |= {"x": "shown", "linestyle": "none", "sharex": of_a_metric, "legend": False}
    return metric_panels(view, scores, metrics, height=height, aspect=width / height, **layout)


def _without_infinite_means(scores: pd.DataFrame, point: list[str]) -> pd.DataFrame:
    """Seaborn would draw the mean of a point's finite scores, as if they were all."""
    is_finite = scores.assign(finite=np.isfinite(scores["shown"])).groupby(point)["finite"]
    is_drawn = is_finite.transform("all")
    has_gaps = scores["panel"].isin(scores["panel"][~is_drawn])
    panel = scores["panel"].mask(has_gaps, scores["panel"] + ", where finite")
    return scores.assign(shown=scores["shown"].where(is_drawn), panel=panel)


def is_off_scale(means: pd.Series) -> pd.Series:
    """Which means are infinite, or among a few so far up that the rest could not be told apart."""
    finite = np.sort(means[np.isfinite(means)])
    for below, above in pairwise(finite[len(finite) // 2 :]):
        if above - below > max(FAR * (below - finite[0]), abs(below)):
            return means >= above
    return np.isinf(means)


def write_off_scale(axes: Axes, row: int, mean: float, method: str) -> None:
    text = f"{mean:.3g} →".replace("inf", "∞")
    write_in_row(axes, 0.98, row, text, color=colour(method), ha="right")


def write_in_row(axes: Axes, x: float, row: int, text: str, **look: Any) -> None:
    """`x` is a share of the panel's width."""
    look |= {"transform": axes.get_yaxis_transform(), "size": "small", "va": "center"}
    axes.text(x, row, text, bbox={"color": "white", "pad": 1}, in_layout=False, **look)


def stored_logits(files: Iterable[Path]) -> list[Logits]:
    return [cast(Logits, read_predictions(file)) for file in files]


def pooled_bins(predictions: Iterable[Logits]) -> pd.DataFrame:
    """The confidence and accuracy of each bin, over the test rows of all these predictions."""
    tests = [logits.of("test") for logits in predictions]
    pooled = Categorical.from_logits(np.concatenate([test.logits for test in tests]))
    labels = np.concatenate([test.labels for test in tests])
    weights = np.concatenate([as_weights(test.weights, len(test.labels)) for test in tests])
    binned = reliability(pooled, labels, sample_weight=weights)
    bins = pd.DataFrame({"Confidence": binned.confidence, "Accuracy": binned.accuracy})
    return bins[binned.rows >= min(FEWEST_ROWS_IN_A_BIN, binned.rows.max())]


def reliability_panels(
    bins: Iterable[pd.DataFrame], scores: pd.DataFrame, **layout: Any
) -> sns.FacetGrid:
    grid = sns.relplot(
        pd.concat(bins).reset_index(drop=True),
        x="Confidence",
        y="Accuracy",
        style="series",
        dashes=False,
        kind="line",
        errorbar=None,
        linewidth=1.2,
        markersize=4,
        clip_on=False,
        **series_style(scores),
        **layout,
    )
    for axes in grid.axes.flat:
        draw_diagonal(axes, ticks=[0, 0.5, 1])
    return grid.set_titles(row_template="{row_name}", col_template="{col_name}")


def draw_diagonal(axes: Axes, ticks: list[float]) -> None:
    """The unit square, and the line that a calibrated model follows."""
    axes.axline((0, 0), slope=1, color=GREY, linestyle=":", linewidth=1, zorder=1)
    axes.set(xlim=(0, 1), ylim=(0, 1), xticks=ticks, yticks=ticks)
