"""Smooth binary calibrators: logistic regressions on a class's log-odds, against the rest."""

from abc import abstractmethod
from functools import cache

import numpy as np
from scipy.interpolate import BSpline
from scipy.special import log_expit

from calibrant.calibrators.base import Calibrator, Rows
from calibrant.calibrators.gp_prior import log_odds
from calibrant.calibrators.temperature import LEAST_LOG_PROB, USUAL_TEMPERATURE, unusual_temperature
from calibrant.numerics import Floats, Labels, in_parts, log_softmax
from calibrant.numerics.laplace import under_prior
from calibrant.numerics.multinomial import Design, minimise
from calibrant.registry import register
from calibrant.runtime import progress

WIDEST = -LEAST_LOG_PROB * USUAL_TEMPERATURE  # log-odds, so that a mask is no wild outlier
WEAK = 0.01  # the precision of a weight's prior. It matters only if the rows separate a class.
INTERVALS = 16  # of the spline
STIFFNESSES = (1e4, 1e3, 1e2, 10.0, 1.0, 0.1)  # among which the spline chooses


def _design(x: Floats, features: Floats, counts: Floats) -> Design:
    """logit q = x + φ · w, for log-odds x (N,) and features φ (N, P)."""
    offset, shared = (np.stack([np.zeros_like(a), a], axis=1) for a in (x, features))
    return Design(offset, shared=shared, common=np.empty((len(x), 0))).counting(counts)


def _mode(x: Floats, features: Floats, is_class: Labels, counts: Floats) -> Floats:
    return minimise(_design(x, features, counts), is_class, np.full(features.shape[1], WEAK))[0]


class Logistic(Calibrator):
    """qₖ ∝ σ(xₖ + φ(xₖ) · wₖ), for the log-odds xₖ of class k. A subclass gives φ."""

    takes_weights = True

    @abstractmethod
    def features(self, x: Floats) -> Floats:
        """φ (N, P), of one class's log-odds (N,)."""

    def weights(self, x: Floats, is_class: Labels, counts: Floats) -> Floats:
        return _mode(x, self.features(x), is_class, counts)

    def learn(self, held_out: Rows, train: Rows | None) -> None:
        z, y = held_out
        self.temperature_ = unusual_temperature(held_out)
        x = self._log_odds(z)
        classes = progress.each(range(x.shape[1]), "class")
        self.weights_ = np.array(
            [self.weights(x[:, k], (y == k).astype(int), held_out.weights) for k in classes]
        )

    def recalibrate(self, logits: Floats) -> Floats:
        return self._curves(self._log_odds(logits))

    def _curves(self, x: Floats) -> Floats:
        columns = zip(x.T, self.weights_, strict=True)
        return log_expit(x + np.column_stack([self.features(own) @ w for own, w in columns]))

    def _log_odds(self, logits: Floats) -> Floats:
        x = in_parts(lambda z: log_odds(log_softmax(z / self.temperature_)), logits)
        return x.clip(-WIDEST, WIDEST, out=x)


@register("calibrator", "platt", family="logistic", title="Platt scaling")
class Platt(Logistic):
    """σ(b + ax) (Platt 1999)."""

    def features(self, x: Floats) -> Floats:
        return np.vander(x, 2, increasing=True)


@register("calibrator", "quadratic", family="logistic", title="Quadratic scaling")
class Quadratic(Logistic):
    """σ(b + a₁x + a₂x²). A parabola turns, so x is held within the calibration rows' range."""

    def features(self, x: Floats) -> Floats:
        return np.vander(x, 3, increasing=True)

    def learn(self, held_out: Rows, train: Rows | None) -> None:
        super().learn(held_out, train)
        x = self._log_odds(held_out.logits)
        self.range_ = np.array([x.min(axis=0), x.max(axis=0)])

    def recalibrate(self, logits: Floats) -> Floats:
        return self._curves(self._log_odds(logits).clip(*self.range_))


@register("calibrator", "beta", family="logistic", title="Beta calibration")
class BetaCalibration(Logistic):
    """σ(c + a log p − b log(1 − p)), with a and b at least 0 (Kull et al. 2017).

    The weights are c, a − 1 and b − 1.
    """

    def features(self, x: Floats) -> Floats:
        return np.c_[np.ones_like(x), log_expit(x), -log_expit(-x)]

    def weights(self, x: Floats, is_class: Labels, counts: Floats) -> Floats:
        phi, w, free = self.features(x), np.zeros(3), np.ones(3, bool)
        while True:
            offset = x + phi[:, ~free] @ w[~free]
            w[free] = _mode(offset, phi[:, free], is_class, counts)
            if w[1:].min() >= -1:
                return w
            falling = 1 + w[1:].argmin()
            w[falling], free[falling] = -1, False


@register("calibrator", "spline", family="logistic", title="Spline calibration")
class Spline(Logistic):
    """`platt`, plus a cubic spline in asinh x (after Lucena 2018, and Eilers and Marx 1996).

    The prior of the spline's second differences has the precision of greatest marginal likelihood.
    """

    def features(self, x: Floats) -> Floats:
        return np.c_[np.ones_like(x), x, bends()(np.arcsinh(x))]

    def weights(self, x: Floats, is_class: Labels, counts: Floats) -> Floats:
        phi = self.features(x)
        design = _design(x, phi, counts)
        priors = [np.r_[WEAK, WEAK, np.full(phi.shape[1] - 2, each)] for each in STIFFNESSES]
        modes, evidences = zip(*(under_prior(design, is_class, p) for p in priors), strict=True)
        return modes[np.argmax(evidences)]


@cache
def bends() -> BSpline:
    """A spline for each second difference of the coefficients, in which it alone is 1."""
    step = 2 * np.arcsinh(WIDEST) / INTERVALS
    knots = step * np.arange(-3, INTERVALS + 4) - np.arcsinh(WIDEST)
    return BSpline(knots, np.linalg.pinv(np.diff(np.eye(INTERVALS + 3), 2, axis=0)), 3)
