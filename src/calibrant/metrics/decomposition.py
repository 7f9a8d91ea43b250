"""A proper score as calibration + refinement (thesis 2.2.2).

Refinement is the score that remains after recalibration, and calibration is the rest. Bins cannot
cover a simplex of many classes, so the recalibration is softmax(β log p + b), fitted by NLL to the
scored rows themselves. It misses faults of any other shape, and gains about K / 2N nats by chance.
"""

import hashlib
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from calibrant.metrics.distributions import Categorical, as_labels, floor_under, with_floor
from calibrant.metrics.scores import brier, nll
from calibrant.numerics import Floats, Labels
from calibrant.numerics.multinomial import Design, minimise
from calibrant.registry import register


class Scores(NamedTuple):
    nll: float
    brier: float


_latest: dict[bytes, Scores] = {}  # so that the four metrics share one fit


@register("metric", "nll_calibration", family="classification", title="NLL calibration")
def nll_calibration(prediction: Categorical, labels: ArrayLike) -> float:
    """The part of the NLL that recalibration removes."""
    return nll(prediction, labels) - nll_refinement(prediction, labels)


@register("metric", "nll_refinement", family="classification", title="NLL refinement")
def nll_refinement(prediction: Categorical, labels: ArrayLike) -> float:
    """The part of the NLL that remains."""
    return min(_recalibrated(prediction, labels).nll, nll(prediction, labels))


@register("metric", "brier_calibration", family="classification", title="Brier calibration")
def brier_calibration(prediction: Categorical, labels: ArrayLike) -> float:
    """The part of the Brier score that recalibration removes."""
    return brier(prediction, labels) - brier_refinement(prediction, labels)


@register("metric", "brier_refinement", family="classification", title="Brier refinement")
def brier_refinement(prediction: Categorical, labels: ArrayLike) -> float:
    """The part of the Brier score that remains."""
    return min(_recalibrated(prediction, labels).brier, brier(prediction, labels))


def _recalibrated(prediction: Categorical, labels: ArrayLike) -> Scores:
    y = as_labels(labels, *prediction.log_probs.shape)
    key = hashlib.sha256(np.ascontiguousarray(prediction.log_probs).data).digest() + y.tobytes()
    scores = _latest.get(key) or _fit(prediction.log_probs, y)
    _latest.clear()
    _latest[key] = scores
    return scores


def _fit(log_probs: Floats, y: Labels) -> Scores:
    is_mask = np.isfinite(nll(Categorical(log_probs), y))
    x = with_floor(log_probs, floor_under(log_probs, is_mask))
    # Where the NLL is huge the softmax is saturated, and has no curvature to steer by.
    x /= max(1.0, nll(Categorical.from_logits(x), y))
    design = Design(x, shared=x[..., None], common=np.ones((len(y), 1)))
    weights, _ = minimise(design, y, precision=design.join(0.0, 0.0))
    best = Categorical.from_logits(design.logits(weights))
    return Scores(nll(best, y), brier(best, y))
