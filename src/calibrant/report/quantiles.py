"""The quantile calibration plot, of a study and of `calibrant gp`."""

from collections.abc import Mapping
from itertools import cycle

from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from calibrant.report.style import GREY, MARKERS

Curve = tuple[ArrayLike, ArrayLike, str]  # (L,) levels, (L,) observed shares, and a colour


def draw_quantile_calibration(axes: Axes, curves: Mapping[str, Curve]) -> None:
    """The share of targets below each predicted quantile. The caller places the legend."""
    axes.axline((0, 0), slope=1, color=GREY, linestyle=":", linewidth=1)
    for (label, (levels, observed, colour)), marker in zip(curves.items(), cycle(MARKERS)):
        (line,) = axes.plot(levels, observed, color=colour, label=label, linewidth=1.2)
        line.set(marker=marker, markersize=3.5, markevery=0.08, clip_on=False)
    ticks = [0, 0.25, 0.5, 0.75, 1]
    axes.set(xlim=(0, 1), ylim=(0, 1), xticks=ticks, yticks=ticks, aspect="equal")
    axes.set(xlabel="Level of the predicted quantile", ylabel="Share of targets below it")
