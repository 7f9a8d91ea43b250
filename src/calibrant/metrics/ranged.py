"""A regression's prediction of a target that is never negative, or is a whole number, or both."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from calibrant.metrics.distributions import as_targets
from calibrant.numerics import Floats, Labels, row_parts

if TYPE_CHECKING:
    from calibrant.metrics.continuous import GaussianMixture

ATOMS = 64  # that stand for each component, in a mean or a CRPS
SURPRISE = 1e-4  # the chance of a target out of the range, so that one leaves the NLL finite
WIDEST_ROUNDED = 1e5  # deviation, beyond which a whole number's chance is lost in rounding


@dataclass(frozen=True)
class Ranged:
    """y = max(z, least), rounded if it `is_whole`, for z from a mixture.

    So that its NLL compares with any other, a whole number's chance counts as a density over a
    width of 1, and that of any other `least` over `least_width`.
    """

    latent: "GaussianMixture"
    least: float = -np.inf
    is_whole: bool = False
    least_width: float = 1.0

    def __len__(self) -> int:
        return len(self.latent)

    def take(self, rows: Labels) -> Self:
        return replace(self, latent=self.latent.take(rows))

    @property
    def mean(self) -> Floats:
        return self._by_atoms(lambda w, atoms, _: (w * atoms).sum(axis=1))

    @property
    def std(self) -> Floats:
        def deviation(w: Floats, atoms: Floats, _: slice) -> Floats:
            return np.hypot.reduce(w**0.5 * (atoms - (w * atoms).sum(axis=1)[:, None]), axis=1)

        return self._by_atoms(deviation)

    def crps(self, targets: ArrayLike) -> Floats:
        """(N,): E|Y − y| − ∫ F (1 − F)."""
        y = as_targets(targets, len(self))

        def score(w: Floats, atoms: Floats, rows: slice) -> Floats:
            below = np.take_along_axis(w, atoms.argsort(axis=1), axis=1).cumsum(axis=1)[:, :-1]
            spread = (below * (1 - below) * np.diff(np.sort(atoms, axis=1))).sum(axis=1)
            return (w * np.abs(atoms - y[rows, None])).sum(axis=1) - spread

        return self._by_atoms(score)

    def log_density(self, targets: ArrayLike) -> Floats:
        y = as_targets(targets, len(self))
        density = self.latent.log_density(y)
        if self.is_whole:
            found = self._log_chance(np.where(y == self.least, -np.inf, y - 0.5), y + 0.5)
            found = np.where(self.latent.scales.min(axis=1) > WIDEST_ROUNDED, density, found)
        else:
            at_least = self._log_chance(np.full(len(y), -np.inf), y) - np.log(self.least_width)
            found = np.where(y == self.least, at_least, density)
        return np.where(y == self._snapped(y), found, density + np.log(SURPRISE))

    def cdf(self, targets: ArrayLike) -> Floats:
        y = as_targets(targets, len(self))
        return self.latent.cdf(np.floor(y) + 0.5 if self.is_whole else y) * (y >= self.least)

    def quantiles(self, levels: ArrayLike) -> Floats:
        return self._snapped(self.latent.quantiles(levels))

    def sample(self, count: int, seed: int = 0) -> Floats:
        return self._snapped(self.latent.sample(count, seed))

    def _snapped(self, z: Floats) -> Floats:
        return np.maximum(z.round() if self.is_whole else z, self.least) + 0.0  # and never −0

    def _log_chance(self, low: Floats, high: Floats) -> Floats:
        """(N,): log P(low < z ≤ high). Each component is taken from its nearer tail."""
        z = self.latent
        a, b = ((end[:, None] - z.means) / z.scales for end in (low, high))
        inner, outer = (
            scipy.special.log_ndtr(np.minimum(b, -a)),
            scipy.special.log_ndtr(np.minimum(a, -b)),
        )
        with np.errstate(divide="ignore"):
            parts = np.log(z.weights) + inner + np.log(-np.expm1(np.minimum(outer - inner, 0)))
        return np.logaddexp.reduce(parts, axis=1)

    def _by_atoms(self, of: Callable[[Floats, Floats, slice], Floats]) -> Floats:
        """(N,): `of` the weights and the values (n, C × ATOMS) of a few rows at a time."""
        z, nodes, found = self.latent, scipy.special.ndtri((np.arange(ATOMS) + 0.5) / ATOMS), []
        for rows in row_parts(z.means, 2**12):
            atoms = z.means[rows, :, None] + z.scales[rows, :, None] * nodes / nodes.std()
            weights = z.weights[rows].repeat(ATOMS, axis=1) / ATOMS
            found.append(of(weights, self._snapped(atoms).reshape(weights.shape), rows))
        return np.concatenate(found)
