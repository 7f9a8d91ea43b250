"""Mean scores with their standard errors, as marks that also show what is missing."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from calibrant.report.panels import is_off_scale, write_in_row, write_off_scale
from calibrant.report.style import GREY, colour, marker

DODGE = 0.09  # between neighbouring series, where inducing counts are 1 apart


def look(method: str, is_whole: bool = True) -> dict[str, Any]:
    """A method's mark, which is hollow if some of its runs are lacking."""
    shade = colour(method)
    face = shade if is_whole else "white"
    return {"color": shade, "marker": marker(method), "mfc": face, "mew": 1}


def estimates(scores: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """The `mean` and `stderr` of the finished runs, for each series and each value of `keys`."""
    scores = scores.assign(failed=scores["status"] == "failed")
    found = scores.groupby(["series", "method", *keys], sort=False).agg(
        mean=("value", "mean"),
        stderr=("value", "sem"),
        done=("value", "count"),
        planned=("value", "size"),
        failed=("failed", "any"),
    )
    return found.assign(is_whole=found["done"] == found["planned"]).reset_index()


def dots(axes: Axes, scores: pd.DataFrame, order: list[str], pin_far: bool = True) -> None:
    """A row for each series of `order`. One with no mark says why, or gives its mean in figures."""
    found = estimates(scores)
    found["is_off"] = is_off_scale(found["mean"]) & pin_far
    for each in found.itertuples():
        row = order.index(each.series)
        if not each.done:
            why = "failed" if each.failed else "not run"
            write_in_row(axes, 0.5, row, why, color=GREY, style="italic", ha="center")
        elif each.is_off:
            write_off_scale(axes, row, each.mean, each.method)
        else:
            mark = look(each.method, each.is_whole)
            axes.errorbar(each.mean, row, xerr=each.stderr, clip_on=False, **mark)
    axes.set_yticks(range(len(order)), order)
    axes.set_ylim(len(order) - 0.4, -0.6)
    axes.margins(x=0.12)
    axes.locator_params(axis="x", nbins=3 if len(axes.figure.axes) > 6 else 6)
    axes.ticklabel_format(axis="x", style="plain", useOffset=False)
    axes.tick_params(axis="x", labelbottom=axes.has_data())


def lines(
    axes: Axes, scores: pd.DataFrame, order: list[str], counts: list[int], pin_far: bool = True
) -> None:
    """Each series of `order` against the inducing counts, with its gaps along the top."""
    found = estimates(scores, "inducing")
    is_off = is_off_scale(found["mean"]) & pin_far
    dodge = DODGE * min(1, 7 / max(len(order), 1))
    offsets = (found["series"].map(order.index) - (len(order) - 1) / 2) * dodge
    found = found.assign(
        x=found["inducing"].map(counts.index) + offsets,
        y=found["mean"].mask(is_off),
        is_off=is_off,
    )
    top: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "ls": "", "ms": 5}
    for (_, method), own in found.sort_values("x").groupby(["series", "method"]):
        x, y, stderr = (own[column].to_numpy(float) for column in ("x", "y", "stderr"))
        axes.plot(x, y, linewidth=1, markersize=4, **look(method))
        axes.vlines(x, y - stderr, y + stderr, colour(method), linewidth=1)
        if (is_partial := ~own["is_whole"].to_numpy()).any():
            axes.plot(x[is_partial], y[is_partial], ls="", ms=4.5, **look(method, False))
        for sign, is_so in {"^": own["is_off"], "x": own["failed"] & (own["done"] == 0)}.items():
            if is_so.any():
                axes.plot(x[is_so], [0.96] * is_so.sum(), marker=sign, c=colour(method), **top)
    axes.set_xticks(range(len(counts)), map(str, counts))
    axes.set_xlim(-0.5, len(counts) - 0.5)
    axes.margins(y=0.12)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.grid(False, axis="x")
    if found["y"].isna().all():
        axes.set_yticks([])
        if not (found["done"].any() or found["failed"].any()):
            write_gap(axes, "not run")


def key_to_lines(scores: pd.DataFrame) -> list[Line2D]:
    named = scores.drop_duplicates("series")
    return [
        Line2D([], [], label=series, linewidth=1, **look(method))
        for series, method in zip(named["series"], named["method"], strict=True)
    ]


def write_gap(axes: Axes, why: str) -> None:
    """In the middle of a panel that has nothing to show."""
    where = {"ha": "center", "va": "center", "transform": axes.transAxes}
    axes.text(0.5, 0.5, why, where, color=GREY, style="italic")
    axes.grid(False)
