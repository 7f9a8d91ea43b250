"""Platt scaling for many classes: softmax(Wz + b), without a penalty and with one."""

import warnings
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from calibrant.calibrators.base import Calibrator, Rows
from calibrant.calibrators.temperature import (
    LEAST_LOG_PROB,
    USUAL_TEMPERATURE,
    scaled_to,
    unusual_temperature,
)
from calibrant.numerics import Floats, in_parts, log_softmax
from calibrant.numerics.multinomial import Design, minimise
from calibrant.registry import register
from calibrant.runtime.memory import require_memory
from calibrant.settings import NonNegative

SOLVER_VECTORS = 12  # each with a number for every weight


def smoothed_log_probs(logits: Floats, rows: float) -> Floats:
    """log((1 − ε) softmax(z) + ε / K) with ε = 1 / (N + 1): N rows cannot vouch for less."""
    epsilon = 1 / (rows + 1)

    def smoothed(z: Floats) -> Floats:
        odds = np.exp(z - z.max(axis=1, keepdims=True))
        odds *= (1 - epsilon) / odds.sum(axis=1, keepdims=True)
        return np.log(odds + epsilon / z.shape[1])

    return in_parts(smoothed, logits)


def vector_design(x: Floats) -> Design:
    """x + b + diag(v) x. Class k's weights are (bₖ, vₖ)."""
    return Design(x, common=np.ones((len(x), 1)), own=x[..., None])


def matrix_design(x: Floats) -> Design:
    """x + b + Mx. Class k's weights are bₖ, then row k of M."""
    K = x.shape[1]
    require_memory(SOLVER_VECTORS * 8 * K**2, f"matrix scaling of {K:,} classes", "Use svs or ts.")
    return Design(x, common=np.c_[np.ones(len(x)), x])


def _ran_away(design: Design, weights: Floats) -> bool:
    """Whether the rows separate some classes, so that the likelihood has no maximum."""
    doubt, is_plausible = np.zeros(design.classes), np.zeros(design.classes, bool)
    for _, part in design.parts:
        before, after = log_softmax(part.offset), log_softmax(part.logits(weights))
        plausible = before > LEAST_LOG_PROB  # unlike a masked class, of which nothing is in doubt
        if after[plausible].min() < 5 * LEAST_LOG_PROB:
            return True
        doubt += (np.exp(after) * -np.expm1(after)).sum(axis=0)
        is_plausible |= plausible.any(axis=0)
    return bool((doubt[is_plausible] < 1e-3).any())


class Affine(Calibrator):
    """A convex correction to temperature scaling, from zero."""

    takes_weights = True

    @abstractmethod
    def design(self, tempered: Floats) -> Design:
        """The model, for logits (N, K) that have been divided by T."""

    def penalty(self, design: Design) -> Floats:
        """λ for each weight, in Σₙ NLLₙ + Σ λw²."""
        return design.join(0.0, 0.0)

    def learn(self, held_out: Rows, train: Rows | None) -> None:
        z, y = held_out
        self.rows_, self.temperature_ = held_out.worth, scaled_to(held_out).temperature_
        design = self.design(z / self.temperature_).counting(held_out.weights)
        penalty = self.penalty(design)
        self.weights_, self.converged_ = minimise(design, y, precision=2 * penalty)
        self.diverged_ = not penalty.all() and (
            not self.converged_ or _ran_away(design, self.weights_)
        )
        if self.diverged_:
            self.converged_ = False
            warnings.warn(
                "The fit ran towards infinite weights, with no penalty and too few rows to stop "
                "it, so it cannot be recommended or saved. svs and sms have a penalty.",
                stacklevel=3,
            )

    def recalibrate(self, logits: Floats) -> Floats:
        return self.design(logits / self.temperature_).logits(self.weights_)


@register("calibrator", "vs", family="scaling", title="Vector scaling")
class VectorScaling(Affine):
    """softmax(Wz + b) with W diagonal, by maximum likelihood (Guo et al. 2017)."""

    def design(self, tempered: Floats) -> Design:
        return vector_design(tempered)


@register("calibrator", "ms", family="scaling", title="Matrix scaling")
class MatrixScaling(Affine):
    """softmax(Wz + b), by maximum likelihood: the point estimate of Table 4.1 (eq. 4.9).

    Like the Bayesian model beside it there, `thesis` fits on the network's training rows.
    """

    def design(self, tempered: Floats) -> Design:
        return matrix_design(tempered)

    def learn(self, held_out: Rows, train: Rows | None) -> None:
        own = train if self.recipe == "thesis" else None
        self.fitted_on_train_ = own is not None
        super().learn(own or held_out, None)


@register("calibrator", "svs", family="scaling", title="Structured vector scaling")
class StructuredVectorScaling(Affine):
    """softmax((I + diag v) x + b), for x the smoothed log-probabilities of `ts`.

    It minimises the mean NLL + (K / N)(‖b‖² + ‖v‖²) (Berta et al. 2026).
    """

    def design(self, tempered: Floats) -> Design:
        return vector_design(smoothed_log_probs(tempered, self.rows_))

    def penalty(self, design: Design) -> Floats:
        return design.join(0.0, float(design.classes))


@register("calibrator", "sms", family="scaling", title="Structured matrix scaling")
class StructuredMatrixScaling(Affine):
    """`svs`, plus Mx for M zero on its diagonal, at a penalty of (K (K − 1) / N) ‖M‖²."""

    def design(self, tempered: Floats) -> Design:
        return matrix_design(smoothed_log_probs(tempered, self.rows_))

    def penalty(self, design: Design) -> Floats:
        K = design.classes
        return design.join(0.0, np.c_[np.full(K, K), np.where(np.eye(K), K, K * (K - 1.0))])


@register("calibrator", "dirichlet", family="scaling", title="Dirichlet calibration")
@dataclass(kw_only=True)
class DirichletCalibration(Affine):
    """softmax(W log p + b), by the mean NLL + λ Σᵢ≠ⱼ Wᵢⱼ² + μ ‖b‖² (Kull et al. 2019).

    Args:
        off_diagonal: λ.
        bias: μ.
    """

    off_diagonal: NonNegative = 1e-3
    bias: NonNegative = 1e-3

    def learn(self, held_out: Rows, train: Rows | None) -> None:
        self.rescaling_ = unusual_temperature(held_out)
        super().learn(held_out, train)

    def design(self, tempered: Floats) -> Design:
        rest = self.temperature_ / self.rescaling_
        log_p = log_softmax(tempered * rest).clip(LEAST_LOG_PROB * USUAL_TEMPERATURE)
        return Design(log_p / rest, common=matrix_design(log_p).common)

    def penalty(self, design: Design) -> Floats:
        K = design.classes
        each = np.c_[np.full(K, self.bias), self.off_diagonal * (1 - np.eye(K))]
        return design.join(0.0, self.rows_ * each)
