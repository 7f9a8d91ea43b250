"""Gaussian processes, and what a flow does to them (Figures 5.1, 5.3 and 5.4)."""

import numpy as np
import torch
from gpytorch.kernels import Kernel, PeriodicKernel, RBFKernel
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import norm, rankdata, spearmanr

from calibrant.gp.flows import scalar
from calibrant.gp.transform import Transform, chain
from calibrant.numerics import Floats
from calibrant.report.style import colour
from calibrant.thesis.illustrations.palette import DRAWS, canvas, plot_draws

LENGTH_SCALES, PERIODS = (0.3, 1.0, 2.0), (1.0, 2.0, 5.0)
# One row of a, b, c and d for each block of eq. 5.11. A small b after a large d makes G steep
# in the middle, which drives the mass apart.
BIMODAL = np.array([[0.1, 0.9, -0.4, 7.0], [0.0, 0.4, 0.0, 2.0], [-0.1, 0.7, 0.0, 1.4]])
SHIFT = np.array([[0.0, 1.0, 0.0, 1.0], [0.0, 1.0, 0.0, 1.0], [0.0, 1.0, 1.5, 1.0]])
INDICES, PAIRS, GAP = 250, 4000, 0.7
BASE, TRANSFORMED = colour("svgp"), colour("tgp")


def rbf(length_scale: float) -> Kernel:
    return RBFKernel().double().initialize(lengthscale=length_scale)


def periodic(period: float) -> Kernel:
    return PeriodicKernel().double().initialize(lengthscale=1.0, period_length=period)


@torch.no_grad()
def gp_draws(kernel: Kernel, x: Floats, count: int) -> Floats:
    """(S, N) draws of a zero-mean GP at x (N,). Every kernel is given the same white noise."""
    # On a fine grid the covariance is too near singular for Cholesky. Its symmetric root is unique.
    values, vectors = np.linalg.eigh(kernel(torch.tensor(x)).to_dense().numpy())
    root = vectors * np.sqrt(values.clip(0)) @ vectors.T
    return np.random.default_rng(0).standard_normal((count, len(x))) @ root


def sal(parameters: Floats) -> Transform:
    """Eq. 5.11, from (blocks, 4) values of a, b, c and d, or (blocks, 4, N) for N inputs."""
    G = chain(["sinh_arcsinh", "affine"] * len(parameters))
    for bend, line, block in zip(G.chain[::2], G.chain[1::2], parameters, strict=True):
        bend.a, bend.b, line.c, line.d = map(scalar, block)
    return G.requires_grad_(False)


def drifting_flow() -> Transform:
    """A flow for each index, whose parameters move evenly from `SHIFT` to `BIMODAL`."""
    return sal(np.linspace(SHIFT, BIMODAL, INDICES, axis=-1))


def transformed(G: Transform, f0: Floats) -> Floats:
    return G(torch.tensor(f0)).numpy()


@torch.no_grad()
def density(G: Transform, f: Floats) -> Floats:
    """Of G(f₀) at f, for f₀ ~ N(0, 1), by the change of variables."""
    f0, log_slope = G.invert(torch.tensor(f))
    return np.exp(norm.logpdf(f0.numpy()) + log_slope.numpy())


def samples() -> tuple[Figure, str]:
    """Figure 5.1."""
    kernels = {f"RBF, length scale {scale:g}": rbf(scale) for scale in LENGTH_SCALES}
    kernels |= {f"Periodic, period {period:g}": periodic(period) for period in PERIODS}
    figure = canvas(11, 5.4)
    panels = figure.subplots(2, 3, sharex=True, sharey=True)
    x = np.linspace(-5, 5, 401)
    for axes, (name, kernel) in zip(panels.flat, kernels.items(), strict=True):
        plot_draws(axes, x, gp_draws(kernel, x, len(DRAWS)))
        axes.set(title=name, xlabel="x", ylabel="f(x)")
        axes.label_outer()
    return figure, (
        "Five functions from each of six Gaussian processes with zero mean and unit variance. A "
        "longer length scale makes the RBF kernel's functions vary more slowly (top), and the "
        "periodic kernel's functions, whose length scale is 1, repeat exactly (bottom). The length "
        "scales and periods are the thesis's, and the range of x and the draws are ours."
    )


def flow() -> tuple[Figure, str]:
    """Figure 5.3."""
    figure = canvas(10.5, 6.6)
    (base, warp, marginal), joints = figure.subplots(2, 3)
    G, f = sal(BIMODAL), np.linspace(-4, 4, 401)
    _density_panel(base, f, norm.pdf(f), "f₀", BASE, "Marginal of the GP")
    _density_panel(marginal, f, density(G, f), "f₃", TRANSFORMED, "Marginal of the TGP")
    warp.plot(f, transformed(G, f), color="black")
    warp.set(title="The flow", xlabel="f₀", ylabel="f₃ = G(f₀)", xlim=(-4, 4), ylim=(-4, 4))

    f0 = gp_draws(rbf(1.0), np.array([0, GAP]), PAIRS)
    f3 = transformed(G, f0)
    _joint_panel(joints[0], f0, "f₀", BASE, "Joint of the GP")
    _joint_panel(joints[2], f3, "f₃", TRANSFORMED, "Joint of the TGP")
    joints[1].plot(*rankdata(f3, axis=0).T / PAIRS, "k.", ms=2, mew=0, alpha=0.6, rasterized=True)
    joints[1].set(title="Ranks, the same for both", xlim=(0, 1), ylim=(0, 1))
    joints[1].set(xlabel="Quantile at x", ylabel="Quantile at x′")
    return figure, (
        "Three sinh-arcsinh-linear blocks (eq. 5.11) turn a GP's Gaussian marginal into one with "
        "two modes, since mass thins out where the flow is steep (top). Below are "
        f"{PAIRS:,} draws at two inputs {GAP:g} length scales apart, before and after the flow. "
        "The cloud changes shape, but an increasing flow keeps every rank, so the copula and the "
        "rank correlation ρ are still the GP's. The flow's parameters are our choice, not fitted."
    )


def input_dependent_flow() -> tuple[Figure, str]:
    """Figure 5.4."""
    figure = canvas(11, 5.8)
    panels = figure.subplot_mosaic("abcd;eeee")
    f = np.linspace(-5, 5, 401)
    p = density(drifting_flow(), np.tile(f[:, None], INDICES))  # (len(f), INDICES)
    for (left, right), index in {("a", "b"): 1, ("c", "d"): INDICES}.items():
        _density_panel(panels[left], f, norm.pdf(f), "f₀", BASE, f"GP at index {index}")
        marginal = p[:, index - 1]
        _density_panel(panels[right], f, marginal, "f₃", TRANSFORMED, f"TGP at index {index}")
    along = panels["e"]
    image = along.imshow(p, "Blues", aspect="auto", origin="lower", extent=(1, INDICES, -5, 5))
    along.set(title="The TGP's marginal at every index", xlabel="Index", ylabel="f₃")
    along.grid(False)
    figure.colorbar(image, pad=0.01, aspect=15, label="p(f₃)")
    return figure, (
        "The GP has the same marginal everywhere, but a flow that depends on the input only shifts "
        f"it at index 1 and splits it in two at index {INDICES}. Each column of the lower panel is "
        "the exact density at one index, so the change from left to right shows that the process "
        "is not stationary. The parameters are ours: all four of each block move linearly with "
        "the index, whereas PETGP and BATGP learn only a and b as networks of the input."
    )


def _density_panel(axes: Axes, f: Floats, p: Floats, name: str, shade: str, title: str) -> None:
    axes.plot(f, p, color=shade)
    axes.fill_between(f, p, color=shade, alpha=0.2, linewidth=0)
    axes.set(title=title, xlabel=name, ylabel=f"p({name})", xlim=(f[0], f[-1]))
    axes.set(xticks=[-4, -2, 0, 2, 4], ylim=(0, 0.43))  # one scale, just above N(0, 1)'s peak


def _joint_panel(axes: Axes, pairs: Floats, name: str, shade: str, title: str) -> None:
    axes.plot(*pairs.T, ".", color=shade, ms=3, mew=0, alpha=0.5, rasterized=True)
    axes.set(title=f"{title}: ρ = {spearmanr(pairs).statistic:.3f}", xlim=(-4, 4), ylim=(-4, 4))
    axes.set(xlabel=f"{name}(x)", ylabel=f"{name}(x′)")
