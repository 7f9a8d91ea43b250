"""The toy problem's table, and its map of confidence (thesis Figure 4.2)."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import torch
from matplotlib.figure import Figure

from calibrant.report.style import images, theme
from calibrant.report.terminal import aligned
from calibrant.store.exports import delimited
from calibrant.store.files import write_atomically
from calibrant.toy.experiment import Experiment
from calibrant.toy.problem import CLASSES

COLUMNS = {
    "accuracy": ("Accuracy (%)", "{:.1%}"),
    "ece": ("ECE (%)", "{:.1%}"),
    "ece_floor": ("Floor (%)", "{:.1%}"),
    "nll": ("NLL", "{:.4f}"),
    "acceptance": ("Accepted (%)", "{:.0%}"),
    "r_hat_predictions": ("R-hat: output", "{:.2f}"),
    "r_hat_weights": ("weights", "{:.2f}"),
}
SHADES = ("Blues", "Oranges", "Greens", "Purples")
EXTENT, PIXELS, POINTS = (-5, 4), 200, 400

Rows = list[dict[str, Any]]


def toy_records(rows: Rows) -> Rows:
    return [
        {key: row[key] for key in row if key != "values"} | {"metric": metric, "value": value}
        for row in rows
        for metric, value in row["values"].items()
    ]


def describe_toy(rows: Rows) -> str:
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


def write_toy(experiment: Experiment, rows: Rows, folder: Path) -> None:
    with theme():
        drawn = images(confidence_maps(experiment))
    write_atomically(folder / "scores.csv", delimited(pa.Table.from_pylist(toy_records(rows)), ","))
    for suffix, content in drawn.items():
        write_atomically(folder / f"confidence.{suffix}", content)


def confidence_maps(experiment: Experiment) -> Figure:
    """The truth beside each method's fit of the last model."""
    _, last = list(experiment.fits)[-1]
    fits = {name: fit for (name, model), fit in experiment.fits.items() if model in (None, last)}
    axis = torch.linspace(*EXTENT, PIXELS)
    grid = torch.cartesian_prod(axis, axis).flip(1)
    x, y = (column[:POINTS] for column in experiment.train)
    figure = Figure((3 * len(fits), 3.6), layout="constrained")
    panels = figure.subplots(1, len(fits), sharey=True)
    for axes, (method, fit) in zip(panels, fits.items(), strict=True):
        confidence, winner = fit.log_probs(grid).exp().reshape(PIXELS, PIXELS, -1).max(-1)
        for k in range(CLASSES):
            region = confidence.where(winner == k, torch.nan)
            axes.imshow(region, SHADES[k], vmin=0.25, vmax=1.3, extent=EXTENT * 2, origin="lower")
            axes.scatter(*x[y == k].T, s=7, c="white", marker="osD^"[k], edgecolors="0.2", lw=0.3)
        axes.set(title=method, xlim=EXTENT, ylim=EXTENT)
        axes.grid(False)
    assert last is not None
    figure.suptitle(
        f"Confidence in the likeliest class (darker is higher), with {last.hidden} hidden units "
        f"and a prior variance of {last.prior_variance}",
        fontsize="medium",
    )
    return figure
