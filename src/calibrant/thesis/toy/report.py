"""The toy problem's table, and its map of confidence (thesis Figure 4.2)."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from scipy.ndimage import zoom
from torch import Tensor

from calibrant.metrics import Categorical, accuracy, ece
from calibrant.numerics import Floats
from calibrant.report.style import images, theme
from calibrant.runtime.text import aligned
from calibrant.store.exports import delimited
from calibrant.thesis.figures.marks import write_gap
from calibrant.thesis.toy.experiment import Experiment
from calibrant.thesis.toy.inference import Predictor
from calibrant.thesis.toy.problem import CLASSES, EXTENT, PIXELS, plane

COLUMNS = {
    "accuracy": ("Accuracy (%)", "{:.1%}"),
    "ece": ("ECE (%)", "{:.1%}"),
    "ece_floor": ("Floor (%)", "{:.1%}"),
    "nll": ("NLL", "{:.4f}"),
    "acceptance": ("Accepted (%)", "{:.0%}"),
    "r_hat_predictions": ("R-hat: output", "{:.2f}"),
    # Always high with hidden units, since many sets of weights give one function.
    "r_hat_weights": ("weights", "{:.2f}"),
}
HUES, MARKERS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7"), "osD^"
# Short of the full hue, so that a class's points show on its own ground.
SHADES = [
    ListedColormap(1 - np.linspace(0, 0.8, 256)[:, None] * (1 - np.array(to_rgb(hue))))
    for hue in HUES
]
CONFIDENCE = Normalize(1 / CLASSES, 1)
CORNER, SIDE = (-2.5, -3.3), 4.5  # of the square in which the classes meet
POINTS, ENLARGEMENT = 400, 3

Lines = list[dict[str, Any]]


class Map(NamedTuple):
    log_probs: Floats  # (PIXELS², K), on the `plane`
    accuracy: float
    ece: float

    @classmethod
    def of(cls, fit: Predictor, x: Tensor, y: Tensor) -> "Map":
        """Scored on the points x (N, 2) with labels y (N,)."""
        scored = Categorical.from_logits(fit.log_probs(x)), y.numpy()
        return cls(fit.log_probs(plane()).numpy(), accuracy(*scored), ece(*scored))


def toy_records(rows: Lines) -> Lines:
    return [
        {key: row[key] for key in row if key != "values"} | {"metric": metric, "value": value}
        for row in rows
        for metric, value in row["values"].items()
    ]


def describe_toy(rows: Lines) -> str:
    lines = [["Method", "Hidden", "Prior", *(title for title, _ in COLUMNS.values())]]
    for row in rows:
        names = [
            "" if row[k] is None else str(row[k]) for k in ("method", "hidden", "prior_variance")
        ]
        numbers = [
            COLUMNS[key][1].format(value).rstrip("%") for key, value in row["values"].items()
        ]
        lines.append(names + numbers)
    return aligned(lines)


def toy_files(experiment: Experiment, rows: Lines) -> dict[str, bytes]:
    """The maps are of the truth, and of each method's fit of the last model."""
    _, last = list(experiment.fits)[-1]
    assert last is not None
    maps = {
        method: Map.of(fit, *experiment.test)
        for (method, model), fit in experiment.fits.items()
        if model in (None, last)
    }
    with theme():
        figure = confidence_maps(maps, *experiment.train)
        title = f"{last.hidden} hidden units, and a prior variance of {last.prior_variance}"
        figure.suptitle(title, fontsize="medium")
        drawn = images(figure)
    scores = delimited(pa.Table.from_pylist(toy_records(rows)), ",")
    return {"scores.csv": scores} | {f"confidence.{suffix}": drawn[suffix] for suffix in drawn}


def confidence_maps(maps: Mapping[str, Map | str], x: Tensor, y: Tensor) -> Figure:
    """Each method's map, or why it has none, above a closer view with the training rows x and y."""
    figure = Figure((11, 7.2), layout="constrained")
    above, below = figure.subfigures(2, squeeze=False, height_ratios=(9, 1)).flat
    grid = above.subplots(2, len(maps), sharex="row", sharey="row", squeeze=False)
    for (whole, close), (method, found) in zip(grid.T, maps.items(), strict=True):
        name = "True posterior" if method == "truth" else method.upper()
        if isinstance(found, str):
            whole.set_title(f"{name}\n")
            for axes in (whole, close):
                write_gap(axes, found)
        else:
            whole.set_title(f"{name}\naccuracy {found.accuracy:.1%}, ECE {found.ece:.1%}")
            _draw_map(whole, close, painted(found.log_probs), x[:POINTS], y[:POINTS])
    grid[0, 0].set(ylabel="x₂", xlim=EXTENT, ylim=EXTENT)
    xlim, ylim = ((start, start + SIDE) for start in CORNER)
    grid[1, 0].set(ylabel="x₂", xlim=xlim, ylim=ylim)
    for axes in grid.flat:
        axes.set_xlabel("x₁")
        axes.grid(False)
    for k, axes in enumerate(below.subplots(1, CLASSES, gridspec_kw={"wspace": 0.1})):
        label = f"Probability of class {k} ({'●■◆▲'[k]})"
        scale = ScalarMappable(CONFIDENCE, SHADES[k])
        below.colorbar(
            scale, axes, orientation="horizontal", label=label, ticks=[0.25, 0.5, 0.75, 1]
        )
    return figure


def painted(log_probs: Floats) -> Floats:
    """(H, W, 4): the likeliest class's shade, on a finer grid so that the borders are smooth."""
    coarse = np.exp(log_probs).reshape(PIXELS, PIXELS, CLASSES)
    probs = np.stack([zoom(coarse[..., k], ENLARGEMENT, order=1) for k in range(CLASSES)])
    layers = [shade(CONFIDENCE(p)) for shade, p in zip(SHADES, probs, strict=True)]
    return np.choose(probs.argmax(axis=0)[..., None], layers)


def _draw_map(whole: Axes, close: Axes, image: Floats, x: Tensor, y: Tensor) -> None:
    for axes in (whole, close):
        axes.imshow(
            image, extent=(*EXTENT, *EXTENT), origin="lower", aspect="auto", interpolation="none"
        )
    whole.add_patch(Rectangle(CORNER, SIDE, SIDE, fill=False, edgecolor="black", linewidth=0.8))
    for k, (hue, marker) in enumerate(zip(HUES, MARKERS, strict=True)):
        close.plot(*x[y == k].T, marker, color=hue, ms=3.2, mec="0.1", mew=0.35)
