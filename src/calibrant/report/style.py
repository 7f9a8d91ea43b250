"""How figures look: one colour-blind-safe colour for each method, wherever it appears."""

import io
import textwrap
import zlib
from collections.abc import Mapping
from contextlib import AbstractContextManager
from itertools import cycle
from typing import Any

import matplotlib
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font

from calibrant.runtime.text import printable, spelt_out

GREY = "#6b6b6b"
# From the palettes of Okabe and Ito, and of Tol. Methods that seldom meet may share one.
COLOURS = {
    "uncalibrated": GREY,
    "ts": "#0072b2",
    "ets": "#56b4e9",
    "vs": "#009e73",
    "ms": "#e69f00",
    "svs": "#cc79a7",
    "sms": "#332288",
    "dirichlet": "#aa3377",
    "platt": "#4477aa",
    "beta": "#ee6677",
    "quadratic": "#228833",
    "spline": "#ccbb44",
    "histogram": "#999933",
    "isotonic": "#44aa99",
    "bbq": "#882255",
    "venn_abers": "#ee7733",
    "ne": "#117733",
    "bayes_linear": "#aa4499",
    "mfvi": "#ddaa33",
    "mfvilr": "#d55e00",
    "gvi": "#997700",
    "hmc": "#994455",
    "gpcal": "#000000",
    "ensemble": "#661100",
    "mc_dropout": "#6699cc",
    "variance": "#0072b2",
    "conformal": "#d55e00",
    "baseline": GREY,
    "mixup": "#e69f00",
    "arc": "#56b4e9",
    "arc_mixup": "#aa3377",
    "arc_validation": "#332288",
    "mmce": "#44aa99",
    "mmce_mixup": "#117733",
    "brier": "#cc79a7",
    "brier_mixup": "#882255",
    "ce_mixup": "#999933",
    "adversarial": "#d55e00",
    "svgp": GREY,
    "dgp2": "#cc79a7",
    "dgp3": "#882255",
    "dgp4": "#332288",
    "vwgp": "#e69f00",
    "tgp": "#0072b2",
    "petgp": "#009e73",
    "batgp": "#d55e00",
    "constant": "#bbbbbb",
    "boosting": "#999933",
    "mdn": "#56b4e9",
    "auto": "#000000",
}
SPARE_COLOURS = ("#cc79a7", "#e69f00", "#56b4e9", "#000000")
# Methods that often meet have their own. Any other's follows from its name.
OWN_MARKERS = {
    "uncalibrated": "X", "ts": "o", "ets": "v", "vs": "^", "svs": "<", "sms": ">", "ne": "p",
    "mfvi": "s", "mfvilr": "D", "gpcal": "*", "ensemble": "P", "mc_dropout": "h",
    "baseline": "X", "mixup": "s", "arc": "^", "arc_mixup": "D", "mmce": "v", "mmce_mixup": "<",
    "svgp": "o", "dgp2": "v", "dgp3": "<", "dgp4": ">", "tgp": "s", "petgp": "P", "batgp": "D",
    "vwgp": "p", "auto": "*", "constant": "X",
}  # fmt: skip
MARKERS = "dhHp^vP8"
LABEL_WIDTH = 32  # characters


def theme() -> AbstractContextManager[None]:
    settings = sns.axes_style("whitegrid") | sns.plotting_context("notebook", font_scale=0.9)
    # A "$" in a user's text is not the start of a formula.
    own = {"grid.color": "#e6e6e6", "text.parse_math": False, "pdf.fonttype": 42}
    return matplotlib.rc_context(settings | own)


def images(figure: Figure, crop: bool = False, caption: str = "") -> dict[str, bytes]:
    """The figure as "png", which holds the caption, and as "pdf". Call it within the `theme`."""
    found, box = {}, figure.get_tightbbox().padded(0.1) if crop else None
    by_suffix: dict[str, Any] = {"png": {"Description": caption}, "pdf": {"CreationDate": None}}
    for suffix, metadata in by_suffix.items():
        image = io.BytesIO()
        figure.savefig(image, format=suffix, dpi=160, metadata=metadata, bbox_inches=box)
        figure.set_layout_engine("none")  # laying it out is most of the work, and is done
        found[suffix] = image.getvalue()
    return found


def stamp_as_rehearsal(figure: Figure) -> None:
    size = 3.5 * figure.get_figwidth()
    look: dict[str, Any] = {"color": "#b00020", "alpha": 0.18, "weight": "bold", "size": size}
    figure.text(
        0.5, 0.5, "REHEARSAL", ha="center", va="center", rotation=12, in_layout=False, **look
    )


def colour(method: str) -> str:
    return COLOURS.get(method) or SPARE_COLOURS[zlib.crc32(method.encode()) % len(SPARE_COLOURS)]


def marker(method: str) -> str:
    return OWN_MARKERS.get(method) or MARKERS[zlib.crc32(method.encode()) % len(MARKERS)]


def markers(methods: Mapping[str, str]) -> dict[str, str]:
    """From each series' method to its marker. A method's further series take spare ones."""
    found: dict[str, str] = {}
    spare = cycle(MARKERS)
    for series, method in methods.items():
        is_first = all(methods[earlier] != method for earlier in found)
        found[series] = (
            marker(method) if is_first else next(m for m in spare if m != marker(method))
        )
    return found


def legible(label: str) -> str:
    """With the characters that the font lacks spelt out, since their boxes would all look alike."""
    if label.isascii():
        return label
    font = get_font(findfont(FontProperties()))
    return "".join(c if font.get_char_index(ord(c)) else spelt_out(c) for c in printable(label))


def with_labels(scores: pd.DataFrame, kind: str, width: int) -> pd.DataFrame:
    """Adds `network` and `series`, which name all that tells one from another."""

    def joined(*columns: pd.Series) -> list[str]:
        names = zip(*(column.fillna("") for column in columns), strict=True)
        return [textwrap.fill(legible(", ".join(filter(None, parts))), width) for parts in names]

    has_two_recipes = scores.groupby("method")["recipe"].transform("nunique") > 1
    series = [scores["method"], scores["recipe"].where(has_two_recipes), scores["variant"]]
    if kind == "gps":
        series.append(scores["setup"])
    network = joined(scores["backbone"], scores["loss"], scores["setup"])
    return scores.assign(
        network=[name or "given logits" for name in network], series=joined(*series)
    )


def series_style(scores: pd.DataFrame) -> dict[str, Any]:
    """Seaborn's arguments for one colour and marker per series."""
    methods = dict(zip(scores["series"], scores["method"], strict=True))
    return {
        "hue": "series",
        "hue_order": list(methods),
        "palette": {series: colour(method) for series, method in methods.items()},
        "markers": list(markers(methods).values()),
    }
