"""Refinement, calibration and decisions, on two Gaussian classes (Figures 2.1 to 2.3)."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Circle
from scipy.special import entr, expit, logit, ndtr

from calibrant.metrics.reliability import Reliability, binned, by_width
from calibrant.numerics import Floats, Labels
from calibrant.report.style import GREY
from calibrant.thesis.illustrations.palette import (
    CLASSES,
    PROBABILITY,
    canvas,
    scatter_classes,
)

PRIORS = (0.5, 0.999, 1.0)
DISTANCES = {"Apart": 6.0, "Overlapping": 2.0, "Identical": 0.0}
POWER, SHIFT = 5, 2.0
BINS, SLICES = 5, (1, 3, 4)  # the bins that have a panel
COUNTED, SHOWN = 200_000, 700
REACH = 3.5  # of the axes of Figures 2.2 and 2.3
BOX = {"facecolor": "white", "edgecolor": "0.8", "boxstyle": "round,pad=0.3"}


@dataclass(frozen=True)
class Classes:
    """Two unit Gaussians in the plane, `distance` apart along x₁, with P(Y = 1) = `prior`."""

    distance: float
    prior: float = 0.5

    @property
    def centres(self) -> Floats:
        """(2, 2): one row for each class."""
        return np.array([[-0.5, 0], [0.5, 0]]) * self.distance

    def sample(self, rows: int) -> tuple[Floats, Labels]:
        """x (N, 2) and y (N,), in the prior's proportions so that a rare class appears."""
        random = np.random.default_rng(0)
        y = random.permutation(np.arange(rows) < round(self.prior * rows)).astype(np.int64)
        return self.centres[y] + random.standard_normal((rows, 2)), y

    def posterior(self, x1: Floats, power: float = 1, shift: float = 0) -> Floats:
        """P(Y = 1 | x), or a model that raises its odds to `power` and adds `shift` to the log."""
        return expit(power * (self.distance * x1 + logit(self.prior)) + shift)

    def boundary(self, shift: float = 0) -> float:
        """The x₁ at which the posterior, shifted, is 1/2."""
        return -(logit(self.prior) + shift) / self.distance

    def risk(self, shift: float = 0) -> float:
        """The probability of error of deciding at that boundary."""
        below = ndtr(self.boundary(shift) - self.centres[:, 0])
        return (1 - self.prior) * (1 - below[0]) + self.prior * below[1]

    def entropies(self) -> tuple[float, float]:
        """H(Y) and H(Y | X) in nats (eqs. 2.17 and 2.18), the second by quadrature."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(100)
        of_class = _entropy(self.posterior(self.centres[:, :1] + nodes)) @ weights / weights.sum()
        return float(_entropy(self.prior)), float(of_class @ [1 - self.prior, self.prior])

    def reliability(self, power: float) -> Reliability:
        """How often Y = 1 in each bin of the probability that the model gives it."""
        x, y = self.sample(COUNTED)
        forecasts = self.posterior(x[:, 0], power)
        return binned(by_width(forecasts, BINS), forecasts, y == 1, np.ones(len(y)))


OVERLAPPING = Classes(distance=1.5)


def refinement() -> tuple[Figure, str]:
    """Figure 2.1."""
    figure = canvas(10, 8.6)
    panels = figure.subplots(3, 3, sharex=True, sharey=True)
    for row, prior in zip(panels, PRIORS, strict=True):
        for axes, (name, distance) in zip(row, DISTANCES.items(), strict=True):
            _refinement_panel(axes, Classes(distance, prior))
            axes.set(title=f"{name}, P(Y = 1) = {prior:g}", xlabel="x₁", ylabel="x₂")
            axes.label_outer()
    key = panels[0, 0].get_legend_handles_labels()
    figure.legend(*key, loc="outside lower center", ncols=3, markerscale=2.5, frameon=False)
    return figure, (
        "Two Gaussian classes move together from left to right, and class 0 grows rarer from top "
        "to bottom; dashed circles lie two standard deviations from each mean. The refinement "
        "H(Y|X) is what remains of the uncertainty H(Y) once the resolution I(Y; X) is taken away, "
        "all in nats, so lower is better. There is no boundary where the input cannot change the "
        "decision. The priors are the thesis's, and the means and variances are ours."
    )


def calibration() -> tuple[Figure, str]:
    """Figure 2.2."""
    figure = canvas(11, 6.4)
    panels = figure.subplots(2, len(SLICES) + 1, sharex="col")
    models = {"Calibrated": 1, "Overconfident": POWER}
    for row, (name, power) in zip(panels, models.items(), strict=True):
        found = OVERLAPPING.reliability(power)
        for axes, index in zip(row, SLICES, strict=False):
            image = _slice_panel(axes, power, index)
            axes.set_title(
                f"{index / BINS:g} < t ≤ {(index + 1) / BINS:g}\n"
                f"mean t {found.confidence[index]:.2f}, frequency {found.accuracy[index]:.2f}",
                size="small",
            )
            axes.label_outer()
        row[0].set_ylabel(f"{name} model\nx₂")
        _reliability_panel(row[-1], found)
    panels[-1, -1].set_xlabel("Mean t")
    label = "t, the model's probability of class 1 (triangles)"
    figure.colorbar(image, ax=panels[:, :-1], location="bottom", shrink=0.5, aspect=35, label=label)
    return figure, (
        "Each map picks out the points to which a model gives a probability t of class 1 within "
        "one range (grey), and compares their mean t with the frequency of class 1 there. The two "
        "agree for the true posterior (top), but not once its probabilities are raised to the "
        f"power {POWER} and renormalised (bottom). The last column makes the comparison in all "
        f"{BINS} ranges, from {COUNTED:,} points of which the maps show {SHOWN}. The power is the "
        "thesis's, and the classes and ranges are ours."
    )


def decisions() -> tuple[Figure, str]:
    """Figure 2.3."""
    figure = canvas(11, 4.3)
    *maps, curve = figure.subplots(1, 3)
    shifts = np.linspace(-4, 4, 161)
    curve.plot(shifts, [100 * OVERLAPPING.risk(shift) for shift in shifts], color=GREY)
    models = {"Calibrated": 0.0, "Shifted": SHIFT}
    for axes, (name, shift) in zip(maps, models.items(), strict=True):
        risk = OVERLAPPING.risk(shift)
        image = _probability_map(axes, shift=shift)
        scatter_classes(axes, *OVERLAPPING.sample(SHOWN))
        axes.axvline(OVERLAPPING.boundary(shift), color="black")
        axes.set_title(f"{name} model: {risk:.1%} errors")
        curve.plot(shift, 100 * risk, "o", color="black")
        curve.annotate(name, (shift, 100 * risk), (6, -14), textcoords="offset points")
    curve.set(title="The cost of a shift", xlim=(-4, 4), ylim=(18, 50))
    curve.set(xlabel="Shift of the log-odds", ylabel="Probability of error (%)")
    label = "The model's probability of class 1 (triangles)"
    figure.colorbar(image, ax=maps, location="bottom", shrink=0.5, aspect=35, label=label)
    return figure, (
        "Each model decides for class 1 to the right of its black line, where it gives that class "
        f"more than one half. Adding {SHIFT:g} to the true log-odds keeps every point's rank, and "
        "so the refinement, but moves the line and raises the probability of error from "
        f"{OVERLAPPING.risk():.1%} to {OVERLAPPING.risk(SHIFT):.1%}. The curve gives that "
        "probability exactly for each shift, and is lowest at the calibrated model. The classes "
        "and the shift are ours."
    )


def _entropy(p: Floats | float) -> Floats:
    return entr(p) + entr(1 - p)


def _refinement_panel(axes: Axes, classes: Classes) -> None:
    x, y = classes.sample(2000)
    scatter_classes(axes, x, y, markersize=3, alpha=0.5)
    if classes.prior > 0.99:  # or the crowd would hide the few of class 0
        axes.plot(*x[y == 0].T, "o", color=CLASSES[0], markersize=6, markeredgecolor="white")
    for shade, (x1, x2) in zip(CLASSES, classes.centres, strict=True):
        axes.add_patch(Circle((x1, x2), 2, fill=False, color=shade, ls="--", zorder=3))
    if classes.distance > 0 and classes.prior < 1:
        axes.axvline(classes.boundary(), color="black", label="Bayes's decision boundary")
    before, after = classes.entropies()
    resolution = max(0, before - after)  # never below zero by rounding
    text = f"H(Y) = {before:.4f}    I(Y; X) = {resolution:.4f}\nH(Y|X) = {after:.4f}"
    axes.text(0, 5.9, text, ha="center", va="top", size="small", bbox=BOX)
    axes.set(xlim=(-7, 7), ylim=(-4, 6.5))


def _probability_map(axes: Axes, power: float = 1, shift: float = 0) -> AxesImage:
    t = OVERLAPPING.posterior(np.linspace(-REACH, REACH, 400), power, shift)
    extent = (-REACH, REACH, -REACH, REACH)
    axes.set(xlim=extent[:2], ylim=extent[2:], xlabel="x₁", ylabel="x₂")
    return axes.imshow(t[None], PROBABILITY, clim=(0, 1), aspect="auto", alpha=0.4, extent=extent)


def _slice_panel(axes: Axes, power: float, index: int) -> AxesImage:
    x, y = OVERLAPPING.sample(SHOWN)
    inside = by_width(OVERLAPPING.posterior(x[:, 0], power), BINS) == index
    edges = logit(np.array([index, index + 1]) / BINS) / (power * OVERLAPPING.distance)
    axes.axvspan(*edges.clip(-REACH, REACH), facecolor="0.9", edgecolor="0.2", linewidth=0.8)
    scatter_classes(axes, x[~inside], y[~inside], markersize=2.5, alpha=0.35)
    scatter_classes(axes, x[inside], y[inside], markersize=4)
    return _probability_map(axes, power)


def _reliability_panel(axes: Axes, found: Reliability) -> None:
    axes.axline((0, 0), slope=1, color=GREY, linestyle=":", linewidth=1)
    axes.plot(found.confidence, found.accuracy, "o-", color="black", clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    axes.set_ylabel("Frequency of class 1")
    axes.set_title(f"All ranges\nmean gap {found.weighted_gaps.sum():.3f}", size="small")
