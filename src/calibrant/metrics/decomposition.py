"""A proper score as calibration + refinement (thesis 2.2.2).

Refinement is the score that remains after recalibration, and calibration is the rest. Bins cannot
cover a simplex of many classes, so the recalibration is softmax(β log p + b), fitted by NLL to the
scored rows themselves. It misses faults of any other shape, and gains about K / 2N nats by chance.
"""

import hashlib
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from calibrant.metrics.arguments import Forecast, Weights, as_weights, checked
from calibrant.metrics.distributions import Categorical, floor_under, with_floor
from calibrant.metrics.multilabel import over_labels
from calibrant.metrics.scores import brier, nll
from calibrant.numerics import Floats, Labels
from calibrant.numerics.multinomial import Design, minimise
from calibrant.registry import register


class Scores(NamedTuple):
    nll: float
    brier: float


_latest: dict[bytes, tuple[Scores, Scores]] = {}  # so that the four metrics share one fit


@register("metric", "nll_calibration", family="classification", title="NLL calibration")
@over_labels
def nll_calibration(
    prediction: Forecast, labels: ArrayLike, *, sample_weight: Weights = None
) -> float:
    """The part of the NLL that recalibration removes."""
    whole, left = _before_and_after(prediction, labels, sample_weight)
    return whole.nll - left.nll


@register("metric", "nll_refinement", family="classification", title="NLL refinement")
@over_labels
def nll_refinement(
    prediction: Forecast, labels: ArrayLike, *, sample_weight: Weights = None
) -> float:
    """The part of the NLL that remains."""
    return _before_and_after(prediction, labels, sample_weight)[1].nll


@register("metric", "brier_calibration", family="classification", title="Brier calibration")
@over_labels
def brier_calibration(
    prediction: Forecast, labels: ArrayLike, *, sample_weight: Weights = None
) -> float:
    """The part of the Brier score that recalibration removes."""
    whole, left = _before_and_after(prediction, labels, sample_weight)
    return whole.brier - left.brier


@register("metric", "brier_refinement", family="classification", title="Brier refinement")
@over_labels
def brier_refinement(
    prediction: Forecast, labels: ArrayLike, *, sample_weight: Weights = None
) -> float:
    """The part of the Brier score that remains."""
    return _before_and_after(prediction, labels, sample_weight)[1].brier


def _before_and_after(
    prediction: Forecast, labels: ArrayLike, sample_weight: Weights
) -> tuple[Scores, Scores]:
    p, y = checked(prediction, labels)
    w = as_weights(sample_weight, len(y))
    key = hashlib.sha256(np.ascontiguousarray(p.log_probs).data).digest() + np.r_[y, w].tobytes()
    if not (found := _latest.get(key)):
        before, after = _scores(p, y, w), _scores(_recalibrated(p, y, w), y, w)
        found = before, Scores(*map(min, after, before))
    _latest.clear()
    _latest[key] = found
    return found


def _scores(p: Categorical, y: Labels, w: Floats) -> Scores:
    return Scores(nll(p, y, sample_weight=w), brier(p, y, sample_weight=w))


def _recalibrated(p: Categorical, y: Labels, w: Floats) -> Categorical:
    is_mask = np.isfinite(nll(p, y, sample_weight=w))
    x = with_floor(p.log_probs, floor_under(p.log_probs, is_mask))
    # Where the NLL is huge the softmax is saturated, and has no curvature to steer by.
    x /= max(1.0, nll(Categorical.from_logits(x), y, sample_weight=w))
    design = Design(x, shared=x[..., None], common=np.ones((len(y), 1))).counting(w)
    weights, _ = minimise(design, y, precision=design.join(0.0, 0.0))
    return Categorical.from_logits(design.logits(weights))
