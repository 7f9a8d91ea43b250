"""Temperature scaling, alone and in a mixture. Neither changes which class is likeliest."""

import warnings

import numpy as np
from scipy.optimize import brentq, minimize_scalar, nnls
from scipy.special import logsumexp, softmax

from calibrant.calibrators.base import Calibrator, Rows
from calibrant.calibrators.scores import LARGEST_LOGIT
from calibrant.metrics import Categorical, brier
from calibrant.numerics import Floats, Labels, in_parts, log_softmax, row_parts
from calibrant.registry import register

# The search for T spans this factor either side of the logits' own spread.
SEARCH_FACTOR = 1e4
LEAST_LOG_PROB = -40.0  # so that one wild logit cannot set the scale of a correction
USUAL_TEMPERATURE = 5  # a network's T is within this factor of 1
NEWTON_STEPS = 12


@register("calibrator", "ts", family="scaling", title="Temperature scaling")
class TemperatureScaling(Calibrator):
    """softmax(z / T), with the T that minimises the held-out NLL (Guo et al. 2017).

    The NLL is convex in β = 1/T, so both recipes find the one root of its slope,
    (1/N) Σₙ (E_softmax(βzₙ)[zₙ] − zₙ,yₙ).
    """

    takes_weights = True

    def learn(self, held_out: Rows, train: Rows | None) -> None:
        z, y = held_out
        if temperature := newtons_temperature(z, y, held_out.weights):
            self.temperature_, self.converged_ = temperature, True
        else:
            self._find_root(z, y, held_out.weights)

    def recalibrate(self, logits: Floats) -> Floats:
        return logits / self.temperature_

    def _find_root(self, z: Floats, y: Labels, w: Floats) -> None:
        """Set T to the root of the NLL's slope, by Brent's method. Warn if there is no root."""
        margins = z - z[np.arange(len(y)), y, None]
        spread = float(np.ptp(z, axis=1).mean())
        if spread < 1 / LARGEST_LOGIT:  # as good as constant, so T makes no difference
            self.temperature_, self.converged_ = 1.0, True
            return

        def slope(log_t: float) -> float:
            return float((softmax(margins / np.exp(log_t), axis=1) * margins * w[:, None]).sum())

        # The range always holds T = 1, so that a fit never raises the NLL of its own rows.
        # Its low end follows the smallest margins, so a huge negative logit cannot raise it.
        coldest = np.log(min(_typical_least(np.abs(margins)) / SEARCH_FACTOR, 1))
        hottest = np.log(max(spread * SEARCH_FACTOR, 1))
        self.converged_ = slope(hottest) < 0 < slope(coldest)
        if self.converged_:
            self.temperature_ = float(np.exp(brentq(slope, coldest, hottest, xtol=1e-13)))
        elif margins.max() <= 0:
            self.temperature_ = 1.0
            warnings.warn(
                "No calibration row is misclassified, so the NLL has no minimum and T stays 1. "
                "Calibrate on more rows.",
                stacklevel=4,
            )
        else:
            self.temperature_ = float(np.exp(hottest if slope(hottest) >= 0 else coldest))
            warnings.warn(
                f"T reached its limit of {self.temperature_:.3g}. Are the logits no better than "
                "chance? Check that the labels follow the order of the columns.",
                stacklevel=4,
            )


@register("calibrator", "ets", family="scaling", title="Ensemble temperature scaling")
class EnsembleTemperatureScaling(Calibrator):
    """w₁ softmax(z / T) + w₂ softmax(z) + w₃ / K, with w on the simplex (Zhang et al. 2020).

    First T, then w, minimises the held-out Brier score.
    """

    takes_weights = True

    def learn(self, held_out: Rows, train: Rows | None) -> None:
        (z, y), w = held_out, held_out.weights
        by_nll = scaled_to(held_out)
        self.temperature_ = by_nll.temperature_
        if by_nll.converged_:
            best = minimize_scalar(
                lambda log_t: brier(Categorical.from_logits(z / np.exp(log_t)), y, sample_weight=w),
                bounds=np.log(by_nll.temperature_) + np.array([-2, 2]),
            )
            self.temperature_ = float(np.exp(best.x))
        # On the simplex the mixture's error is the mixture of the errors. Non-negative least
        # squares with Σ w ≈ 1 as one more equation gives a multiple of the best w.
        errors = np.vstack([self._errors(z[rows], y[rows], w[rows]) for rows in row_parts(z)])
        system = np.vstack([errors / np.sqrt(held_out.worth), np.ones(3)])
        weights, _ = nnls(system, np.r_[np.zeros(len(errors)), 1])
        self.weights_ = weights / weights.sum()

    def recalibrate(self, logits: Floats) -> Floats:
        return logsumexp(self._components(logits), axis=0, b=self.weights_[:, None, None])

    def _errors(self, z: Floats, y: Labels, w: Floats) -> Floats:
        """The R (3, 3) for which ‖Rv‖² is the summed squared error of the mixture by v."""
        errors = (np.exp(self._components(z)) - Categorical(z).is_label(y)) * np.sqrt(w)[:, None]
        return np.asarray(np.linalg.qr(errors.reshape(3, -1).T, mode="r"))

    def _components(self, z: Floats) -> Floats:
        """(3, N, K) log-probabilities."""
        return log_softmax(np.stack([z / self.temperature_, z, np.zeros_like(z)]))


def _typical_least(gaps: Floats) -> float:
    """The 10th percentile, over the rows of gaps (N, K), of each one's least positive gap."""
    least = gaps.min(axis=1, where=gaps > 0, initial=np.inf)
    return float(np.quantile(least[np.isfinite(least)], 0.1))


def scaled_to(rows: Rows) -> TemperatureScaling:
    """The `ts` of rows that a `fit` has already checked and copied."""
    scaling = TemperatureScaling()
    scaling.learn(rows, None)
    return scaling


def unusual_temperature(rows: Rows) -> float:
    """The T of `ts` if it is far from 1, or else 1.

    Methods that start from probabilities divide the logits by it, so that none rounds to 0 or 1.
    """
    with warnings.catch_warnings(action="ignore"):  # a T that has no optimum is not used
        ts = scaled_to(rows)
    is_unusual = ts.converged_ and abs(np.log(ts.temperature_)) > np.log(USUAL_TEMPERATURE)
    return ts.temperature_ if is_unusual else 1.0


def tempered_log_probs(logits: Floats, temperature: float) -> Floats:
    """log softmax(z / T) with a floor, which is the input of the methods that correct `ts`."""
    return in_parts(lambda z: log_softmax(z / temperature).clip(LEAST_LOG_PROB), logits)


def newtons_temperature(z: Floats, y: Labels, w: Floats) -> float | None:
    """A shortcut to the T of `ts`, in a few passes over the rows, or None if they do not settle.

    For gaps g = z − max z, the root has Σₙ E[gₙ] = Σₙ gₙ,yₙ. The left side is nearly a power of
    β, with the derivative Σₙ Var[gₙ], so Newton's method takes the logarithm of both.
    """
    top, beta = z.max(axis=1, keepdims=True), 1.0
    observed = (w * (z[np.arange(len(y)), y] - top[:, 0])).sum()
    with np.errstate(all="ignore"):
        for _ in range(NEWTON_STEPS):
            parts = [_moments(z[rows] - top[rows], w[rows], beta) for rows in row_parts(z)]
            expected, variance = np.sum(parts, axis=0)
            step = np.log(observed / expected) * expected / (beta * variance)
            if not np.isfinite(step):
                break
            beta *= np.exp(step.clip(-2, 2))
            if abs(step) < 1e-4:  # which leaves an error of about its square
                return float(1 / beta)
    return None


def _moments(gaps: Floats, w: Floats, beta: float) -> tuple[float, float]:
    """Σₙ E[gₙ] and Σₙ Var[gₙ] under softmax(βg), for gaps g (N, K) of weights w (N,)."""
    odds = beta * gaps
    totals = np.exp(odds, out=odds) @ np.ones(gaps.shape[1])
    means = np.vecdot(odds, gaps) / totals
    odds *= gaps
    return (w * means).sum(), (w * (np.vecdot(odds, gaps) / totals - means**2)).sum()
