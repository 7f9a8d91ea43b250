"""Single fits of chapter 5's models (Figures 5.7, 5.13, 5.14 and 5.16)."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, CenteredNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from scipy.spatial import KDTree
from torch import Tensor

from calibrant.config.published import published_settings
from calibrant.data import Table
from calibrant.data.splits import Indices, table_split
from calibrant.errors import NumericalFailure
from calibrant.gp.kinds import DRAWS
from calibrant.gp.regression import Regression
from calibrant.nn.tensors import seeded
from calibrant.numerics import Floats
from calibrant.report.study.evidence import Evidence
from calibrant.report.style import GREY, colour
from calibrant.studies.runs import Result
from calibrant.thesis.figures.layouts import WIDEST
from calibrant.thesis.figures.marks import write_gap
from calibrant.thesis.figures.naming import described, own_settings
from calibrant.thesis.illustrations.palette import PROBABILITY, VERMILION, canvas

QUANTILES = (0.125, 0.375, 0.625, 0.875)  # of the target, at which Figure 5.7 takes its inputs
POINTS, TIMES, CELLS = 100, 750, 70
DAY, KILOMETRE = 86_400, 1000
TRAINING: dict[str, Any] = {"marker": ".", "color": "0.15", "ms": 3, "mew": 0, "ls": ""}
TEST: dict[str, Any] = TRAINING | {"marker": "o", "mfc": "white", "mew": 0.6}


def warpings(evidence: Evidence) -> tuple[Figure, str]:
    """Figure 5.7."""
    result = as_published(evidence.finished())
    table, train, _ = _data(evidence, result)
    fit = _fit_of(evidence, result)
    by_target = train[table.targets[train].argsort(kind="stable")]
    rows = by_target[(np.array(QUANTILES) * len(train)).astype(int)]
    mean, covariance = latent_moments(fit, table.inputs[rows])
    reach = 2 * np.sqrt(covariance.diagonal())
    low, high = (mean - reach).min(), (mean + reach).max()
    f0 = np.linspace(low - (high - low) / 4, high + (high - low) / 4, 101)

    figure = canvas(WIDEST, 5.4)
    grid = figure.subplots(2, len(rows), sharex=True, sharey=True)
    for panels, (method, draws) in zip(grid, {"petgp": 0, "batgp": DRAWS}.items(), strict=True):
        g = warped(fit, f0, table.inputs[rows], draws)
        centre, spread = g.mean(axis=0).T, 2 * g.std(axis=0).T
        for n, axes in enumerate(panels):
            axes.plot(f0, centre.T, color="0.75", linewidth=0.7)
            _band(axes, f0, centre[n] - spread[n], centre[n], centre[n] + spread[n], method)
            axes.axvspan(mean[n] - reach[n], mean[n] + reach[n], color=GREY, alpha=0.22, lw=0)
            axes.set(title=f"{method.upper()} at input {n + 1}", xlabel="f₀")
            axes.set_ylabel("G(f₀), in the target's units")
            axes.grid(False, axis="x")
            axes.label_outer()
    return figure, (
        f"The flow that one fit to {result.labels['dataset']} applies at four training inputs, "
        "taken from the middle of each quarter of the targets, with the other three in thin grey. "
        f"Above, dropout is off; below are the mean of {DRAWS} dropout draws and two standard "
        "deviations either side. The upright strip holds the latent GP's mean at that input and "
        "two standard deviations either side, so it is the part of the flow that predictions use."
    )


def latent(evidence: Evidence) -> tuple[Figure, str]:
    """Figure 5.13."""
    chosen = _one_for_each("dataset", evidence.results())
    figure = canvas(min(WIDEST, 1 + 3.6 * len(chosen)), 6.4)
    grid = figure.subplots(2, len(chosen), sharex="col", squeeze=False, height_ratios=(5, 3))
    for (above, below), result in zip(grid.T, chosen, strict=True):
        above.set(title=result.labels["dataset"], ylabel="Training point")
        below.set(xlabel="Training point, in order of its mean", ylabel="f₀")
        if (fit := _fit_of(evidence, result)) is None:
            for axes in (above, below):
                write_gap(axes, evidence.why_absent([result]))
                axes.set(xticks=[], yticks=[])
            continue
        table, train, _ = _data(evidence, result)
        rows = np.random.default_rng(0).permutation(train)[:POINTS]
        mean, covariance = latent_moments(fit, table.inputs[rows])
        order = mean.argsort()
        mean, covariance = mean[order], covariance[np.ix_(order, order)]
        # A few points far from every inducing point would otherwise set the scale.
        scale = CenteredNorm(halfrange=np.quantile(abs(covariance), 0.99))
        image = above.imshow(covariance, PROBABILITY, scale, aspect="auto", interpolation="none")
        above.grid(False)
        bar = figure.colorbar(image, location="bottom", extend="both", pad=0.03, format="{x:.2g}")
        bar.set_label("Covariance of q(f₀)")
        bar.locator = MaxNLocator(4, symmetric=True)
        reach = 2 * np.sqrt(covariance.diagonal())
        _band(below, np.arange(len(rows)), mean - reach, mean, mean + reach, "batgp")
    return figure, (
        f"The latent GP of a BATGP with five inducing points, at {POINTS} random training inputs: "
        "its covariance (above), and its mean with two standard deviations either side (below). "
        "A flat mean would leave all dependence on the input to the flow's networks, and a zero "
        "covariance would leave all uncertainty to them and to the noise. "
        "Each data set has its own scales, since a flow can stretch f₀ freely."
    )


def air_quality(evidence: Evidence) -> tuple[Figure, str]:
    """Figure 5.14."""
    chosen, (table, train, test) = _application(evidence)
    seconds, y = table.inputs[:, 0], table.targets
    times = np.linspace(seconds.min(), seconds.max(), TIMES)
    days, at = (seconds - times[0]) / DAY, (times - times[0]) / DAY
    figure = canvas(WIDEST, 0.8 + 2.1 * len(chosen))
    panels = figure.subplots(len(chosen), sharex=True, sharey=True, squeeze=False)[:, 0]
    levels = (0.025, 0.5, 0.975)
    for axes, method, (low, median, high) in _predicted(
        evidence, panels, chosen, times[:, None], levels
    ):
        _band(axes, at, low, median, high, method)
        axes.axhline(0, color="black", linewidth=0.6)
        axes.plot(days[train], y[train], **TRAINING)
        axes.plot(days[test], y[test], **TEST)
    for axes in panels:  # a band may run away, so the readings set the scale
        axes.set(ylabel="PM2.5 (µg/m³)", ylim=(-0.2 * y.max(), 1.2 * y.max()))
    panels[-1].set_xlabel("Days since the first reading")
    key = [Line2D([], [], label="Training", **TRAINING), Line2D([], [], label="Test", **TEST)]
    figure.legend(handles=key, loc="outside upper center", ncols=2, frameon=False, markerscale=2)
    return figure, (
        "Each model's predictive median and central 95% interval, noise included, on the first "
        "fold. TGP applies its flow before the noise and V-WGP after it, so only V-WGP's interval "
        "is bound to stay above the line at zero. Of each model's variants, the one drawn is the "
        "nearest to the thesis's SAL+SP flow started from the data, with its noise never held."
    )


def rainfall(evidence: Evidence) -> tuple[Figure, str]:
    """Figure 5.16."""
    chosen, (table, *_) = _application(evidence)
    cells, is_near = cells_near(table.inputs)
    bounds = MaxNLocator(12).tick_values(0, table.targets.max())
    shades = colormaps["YlGnBu"].with_extremes(under=VERMILION)
    scale: dict[str, Any] = {"cmap": shades, "norm": BoundaryNorm(bounds, shades.N)}
    rows = math.ceil((1 + len(chosen)) / 2)
    figure = canvas(WIDEST, 0.6 + 3.2 * rows)
    grid = figure.subplots(rows, 2, sharex=True, sharey=True, squeeze=False)
    measured, *panels = grid.flat
    measured.scatter(*table.inputs.T / KILOMETRE, 20, table.targets, ec="0.4", lw=0.3, **scale)
    measured.set_title("Measured")
    for axes, _, (median,) in _predicted(evidence, panels, chosen, cells[is_near], [0.5]):
        surface = np.full(is_near.shape, np.nan)
        surface[is_near] = median
        east, north = cells.transpose(2, 0, 1) / KILOMETRE
        axes.contourf(east, north, surface, bounds, extend="both", **scale)
        axes.set_title(f"{axes.get_title()}: {(median < 0).mean():.1%} below zero")
    for axes in grid.flat:
        axes.set(xlabel="East (km)", ylabel="North (km)", aspect="equal")
        axes.grid(False)
        axes.label_outer()
    for axes in panels[len(chosen) :]:
        axes.remove()
    label = "Rainfall (0.1 mm)"
    figure.colorbar(
        ScalarMappable(**scale), ax=grid, label=label, extend="both", aspect=35, pad=0.02
    )
    return figure, (
        "The rainfall at every station, and each model's predictive median when fitted to the "
        "first fold's training stations. Orange marks a median below zero, and a title gives its "
        "share of the map, which covers the ground near a station and not the country's outline. "
        "Of each model's variants, the one drawn is the nearest to the thesis's SAL+SP flow "
        "started from the data, with its noise never held."
    )


def as_published(variants: Iterable[Result]) -> Result:
    """The first of those with the fewest departures from the fit that the thesis draws."""

    def departures(result: Result) -> int:
        own = own_settings(result.settings)
        published = published_settings(result.labels["dataset"], result.labels["method"])
        return sum(own.get(k, v) != v for k, v in (published | {"hold_noise": 0}).items())

    return min(variants, key=departures)


def cells_near(stations: Floats) -> tuple[Floats, np.ndarray]:
    """A grid (CELLS, CELLS, 2) around stations (N, 2), and which of its cells are near one.

    Near is no further than the loneliest station is from its neighbour.
    """
    tree = KDTree(stations)
    reach = tree.query(stations, k=2)[0].max()
    sides = np.linspace(stations.min(axis=0) - reach, stations.max(axis=0) + reach, CELLS)
    cells = np.stack(np.meshgrid(*sides.T), axis=-1)
    return cells, tree.query(cells)[0] <= reach


def _fit_of(evidence: Evidence, result: Result) -> Any:
    """None for a plug-in's model, which need not have the parts that these figures draw."""
    if result.run.methods["method"].entry.is_plugin:
        return None
    return evidence.output(result.run, "model.safetensors")


def _one_for_each(label: str, results: Sequence[Result]) -> list[Result]:
    values = dict.fromkeys(result.labels[label] for result in results)
    return [as_published(r for r in results if r.labels[label] == value) for value in values]


def _data(evidence: Evidence, result: Result) -> tuple[Table, Indices, Indices]:
    """Its table, with the training and the test rows."""
    table = evidence.output(result.run.origin, "data.safetensors")
    return table, *table_split(table, result.labels["split"])


def _application(evidence: Evidence) -> tuple[list[Result], tuple[Table, Indices, Indices]]:
    """A result for each method, on the first data set that has any finished, and its `_data`."""
    first = evidence.finished()[0]
    results = [r for r in evidence.results() if r.labels["dataset"] == first.labels["dataset"]]
    return _one_for_each("method", results), _data(evidence, first)


def _predicted(
    evidence: Evidence,
    panels: Iterable[Axes],
    results: Sequence[Result],
    inputs: Floats,
    levels: Sequence[float],
) -> Iterator[tuple[Axes, str, Floats]]:
    """Names each result's panel, and gives it with the method and quantiles (L, N), if any."""
    for axes, result in zip(panels, results, strict=False):
        method, settings = result.labels["method"], own_settings(result.settings)
        axes.set_title(described(method, settings, ("flow", "warp", "inducing")))
        if (fit := _fit_of(evidence, result)) is None:
            write_gap(axes, evidence.why_absent([result]))
            continue
        try:
            quantiles = fit.predict_quantiles(inputs, levels)
        except NumericalFailure:
            write_gap(axes, "its prediction overflowed")
        else:
            yield axes, method, quantiles.T


def _band(
    axes: Axes, x: np.ndarray, low: Floats, middle: Floats, high: Floats, method: str
) -> None:
    axes.plot(x, middle, color=colour(method), linewidth=1.6)
    axes.fill_between(x, low, high, color=colour(method), alpha=0.25, linewidth=0)
    axes.margins(x=0)


@torch.no_grad()
def latent_moments(fit: Regression, inputs: Floats) -> tuple[Floats, Floats]:
    """The mean (N,) and covariance (N, N) of q(f₀) at inputs (N, D)."""
    q = fit.model_.eval().latent(_standardised(fit, inputs))
    return q.mean[0].numpy(), q.covariance_matrix[0].numpy()


@torch.no_grad()
def warped(fit: Regression, f0: Floats, inputs: Floats, draws: int) -> Floats:
    """(S, Q, N): G(f₀) in the target's units, for f₀ (Q,) under the flow of each input (N, D).

    With no `draws`, S is 1 and the networks are at their point estimate.
    """
    x = _standardised(fit, inputs)
    f = torch.tensor(f0)[None, :, None].expand(1, -1, len(x))
    with seeded(fit.seed):
        g = np.array([fit.model_.transform(f, x)[0].numpy() for _ in fit.model_.draws(x, draws)])
    return fit.target_centre_ + fit.target_unit_ * g


def _standardised(fit: Regression, inputs: Floats) -> Tensor:
    return torch.tensor((inputs - fit.input_centres_) / fit.input_units_)
