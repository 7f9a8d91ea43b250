"""What regressors predict: one distribution over the real line for each of N rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from calibrant.errors import InputError, NumericalFailure
from calibrant.metrics.distributions import as_targets, refuse_rows
from calibrant.metrics.quantiles import Quantiles, as_levels
from calibrant.metrics.ranged import Ranged
from calibrant.numerics import Floats, Labels

ATOMS, REACH = 256, 6.0  # a warped CRPS is a sum over so many, out to so many deviations
NODES = 40  # of the quadrature for a warped mean
RANGE = 2.0**200  # of a warp's table, up and down from its unit: a spline takes cubes


@dataclass(frozen=True)
class GaussianMixture:
    """p(y) = Σ_c w_c N(y; μ_c, σ_c²) for each row. The three arrays broadcast to (N, C)."""

    weights: Floats
    means: Floats
    scales: Floats

    def __post_init__(self) -> None:
        arrays = np.broadcast_arrays(*(np.asarray(a, np.float64) for a in vars(self).values()))
        weights, _, scales = arrays
        if weights.ndim != 2 or not weights.size:
            raise InputError(f"a mixture needs shape (rows, components), not {weights.shape}.")
        for array in arrays:
            refuse_rows(~np.isfinite(array).all(axis=1), "the mixture holds NaN or inf")
        refuse_rows((scales <= 0).any(axis=1), "a scale is not positive")
        normalised = (weights >= 0).all(axis=1) & np.isclose(weights.sum(axis=1), 1)
        refuse_rows(~normalised, "weights are negative or do not sum to one")
        vars(self).update(zip(list(vars(self)), arrays, strict=True))

    def __len__(self) -> int:
        return len(self.means)

    def take(self, rows: Labels) -> Self:
        return type(self)(self.weights[rows], self.means[rows], self.scales[rows])

    @property
    def mean(self) -> Floats:
        return (self.weights * self.means).sum(axis=1)

    @property
    def std(self) -> Floats:
        parts = np.hypot(self.scales, self.means - self.mean[:, None])
        return np.hypot.reduce(np.sqrt(self.weights) * parts, axis=1)

    def log_density(self, targets: ArrayLike) -> Floats:
        """(N,): log p(yₙ) of the mixture itself, not of a Gaussian with its moments."""
        log_normal = -(self._scores(targets) ** 2) / 2 - np.log(self.scales) - np.log(2 * np.pi) / 2
        with np.errstate(divide="ignore"):
            return np.logaddexp.reduce(np.log(self.weights) + log_normal, axis=1)

    def cdf(self, targets: ArrayLike) -> Floats:
        """(N,): P(Y ≤ yₙ)."""
        return (self.weights * scipy.special.ndtr(self._scores(targets))).sum(axis=1)

    def quantiles(self, levels: ArrayLike) -> Floats:
        """(N, L), for L levels between 0 and 1."""
        return np.column_stack([self._quantile(tau) for tau in as_levels(levels)])

    def sample(self, count: int, seed: int = 0) -> Floats:
        """(N, S) draws, independent between the rows."""
        random, rows = np.random.default_rng(seed), len(self.means)
        edges = self.weights.cumsum(axis=1)
        picks = np.array([e.searchsorted(e[-1] * random.random(count), "right") for e in edges])
        means, scales = (np.take_along_axis(a, picks, axis=1) for a in (self.means, self.scales))
        return means + scales * random.standard_normal((rows, count))

    def crps(self, targets: ArrayLike) -> Floats:
        """(N,): E|Y − y| − E|Y − Y′| / 2, in the closed form of Grimit et al. (2006)."""
        w, mu, sigma = self.weights, self.means, self.scales
        error = (w * _mean_absolute(self._scores(targets) * sigma, sigma)).sum(axis=1)
        spread = (w**2 * sigma).sum(axis=1) / np.sqrt(np.pi)  # each component with itself
        for c in range(1, w.shape[1]):
            rows = w[:, c] > 0
            gaps = mu[rows, :c] - mu[rows, c, None]
            apart = _mean_absolute(gaps, np.hypot(sigma[rows, :c], sigma[rows, c, None]))
            spread[rows] += w[rows, c] * (w[rows, :c] * apart).sum(axis=1)
        return error - spread

    def _scores(self, targets: ArrayLike) -> Floats:
        return (as_targets(targets, len(self.means))[:, None] - self.means) / self.scales

    def _quantile(self, tau: float) -> Floats:
        from scipy.optimize.elementwise import find_root

        heaviest = np.arange(len(self.means)), self.weights.argmax(axis=1)
        origin = self.means[heaviest]
        means = self.means - origin[:, None]  # or a tiny scale would be lost in rounding
        own = means + self.scales * scipy.special.ndtri(tau)
        if own.shape[1] == 1:
            return origin + own[:, 0]
        # The mixture's lies between those of its components, whose outermost may be very far out.
        # The root is therefore sought in asinh of the distance from the heaviest one's.
        centre, unit = own[heaviest], self.scales[heaviest]
        reach = np.arcsinh(np.abs(own - centre[:, None]).max(axis=1) / unit) + 1

        def excess(t: Floats, rows: Floats) -> Floats:
            n = rows.astype(np.int64)
            scores = ((centre[n] + unit[n] * np.sinh(t))[:, None] - means[n]) / self.scales[n]
            return (self.weights[n] * scipy.special.ndtr(scores)).sum(axis=1) - tau

        rows = np.arange(len(own), dtype=np.float64)
        root = find_root(excess, (-reach, reach), args=(rows,), tolerances={"xatol": 1e-12})
        return origin + centre + unit * np.sinh(root.x)


@dataclass(frozen=True)
class Warped:
    """y = G(z), for z from a mixture and an increasing G that is tabulated at `knots`.

    A table, unlike the flow that it came from, can be stored and scored without running any code.
    Where G is positive, a target of exactly 0 has the density at `zero`.
    """

    latent: GaussianMixture
    knots: Floats  # (J,) values of z
    values: Floats  # (J,) G there
    zero: float = 0.0

    @classmethod
    def from_table(
        cls, latent: GaussianMixture, knots: Floats, values: Floats, zero: float, unit: float = 1.0
    ) -> Self:
        """Without the knots at which G has overflowed, or no longer rises in floating point.

        `unit` is the rough size of the targets.
        """
        is_finite = np.abs(values) / RANGE < unit
        knots, values = knots[is_finite], values[is_finite]
        rise = values - np.maximum.accumulate(np.r_[-np.inf, values[:-1]])
        rises = rise > np.maximum(1e-13 * np.abs(values), unit / RANGE)
        if rises.sum() < 3:
            raise NumericalFailure("the warp of the targets is flat, or has overflowed")
        rises[0] = rises[1]
        return cls(latent, knots[rises], values[rises], zero)

    def __len__(self) -> int:
        return len(self.latent)

    def take(self, rows: Labels) -> Self:
        return replace(self, latent=self.latent.take(rows))

    @property
    def mean(self) -> Floats:
        """Eq. 5.33."""
        return self._expected(lambda y: y)

    @property
    def std(self) -> Floats:
        mean = self.mean[:, None]
        return np.sqrt(self._expected(lambda y: (y - mean) ** 2))

    def _expected(self, of: Callable[[Floats], Floats]) -> Floats:
        """(N,): E[of(Y)], by Gauss–Hermite quadrature in each component."""
        points, weights = np.polynomial.hermite_e.hermegauss(NODES)
        z = self.latent
        at_nodes = [(z.weights * of(self._warp(z.means + z.scales * t))).sum(1) for t in points]
        return weights @ at_nodes / weights.sum()

    def log_density(self, targets: ArrayLike) -> Floats:
        """(N,): log p(T(yₙ)) + log T′(yₙ), where T = G⁻¹."""
        y = as_targets(targets, len(self))
        y, within = self._in_range(np.where(y == 0, self.zero, y))
        with np.errstate(divide="ignore"):
            log_slope = np.log(self._inverse(within, nu=1).clip(0)) - np.log(self._unit)
        density = self.latent.log_density(self._inverse(within)) + log_slope
        return np.where(y == within, density, -np.inf)

    def cdf(self, targets: ArrayLike) -> Floats:
        return self.latent.cdf(self._inverse(self._in_range(as_targets(targets, len(self)))[1]))

    def quantiles(self, levels: ArrayLike) -> Floats:
        return self._warp(self.latent.quantiles(levels))

    def sample(self, count: int, seed: int = 0) -> Floats:
        return self._warp(self.latent.sample(count, seed))

    def crps(self, targets: ArrayLike) -> Floats:
        """(N,): E|Y − y| − ∫ F (1 − F), with the distribution cut into atoms evenly in z."""
        y = as_targets(targets, len(self))
        low, high = self.latent.quantiles(scipy.special.ndtr([-REACH, REACH])).T
        edges = np.linspace(low, high, ATOMS + 1)
        below = np.array([self.latent.cdf(z) for z in edges])  # (ATOMS + 1, N)
        atoms = self._warp((edges[1:] + edges[:-1]) / 2)
        error = (np.diff(below, axis=0) * np.abs(atoms - y)).sum(axis=0)
        return error - ((below * (1 - below))[1:-1] * np.diff(atoms, axis=0)).sum(axis=0)

    def _in_range(self, y: Floats) -> tuple[Floats, Floats]:
        """The targets, and the nearest values in the table, both in `_unit`s."""
        return y / self._unit, y.clip(self.values[0], self.values[-1]) / self._unit

    def _warp(self, z: Floats) -> Floats:
        return self._forward(z.clip(self.knots[0], self.knots[-1])).clip(self.values[0])

    @cached_property
    def _unit(self) -> float:
        """What brings the table within `RANGE`, whatever the size of the targets."""
        return max(np.abs(self.values).max() / RANGE, np.finfo(float).tiny)

    @cached_property
    def _forward(self) -> Callable[..., Floats]:
        return scipy.interpolate.PchipInterpolator(self.knots, self.values)

    @cached_property
    def _inverse(self) -> Callable[..., Floats]:
        return scipy.interpolate.PchipInterpolator(self.values / self._unit, self.knots)


Continuous = GaussianMixture | Warped | Ranged | Quantiles


def _mean_absolute(mean: Floats, scale: Floats) -> Floats:
    """E|X| for X ~ N(mean, scale²)."""
    t = mean / scale / np.sqrt(2)
    return mean * scipy.special.erf(t) + scale * np.sqrt(2 / np.pi) * np.exp(-(t**2))
