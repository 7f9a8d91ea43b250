"""What the figures of studies and of `calibrant gp` have in common."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

from calibrant.data.predictions import Logits
from calibrant.metrics import Categorical
from calibrant.metrics.reliability import reliability
from calibrant.report.headings import heading
from calibrant.report.style import (
    GREY,
    LABEL_WIDTH,
    images,
    series_style,
    stamp_as_rehearsal,
    with_labels,
)
from calibrant.report.views import View
from calibrant.store.predictions import read_predictions

FEWEST_ROWS_IN_A_BIN = 10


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


def stored_logits(files: Iterable[Path]) -> list[Logits]:
    return [cast(Logits, read_predictions(file)) for file in files]


def pooled_bins(predictions: Iterable[Logits]) -> pd.DataFrame:
    """The confidence and accuracy of each bin, over the test rows of all these predictions."""
    tests = [logits.of("test") for logits in predictions]
    pooled = Categorical.from_logits(np.concatenate([test.logits for test in tests]))
    binned = reliability(pooled, np.concatenate([test.labels for test in tests]))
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
        axes.axline((0, 0), slope=1, color=GREY, linestyle=":", linewidth=1, zorder=1)
        axes.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    return grid.set_titles(row_template="{row_name}", col_template="{col_name}")
