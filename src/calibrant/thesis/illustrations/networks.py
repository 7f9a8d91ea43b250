"""What mixup invents, and what a network believes before any data (Figures 3.1 and 4.3)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist
from scipy.special import expit, logsumexp

from calibrant.numerics import Floats, Labels
from calibrant.thesis.illustrations.palette import (
    DRAWS,
    PROBABILITY,
    canvas,
    plot_draws,
    scatter_classes,
)

REAL, VIRTUAL, ALPHA = 300, 500, 1.0
WIDTH, DEPTH = 16, 10

Activation = Callable[[Floats], Floats]
ACTIVATIONS: dict[str, Activation] = {"tanh": np.tanh, "ReLU": lambda z: np.maximum(z, 0)}


@dataclass(frozen=True)
class Shape:
    """Two equally likely classes, each a mixture of round Gaussians."""

    centres: Floats  # (2, C, 2): class, component, coordinate
    noise: float

    def sample(self, rows: int, random: np.random.Generator) -> tuple[Floats, Labels]:
        """x (N, 2) and y (N,)."""
        y, component = np.arange(rows) % 2, random.integers(self.centres.shape[1], size=rows)
        return self.centres[y, component] + self.noise * random.standard_normal((rows, 2)), y

    def posterior(self, x: Floats) -> Floats:
        """(N,): P(Y = 1 | x)."""
        squares = np.stack([cdist(x, centres, "sqeuclidean") for centres in self.centres])
        log_density = logsumexp(-squares / (2 * self.noise**2), axis=2)
        return expit(log_density[1] - log_density[0])

    def mislabelled(self, x: Floats, y: Floats) -> float:
        """The share of soft labels y (N,) that favour the class less likely at their x (N, 2)."""
        return float(np.mean((y > 0.5) != (self.posterior(x) > 0.5)))


def _arc(angle: float) -> Floats:
    """(C, 2) points along the unit circle."""
    angles = angle * (np.arange(60) + 0.5) / 60
    return np.c_[np.cos(angles), np.sin(angles)]


_MOON, _RING = _arc(np.pi) - [0.5, 0.25], _arc(2 * np.pi)
SHAPES = {
    "Blobs": Shape(np.array([[[-0.8, -0.8]], [[0.8, 0.8]]]), noise=0.25),
    "Moons": Shape(np.stack([_MOON, -_MOON]), noise=0.07),
    "Rings": Shape(np.stack([1.35 * _RING, 0.65 * _RING]), noise=0.07),
}


def mixed(x: Floats, y: Labels, rows: int, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Virtual inputs (rows, 2) and soft labels (rows,): γ of one real row, 1 − γ of another."""
    first, second = random.integers(len(y), size=(2, rows))
    gamma, real = random.beta(ALPHA, ALPHA, (rows, 1)), np.c_[x, y]
    virtual = gamma * real[first] + (1 - gamma) * real[second]
    return virtual[:, :-1], virtual[:, -1]


def prior_draw(
    x: Floats, activation: Activation, depth: int, random: np.random.Generator
) -> Floats:
    """f (N,) at x (N,), with every weight and bias N(0, 1). Layers after the first are residual."""

    def linear(h: Floats, units: int) -> Floats:
        return h @ random.standard_normal((h.shape[1], units)) + random.standard_normal(units)

    h = activation(linear(x[:, None], WIDTH))
    for _ in range(depth - 1):
        h = h + activation(linear(h, WIDTH))
    return linear(h, 1)[:, 0]


def mixup() -> tuple[Figure, str]:
    """Figure 3.1."""
    figure = canvas(10.5, 6.9)
    panels = figure.subplots(2, 3, sharex=True, sharey=True)
    random = np.random.default_rng(0)
    for (upper, lower), (name, shape) in zip(panels.T, SHAPES.items(), strict=True):
        x, y = shape.sample(REAL, random)
        virtual, soft = mixed(x, y, VIRTUAL, random)
        scatter_classes(upper, x, y, markersize=4.5, alpha=0.8)
        scatter_classes(lower, x, y, markersize=4.5, alpha=0.25, zorder=0)
        look = {"marker": "*", "edgecolors": "0.25", "linewidths": 0.25, "rasterized": True}
        stars = lower.scatter(*virtual.T, s=45, c=soft, cmap=PROBABILITY, vmin=0, vmax=1, **look)
        upper.set_title(name)
        lower.set_title(f"With mixup: {shape.mislabelled(virtual, soft):.0%} mislabelled")
    for axes in panels.flat:
        axes.set(xlim=(-1.8, 1.8), ylim=(-1.8, 1.8), xticks=[-1, 0, 1], yticks=[-1, 0, 1])
        axes.set(xlabel="x₁", ylabel="x₂")
        axes.label_outer()
    panels[0, 0].legend(loc="upper left", markerscale=1.5)
    figure.colorbar(stars, ax=panels[1], aspect=15, pad=0.02, label="Virtual label of class 1")
    return figure, (
        "Three data sets (top), and the virtual points that mixup makes from them (stars, bottom), "
        "coloured by their mixed labels. A star counts as mislabelled when its label favours the "
        "class that is less likely at its position. That is rare between two blobs, and common "
        "where the line between two points crosses the other class. The data sets' parameters "
        f"are ours, as is the Beta({ALPHA:g}, {ALPHA:g}) distribution of the mixing weight."
    )


def priors() -> tuple[Figure, str]:
    """Figure 4.3."""
    figure = canvas(10, 6)
    panels = figure.subplots(2, 2, sharex=True)
    x, random = np.linspace(-4, 4, 800), np.random.default_rng(0)
    depths = {f"{DEPTH} layers with residual connections": DEPTH, "one hidden layer": 1}
    for row, (name, activation) in zip(panels, ACTIVATIONS.items(), strict=True):
        for axes, (layers, depth) in zip(row, depths.items(), strict=True):
            plot_draws(axes, x, np.stack([prior_draw(x, activation, depth, random) for _ in DRAWS]))
            axes.set(title=f"{name}, {layers}", ylabel="f(x)")
            axes.yaxis.set_major_formatter(lambda value, _: f"{value:,g}".replace("-", "−"))
    for axes in panels[-1]:
        axes.set_xlabel("x")
    figure.align_ylabels()
    return figure, (
        "Each curve is a network whose weights and biases are all drawn from N(0, 1). The prior "
        "over parameters is the same in every panel, but depth makes tanh functions rough and "
        "ReLU functions enormous: compare the vertical scales. The depths and activations are the "
        f"thesis's, and the width of {WIDTH} units and the range of x are ours."
    )
