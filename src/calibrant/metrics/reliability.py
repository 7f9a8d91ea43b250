"""Forecasts grouped into bins, for the binned errors and reliability diagrams alike."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.errors import InputError
from calibrant.metrics.distributions import Categorical
from calibrant.numerics import Floats, Labels

BINS = 15
# exp(log p) can exceed p by a rounding error, which must not carry p over an edge.
EDGE_TOLERANCE = 1e-12
SIMULATIONS = 200


@dataclass(frozen=True)
class Reliability:
    """One entry for each bin that has rows."""

    bins: Labels  # which of the bins they are
    rows: Labels
    confidence: Floats  # the mean forecast
    accuracy: Floats  # how often the event came

    @property
    def gaps(self) -> Floats:
        return np.abs(self.confidence - self.accuracy)

    @property
    def weighted_gaps(self) -> Floats:
        return self.gaps * self.rows / self.rows.sum()


def reliability(prediction: Categorical, labels: ArrayLike, bins: int = BINS) -> Reliability:
    """Of the top class's confidence, in bins of equal width."""
    confidence = prediction.confidence
    return binned(by_width(confidence, bins), confidence, prediction.is_right(labels))


def binned(index: Labels, forecasts: Floats, events: NDArray[np.bool_]) -> Reliability:
    """Each argument is (N,): a row's bin, its probability of an event, and whether that came."""
    rows = np.bincount(index)
    bins = np.flatnonzero(rows)
    means = [np.bincount(index, values)[bins] / rows[bins] for values in (forecasts, events)]
    return Reliability(bins, rows[bins], *means)


def by_width(forecasts: Floats, bins: int = BINS) -> Labels:
    """Each forecast's bin among [0, 1/B], (1/B, 2/B], …"""
    return np.searchsorted(_levels(bins) + EDGE_TOLERANCE, forecasts)


def by_mass(forecasts: Floats, bins: int = BINS) -> Labels:
    """Each forecast's bin among B of equal numbers of rows, or fewer, since ties stay together."""
    edges = np.quantile(forecasts, _levels(bins), method="inverted_cdf")
    return np.searchsorted(edges + EDGE_TOLERANCE, forecasts)


def if_calibrated(prediction: Categorical, bins: int = BINS) -> list[Reliability]:
    """Diagrams for labels drawn from the predictions themselves: what chance alone does."""
    confidence = np.sort(prediction.confidence)  # so that the order of the rows is immaterial
    index, random = by_width(confidence, bins), np.random.default_rng(0)
    draws = (random.random(len(confidence)) < confidence for _ in range(SIMULATIONS))
    return [binned(index, confidence, right) for right in draws]


def _levels(bins: int) -> Floats:
    if bins < 1:
        raise InputError(f"bins={bins}: ask for at least one.")
    return np.arange(1, bins) / bins
