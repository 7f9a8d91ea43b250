"""Rows grouped by confidence, for the ECE, the MCE and reliability diagrams alike."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from calibrant.errors import InputError
from calibrant.metrics.distributions import Categorical, Floats, Labels

# exp(log p) can exceed p by a rounding error, which must not carry p over an edge.
EDGE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Reliability:
    """One entry for each bin that has rows."""

    rows: Labels
    confidence: Floats
    accuracy: Floats

    @property
    def gaps(self) -> Floats:
        return np.abs(self.confidence - self.accuracy)


def reliability(prediction: Categorical, labels: ArrayLike, bins: int = 15) -> Reliability:
    """Equal bins of top-class confidence, closed on the right: [0, 1/B], (1/B, 2/B], …"""
    if bins < 1:
        raise InputError(f"bins={bins}: ask for at least one.")
    confidence = prediction.confidence
    index = np.searchsorted(np.arange(1, bins) / bins + EDGE_TOLERANCE, confidence)
    _, member, rows = np.unique(index, return_inverse=True, return_counts=True)
    return Reliability(
        rows,
        confidence=np.bincount(member, confidence) / rows,
        accuracy=np.bincount(member, prediction.is_right(labels)) / rows,
    )
