"""What a classifier gains by answering only the rows of which it is surest."""

import numpy as np
from numpy.typing import ArrayLike

from calibrant.metrics.arguments import Forecast, Weights, as_weights, checked
from calibrant.numerics import Floats


def risks(
    probs: Forecast, labels: ArrayLike, sample_weight: Weights = None
) -> tuple[Floats, Floats]:
    """At each confidence, from the top: the share of rows that reach it, and their error rate."""
    forecast, y = checked(probs, labels)
    w = as_weights(sample_weight, len(y))
    _, level = np.unique(-forecast.log_probs.max(axis=1), return_inverse=True)
    answered = np.bincount(level, w).cumsum()
    return answered / len(y), np.bincount(level, w * ~forecast.is_right(y)).cumsum() / answered
