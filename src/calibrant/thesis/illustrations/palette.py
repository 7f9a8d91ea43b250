"""The colours and marks that the illustrations share, from the palette of Okabe and Ito."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from calibrant.numerics import Floats, Labels

BLUE, VERMILION = "#0072b2", "#d55e00"
CLASSES = (BLUE, VERMILION)
DRAWS = (BLUE, VERMILION, "#009e73", "#e69f00", "#cc79a7")
PROBABILITY = LinearSegmentedColormap.from_list("probability", [BLUE, "#f2f2f2", VERMILION])


def canvas(width: float, height: float) -> Figure:
    """A figure of this size in inches, with room between its panels."""
    return Figure((width, height), layout=ConstrainedLayoutEngine(w_pad=0.08, h_pad=0.06))


def scatter_classes(axes: Axes, x: Floats, y: Labels, **look: Any) -> None:
    """Points x (N, 2) with labels y (N,), told apart by shape as well as by colour."""
    look = {"markersize": 3.5, "markeredgewidth": 0, "rasterized": True} | look
    for k, marker in enumerate("o^"):
        axes.plot(*x[y == k].T, marker, color=CLASSES[k], label=f"Class {k}", **look)
    axes.grid(False)


def plot_draws(axes: Axes, x: Floats, f: Floats) -> None:
    """Functions f (S, N) at x (N,), one for each colour of `DRAWS`."""
    for values, colour in zip(f, DRAWS, strict=True):
        axes.plot(x, values, color=colour, linewidth=1.2)
    axes.margins(x=0)
