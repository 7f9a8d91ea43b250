"""How figures look: one colour-blind-safe colour for each method, wherever it appears."""

import textwrap
import zlib
from contextlib import AbstractContextManager
from itertools import cycle
from typing import Any

import matplotlib
import pandas as pd
import seaborn as sns

GREY = "#6b6b6b"
# The palette of Okabe and Ito. Calibrators and GPs never share a figure.
COLOURS = {
    "uncalibrated": GREY,
    "ts": "#0072b2",
    "mfvilr": "#d55e00",
    "svgp": GREY,
    "tgp": "#0072b2",
    "petgp": "#009e73",
    "batgp": "#d55e00",
}
SPARE_COLOURS = ("#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = "osD^vPX*"
LABEL_WIDTH = 32  # characters


def theme() -> AbstractContextManager[None]:
    settings = sns.axes_style("whitegrid") | sns.plotting_context("notebook", font_scale=0.9)
    # A "$" in a user's text is not the start of a formula.
    own = {"grid.color": "#e6e6e6", "text.parse_math": False, "pdf.fonttype": 42}
    return matplotlib.rc_context(settings | own)


def colour(method: str) -> str:
    return COLOURS.get(method) or SPARE_COLOURS[zlib.crc32(method.encode()) % len(SPARE_COLOURS)]


def with_labels(scores: pd.DataFrame, task: str) -> pd.DataFrame:
    """Adds `network` and `series`, which name all that tells one from another."""

    def joined(*columns: pd.Series) -> list[str]:
        names = zip(*(column.fillna("") for column in columns), strict=True)
        return [textwrap.fill(", ".join(filter(None, parts)), LABEL_WIDTH) for parts in names]

    has_two_recipes = scores.groupby("method")["recipe"].transform("nunique") > 1
    series = [scores["method"], scores["recipe"].where(has_two_recipes), scores["variant"]]
    if task == "regression":
        series.append(scores["setup"])
    network = joined(scores["backbone"], scores["loss"], scores["setup"])
    return scores.assign(network=network, series=joined(*series))


def series_style(scores: pd.DataFrame) -> dict[str, Any]:
    """Seaborn's arguments for one colour and marker per series."""
    methods = dict(zip(scores["series"], scores["method"], strict=True))
    return {
        "hue": "series",
        "hue_order": list(methods),
        "palette": {series: colour(method) for series, method in methods.items()},
        "markers": [marker for _, marker in zip(methods, cycle(MARKERS))],
    }
