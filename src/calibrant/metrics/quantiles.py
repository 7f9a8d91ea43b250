"""A regression's prediction that is known only by some quantiles, or by samples."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from calibrant.errors import InputError
from calibrant.metrics.distributions import as_targets, refuse_rows
from calibrant.numerics import Floats, Labels

FARTHEST = 1e6  # of a normal score, for a target that a quantile function never reaches


class Undetermined(InputError):
    """A metric asked for something that quantiles or samples do not settle."""


@dataclass(frozen=True)
class Quantiles:
    """Between and beyond the `levels`, a quantile is linear in the normal score Φ⁻¹(level).

    That is exact for a Gaussian. Without a `centre`, the median stands for the mean.
    """

    levels: Floats  # (L,) rising, between 0 and 1
    values: Floats  # (N, L)
    centre: Floats | None = None  # (N,)

    def __post_init__(self) -> None:
        levels, values = as_levels(self.levels), np.asarray(self.values, np.float64)
        if len(levels) < 2 or (np.diff(levels) <= 0).any() or values.shape[1:] != levels.shape:
            raise InputError("give two or more rising levels, and a column of values for each.")
        refuse_rows(~np.isfinite(values).all(axis=1), "a quantile is NaN or inf")
        vars(self).update(levels=levels, values=np.sort(values, axis=1))

    @classmethod
    def of(cls, prediction: Any) -> "Quantiles":
        """Of any regression's prediction."""
        if isinstance(prediction, Quantiles):
            return prediction
        levels = scipy.special.ndtr(np.linspace(-4, 4, 33))
        return Quantiles(levels, prediction.quantiles(levels), prediction.mean)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Labels) -> Self:
        centre = None if self.centre is None else self.centre[rows]
        return replace(self, values=self.values[rows], centre=centre)

    @property
    def mean(self) -> Floats:
        return self.quantiles(0.5)[:, 0] if self.centre is None else self.centre

    def quantiles(self, levels: ArrayLike) -> Floats:
        """(N, L)."""
        return self.at(normal_scores(as_levels(levels)))

    def at(self, scores: Floats) -> Floats:
        """(N, S): the quantiles at S normal scores."""
        knots = normal_scores(self.levels)
        left = (knots.searchsorted(scores) - 1).clip(0, len(knots) - 2)
        share = ((scores - knots[left]) / np.diff(knots)[left]).round(10)  # so that a knot is exact
        return (1 - share) * self.values[:, left] + share * self.values[:, left + 1]

    def scores(self, targets: ArrayLike) -> Floats:
        """(N,): Φ⁻¹(P(Y ≤ yₙ)), the inverse of `at`."""
        y, knots = as_targets(targets, len(self)), normal_scores(self.levels)
        left = ((self.values <= y[:, None]).sum(axis=1) - 1).clip(0, len(knots) - 2)
        low, high = (self.values[np.arange(len(y)), left + step] for step in (0, 1))
        with np.errstate(divide="ignore", invalid="ignore"):
            share = np.nan_to_num(
                (y - low) / (high - low), nan=0.5, posinf=FARTHEST, neginf=-FARTHEST
            )
        return knots[left] + share * np.diff(knots)[left]

    def cdf(self, targets: ArrayLike) -> Floats:
        return scipy.special.ndtr(self.scores(targets))

    def log_density(self, targets: ArrayLike) -> Floats:
        raise Undetermined("quantiles and samples have no density, so no NLL. Use pinball.")

    def crps(self, targets: ArrayLike) -> Floats:
        raise Undetermined("a few quantiles do not settle the CRPS. Use pinball.")

    @property
    def std(self) -> Floats:
        raise Undetermined("a few quantiles do not settle the deviation. Use width.")

    def sample(self, count: int, seed: int = 0) -> Floats:
        raise Undetermined("a few quantiles do not settle the tails. Use the quantiles.")


class Samples(Quantiles):
    """Of S sorted samples, number s is the quantile at s / (S + 1)."""

    @classmethod
    def from_draws(cls, draws: ArrayLike) -> Self:
        """From (N, S)."""
        values = np.asarray(draws, np.float64)
        count = values.shape[-1]
        return cls(np.arange(1, count + 1) / (count + 1), values, values.mean(axis=-1))

    @property
    def std(self) -> Floats:
        return self.values.std(axis=1)

    def crps(self, targets: ArrayLike) -> Floats:
        """(N,): E|Y − y| − E|Y − Y′| / 2, of the samples' own distribution."""
        count, y = len(self.levels), as_targets(targets, len(self))
        spread = self.values @ (2 * np.arange(count) + 1 - count) / count**2
        return np.abs(self.values - y[:, None]).mean(axis=1) - spread


def as_levels(levels: ArrayLike) -> Floats:
    taus = np.atleast_1d(np.asarray(levels, np.float64))
    if taus.ndim != 1 or not (taus.size and ((taus > 0) & (taus < 1)).all()):
        raise InputError(f"the levels are {levels!r}. Give some between 0 and 1, such as 0.05.")
    return taus


def normal_scores(levels: Floats) -> Floats:
    return scipy.special.ndtri(levels)
