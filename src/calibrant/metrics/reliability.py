"""Forecasts grouped into bins, for the binned errors and reliability diagrams alike."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.errors import InputError
from calibrant.metrics.arguments import Forecast, Weights, as_weights, checked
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
    weight: Floats  # of those rows together
    confidence: Floats  # the mean forecast
    accuracy: Floats  # how often the event came

    @property
    def gaps(self) -> Floats:
        return np.abs(self.confidence - self.accuracy)

    @property
    def weighted_gaps(self) -> Floats:
        return self.gaps * self.weight / self.weight.sum()


def reliability(
    prediction: Forecast, labels: ArrayLike, bins: int = BINS, sample_weight: Weights = None
) -> Reliability:
    """Of the top class's confidence, in bins of equal width."""
    p, y = checked(prediction, labels)
    confidence, w = p.confidence, as_weights(sample_weight, len(y))
    return binned(by_width(confidence, bins), confidence, p.is_right(y), w)


def binned(index: Labels, forecasts: Floats, events: NDArray[np.bool_], w: Floats) -> Reliability:
    """Each is (N,): a row's bin, its probability of an event, whether that came, and its weight."""
    weight = np.bincount(index, w).astype(np.float64)
    bins = np.flatnonzero(weight)
    means = [np.bincount(index, w * values)[bins] / weight[bins] for values in (forecasts, events)]
    return Reliability(bins, np.bincount(index)[bins], weight[bins], *means)


def by_width(forecasts: Floats, bins: int = BINS) -> Labels:
    """Each forecast's bin among [0, 1/B], (1/B, 2/B], …"""
    return np.searchsorted(_levels(bins) + EDGE_TOLERANCE, forecasts)


def by_mass(forecasts: Floats, w: Floats, bins: int = BINS) -> Labels:
    """Each forecast's bin among B of equal weight, or fewer, since ties stay together."""
    edges = np.quantile(forecasts, _levels(bins), method="inverted_cdf", weights=w)
    return np.searchsorted(edges + EDGE_TOLERANCE, forecasts)


def if_calibrated(
    confidence: Floats, bins: int = BINS, sample_weight: Weights = None
) -> list[Reliability]:
    """Diagrams for events drawn by their own forecasts (N,): what chance alone does."""
    w = as_weights(sample_weight, len(confidence))
    order = np.lexsort([w, confidence])  # so that the order of the rows is immaterial
    confidence, w, random = confidence[order], w[order], np.random.default_rng(0)
    index = by_width(confidence, bins)
    draws = (random.random(len(confidence)) < confidence for _ in range(SIMULATIONS))
    return [binned(index, confidence, right, w) for right in draws]


def _levels(bins: int) -> Floats:
    if bins < 1:
        raise InputError(f"bins={bins}: ask for at least one.")
    return np.arange(1, bins) / bins


def risks(
    probs: Forecast, labels: ArrayLike, sample_weight: Weights = None
) -> tuple[Floats, Floats]:
    """At each confidence, from the top: the share of rows that reach it, and their error rate."""
    forecast, y = checked(probs, labels)
    w = as_weights(sample_weight, len(y))
    _, level = np.unique(-forecast.log_probs.max(axis=1), return_inverse=True)
    answered = np.bincount(level, w).cumsum()
    return answered / len(y), np.bincount(level, w * ~forecast.is_right(y)).cumsum() / answered
