"""Recalibrating any regression's predictions, on rows that its model was not trained on."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from calibrant.errors import InputError
from calibrant.metrics import GaussianMixture, Quantiles
from calibrant.metrics.arguments import Weights, as_weights, effective_count
from calibrant.metrics.continuous import Continuous
from calibrant.metrics.distributions import as_groups, as_targets
from calibrant.metrics.quantiles import FARTHEST, as_levels, normal_scores
from calibrant.numerics import Floats, Labels
from calibrant.numerics.conformal import covering_row, fewest_units
from calibrant.registry import register

LEVELS = (0.025, 0.5, 0.975)
FURTHER_LEVELS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.99, 0.995)
MOST_KNOTS = 1000  # of the isotonic map
OUTLYING = 100  # times the usual z-score: such a row was given next to no spread
ON_A_QUANTILE = 0.02  # the share of targets past which that is no accident, as with counts
NO_WIDTH = 1e-6  # of the usual width
SLACK = 1e-4  # of a shift that several targets share, so that rounding does not leave them out


class TooFewRows(InputError):
    """For this method at these levels. A comparison carries on without it."""


@register("recalibrator", "uncalibrated", family="reference")
class Recalibrator:
    """It leaves predictions as they are. A new one writes `learn` and `recalibrate`.

    `levels` are those of the quantiles that `predict` gives.
    """

    def __init__(self, levels: Sequence[float] = LEVELS) -> None:
        self.levels = sorted(set(as_levels(levels).round(12).tolist()))

    def fit(
        self,
        prediction: Continuous,
        targets: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        sample_weight: Weights = None,
    ) -> Self:
        """The rows of one of `groups` (N,) may be alike, so together they count as one."""
        y, w = as_targets(targets, len(prediction)), as_weights(sample_weight, len(prediction))
        kept = np.flatnonzero(w)
        units = np.unique(as_groups(groups, len(y))[kept], return_inverse=True)[1]
        self.learn(Quantiles.of(prediction).take(kept), y[kept], w[kept] / w[kept].mean(), units)
        self.rows_ = len(kept)
        return self

    def predict(self, prediction: Continuous) -> Continuous:
        """The recalibrated prediction, whose mean is as it was."""
        if type(self) is Recalibrator:
            return prediction
        given = Quantiles.of(prediction)
        return Quantiles(np.array(self.levels), self.quantiles(given, self.levels), given.centre)

    def quantiles(self, prediction: Continuous, levels: ArrayLike) -> Floats:
        """(N, L)."""
        return self.recalibrate(Quantiles.of(prediction), as_levels(levels))

    def learn(self, prediction: Quantiles, y: Floats, weights: Floats, groups: Labels) -> None:
        """Fit to targets y (N,). The weights have a mean of 1, and the groups count from 0."""

    def recalibrate(self, prediction: Quantiles, levels: Floats) -> Floats:
        """New quantiles (N, L) at `levels` (L,)."""
        return prediction.quantiles(levels)


@register("recalibrator", "variance", family="map", title="Variance scaling")
class VarianceScaling(Recalibrator):
    """Every deviation times the one factor of least NLL: the root mean square of the z-scores."""

    def predict(self, prediction: Continuous) -> Continuous:
        if isinstance(prediction, GaussianMixture) and prediction.weights.shape[1] == 1:
            scales = self.scale_ * prediction.scales
            return GaussianMixture(prediction.weights, prediction.means, scales)
        return super().predict(prediction)

    def learn(self, prediction: Quantiles, y: Floats, weights: Floats, groups: Labels) -> None:
        z, rows = _z_scores(prediction, y)
        self.scale_ = float(np.sqrt(np.average(z**2, weights=weights[rows]))) or 1.0
        # Targets that sit on a quantile would fall outside the moment that it moved in.
        if (prediction.values == y[:, None]).any(axis=1) @ weights > ON_A_QUANTILE * len(y) + 1:
            self.scale_ = max(self.scale_, 1.0)

    def recalibrate(self, prediction: Quantiles, levels: Floats) -> Floats:
        return prediction.at(self.scale_ * normal_scores(levels))


@register("recalibrator", "isotonic", family="map", title="Isotonic quantiles")
class IsotonicQuantiles(Recalibrator):
    """The new quantile at τ is the old one below which the share τ of the targets fell.

    That inverts the isotonic regression of Kuleshov et al. (2018). Beyond the shares that the rows
    can show, the tails are Gaussian.
    """

    def learn(self, prediction: Quantiles, y: Floats, weights: Floats, groups: Labels) -> None:
        z, rows = _z_scores(prediction, y)
        worth = effective_count(np.bincount(groups[rows], weights[rows]))
        w, z = weights[rows][z.argsort()], np.sort(z)
        shares = (worth * (w.cumsum() - w / 2) / w.sum() + 0.5) / (worth + 1)  # or n / (N + 1)
        inner = np.linspace(shares[0], shares[-1], min(len(z), MOST_KNOTS))
        steps, (low, high) = np.arange(1, 31) / 10, normal_scores(shares[[0, -1]])
        self.shares_ = np.r_[
            scipy.special.ndtr(low - steps[::-1]), inner, scipy.special.ndtr(high + steps)
        ]
        tail = np.sqrt(np.cov(z, aweights=w, ddof=0)) * steps
        self.scores_ = np.r_[z[0] - tail[::-1], np.interp(inner, shares, z), z[-1] + tail]

    def recalibrate(self, prediction: Quantiles, levels: Floats) -> Floats:
        return prediction.at(np.interp(levels, self.shares_, self.scores_))


@register("recalibrator", "conformal", family="conformal", title="Conformal quantiles")
class ConformalQuantiles(Recalibrator):
    """Each quantile, moved by an order statistic of its errors (Romano et al. 2019).

    If new rows, or groups, are exchangeable with these, a central interval covers at least its
    stated share.
    """

    def learn(self, prediction: Quantiles, y: Floats, weights: Floats, groups: Labels) -> None:
        levels = np.unique([*self.levels, *FURTHER_LEVELS])
        errors = (y[:, None] - prediction.quantiles(levels)) / self._units(prediction)
        pairs = zip(levels, errors.T, strict=True)
        shifts = np.array([_shift(level, own, weights, groups) for level, own in pairs])
        self.known_, self.shifts_ = levels[~np.isnan(shifts)], shifts[~np.isnan(shifts)]
        if not np.isin(self.levels, self.known_).all():
            needed = fewest_units(max(self.levels[-1], 1 - self.levels[0]))
            count = groups.max() + 1
            uneven = ", which count unequally" if count >= needed else ""
            raise TooFewRows(
                f"conformal quantiles at these levels need {needed} calibration "
                f"{'rows' if count == len(y) else 'groups'}, and there are {count}{uneven}. "
                "Give more, or narrower intervals."
            )

    def recalibrate(self, prediction: Quantiles, levels: Floats) -> Floats:
        is_level = np.isclose(levels[:, None], self.known_)
        if not is_level.any(axis=1).all():
            known = ", ".join(f"{level:g}" for level in self.known_)
            raise InputError(f"this conformal fit has only the levels {known}. Ask for those.")
        shifts = self._units(prediction) * self.shifts_[is_level.argmax(axis=1)]
        return np.sort(prediction.quantiles(levels) + shifts)

    def _units(self, prediction: Quantiles) -> Floats | float:
        """In which each row's errors are measured."""
        return 1.0


@register("recalibrator", "scaled_conformal", family="conformal", title="Scaled conformal")
class ScaledConformalQuantiles(ConformalQuantiles):
    """Conformal quantiles that move in proportion to each row's own width (Sesia and Candès 2020).

    So large and small series are each covered. A row of no width counts as a narrow one.
    """

    def learn(self, prediction: Quantiles, y: Floats, weights: Floats, groups: Labels) -> None:
        widths = _widths(prediction)
        wide = widths[widths > NO_WIDTH * np.quantile(widths, 0.9)]
        self.narrow_ = float(np.quantile(wide, 0.1)) if len(wide) else 1.0
        super().learn(prediction, y, weights, groups)

    def _units(self, prediction: Quantiles) -> Floats:
        widths = _widths(prediction)[:, None]
        return np.where(widths > NO_WIDTH * self.narrow_, widths, self.narrow_)


def _widths(prediction: Quantiles) -> Floats:
    """(N,), between the outermost quantiles that are given, but within the central 95%."""
    return np.ptp(prediction.quantiles(prediction.levels[[0, -1]].clip(0.025, 0.975)), axis=1)


def _z_scores(prediction: Quantiles, y: Floats) -> tuple[Floats, Labels]:
    """Those of the rows that have a spread to be mended, and which rows those are."""
    z = prediction.scores(y)
    is_spread = (np.ptp(prediction.values, axis=1) > 0) & (np.abs(z) < FARTHEST / 1000)
    if not is_spread.any():
        raise TooFewRows("no row has a spread that could be scaled. Use conformal.")
    sizes = np.abs(z[is_spread & (z != 0)])
    usual = np.median(sizes) if len(sizes) else 0
    rows = np.flatnonzero(is_spread & (np.abs(z) <= OUTLYING * usual))
    return z[rows], rows


def _shift(level: float, errors: Floats, weights: Floats, groups: Labels) -> float:
    """What to add to the quantile at `level`, or NaN if the rows are too few to tell."""
    outward = -1 if level < 0.5 else 1
    order = np.argsort(outward * errors)
    row = covering_row(max(level, 1 - level), weights[order], groups[order])
    if row == len(errors):
        return np.nan
    shift = errors[order[row]]
    is_tied = np.isclose(errors, shift, 1e-9, 0).sum() > 1
    return shift + outward * SLACK * abs(shift) * is_tied
