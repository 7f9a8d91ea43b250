"""The test of calibration in one sentence: whether, in which way, and by how much."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from calibrant.metrics.arguments import Weights
from calibrant.metrics.faults import LIKELIEST, POOLED, Finding, Prediction, corrected, findings
from calibrant.runtime.text import one_line

FALSE_ALARMS = 0.05
OF_SHAPE = ("shape", "tails")  # any large fault bends the shape too, so these are named last


class Verdict(NamedTuple):
    status: Literal["calibrated", "trivial", "miscalibrated"]
    p: float
    text: str


def verdict(
    prediction: Prediction,
    truth: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    sample_weight: Weights = None,
    classes: Sequence[str] = (),
    among: int = 1,
) -> Verdict:
    """What `calibrant score` says first.

    Args:
        classes: The names of the classes or labels.
        among: How many verdicts are given together, such as one for each month. The p-value is
            corrected for that number.
    """
    found = findings(prediction, truth, groups, sample_weight)
    p = corrected(min(each.p for each in found), among)
    chance = f"(p = {p:.2g})" if p >= 1e-4 else "(p < 0.0001)"
    if p >= FALSE_ALARMS:
        return Verdict("calibrated", p, f"Calibrated, as far as these rows can tell {chance}.")
    clear = [each for each in found if corrected(each.p, among) < FALSE_ALARMS]
    large = [each for each in clear if abs(each.size) > 1]
    worst = max(large or clear, key=lambda each: each.gap / (1 + (each.fault in OF_SHAPE)))
    name = one_line(
        classes[worst.subject] if classes and worst.subject >= 0 else f"{worst.subject}"
    )
    if np.ndim(truth) == 2 and np.shape(truth)[1] > 1:
        subject = "the labels" if worst.subject == POOLED else f"label {name}"
    else:
        subject = f"class {name}"
    fault = _in_words(worst, subject)
    if large:
        return Verdict("miscalibrated", p, f"Not calibrated {chance}: {fault}.")
    text = f"Nearly calibrated, with a fault that is real {chance} but trivial: {fault}."
    return Verdict("trivial", p, text)


def _in_words(found: Finding, subject: str) -> str:
    expected, observed = _percent(found.expected), _percent(found.observed)
    gap = f"{100 * found.gap:.{1 if found.gap >= 0.01 else 2}f} points on average"
    is_up = found.size > 0
    confident = "underconfident" if is_up else "overconfident"
    match found.fault:
        case "rate" if found.subject == LIKELIEST:
            return f"it is {confident}, with a confidence of {expected} for {observed} right"
        case "slope" | "shape" if found.subject == LIKELIEST:
            return f"its accuracy follows another curve than its confidence, off by {gap}"
        case "rate":
            level = "low" if is_up else "high"
            return f"its base rate of {subject} is too {level}, at {expected} for a true {observed}"
        case "slope":
            return f"it is {confident} about {subject}, by {gap}"
        case "shape":
            return f"its curve for {subject} has the wrong shape, off by {gap}"
        case "bias":
            return (
                f"it predicts too {'low' if is_up else 'high'}, as {observed} of the targets lie "
                f"in its top {expected}"
            )
        case "spread":
            return (
                f"it is too {'narrow' if is_up else 'wide'}, as its {_percent(1 - found.expected)} "
                f"intervals hold {_percent(1 - found.observed)} of the targets"
            )
        case "trend":
            return f"its predictions vary too {'little' if is_up else 'much'}, off by {gap}"
        case "widths":
            return f"its widths vary too {'little' if is_up else 'much'}, off by {gap}"
    return f"its errors have another skew or other tails than it says, off by {gap}"


def _percent(share: float) -> str:
    """With the digits that tell it from 0 and from 100%."""
    decimals = 1 if min(share, 1 - share) >= 0.01 else 3
    return f"{round(100 * share, decimals):g}%"
