"""Choosing among fits, and telling one that has collapsed.

A collapsed fit is unsure of everything, so its ECE and even its NLL can be the best of all.
Only its accuracy gives it away.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from calibrant.calibrators.base import Rows
from calibrant.errors import NumericalFailure
from calibrant.numerics import Floats

STANDARD_ERRORS = 3  # by which a loss of accuracy must exceed 0, to be more than noise
NEAR_THE_BEST = 0.01  # the share of the best accuracy that the chosen candidate may lack


@dataclass(frozen=True)
class Tried:
    """A candidate, on the rows that choose."""

    loss: float
    is_right: NDArray[np.bool_]  # (N,)


def is_right(logits: Floats, rows: Rows) -> NDArray[np.bool_]:
    return logits.argmax(axis=1) == rows.labels


def loses_accuracy(before: NDArray, after: NDArray, rows: Rows, share: float) -> bool:
    """Whether more than that share of the accuracy is lost, and by more than noise."""
    lost, w = before.astype(float) - after, rows.weights
    mean = np.average(lost, weights=w)
    error = np.sqrt(np.average((lost - mean) ** 2, weights=w) / rows.worth)
    return bool(mean > max(share * np.average(before, weights=w), STANDARD_ERRORS * error))


def best_of(tried: Sequence[Tried | None], rows: Rows) -> int:
    """The least loss, among those about as accurate as the best. None is a fit that diverged."""
    finished = {index: each for index, each in enumerate(tried) if each}
    if not finished:
        raise NumericalFailure("every candidate diverged")
    best = max((each.is_right for each in finished.values()), key=rows.weights.dot)
    accurate = [
        index
        for index, each in finished.items()
        if not loses_accuracy(best, each.is_right, rows, NEAR_THE_BEST)
    ]
    return min(accurate, key=lambda index: finished[index].loss)


def require_accuracy(calibrated: Floats, rows: Rows, share: float) -> None:
    """Of the `calibrated` logits (N, K) of those rows, of whose accuracy `share` may be lost."""
    before, after = is_right(rows.logits, rows), is_right(calibrated, rows)
    if loses_accuracy(before, after, rows, share):
        given, left = (np.average(each, weights=rows.weights) for each in (before, after))
        raise NumericalFailure(
            f"the fit collapsed: its accuracy on held-out rows is {left:.1%}, where its input has "
            f"{given:.1%}. Try wider layers, a lower `beta`, more epochs or the tuned recipe"
        )
