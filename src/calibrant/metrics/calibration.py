"""Calibration errors other than the usual ECE, each of which sees something that it misses."""

import numpy as np
from numpy.typing import ArrayLike

from calibrant.errors import InputError
from calibrant.metrics.arguments import Forecast, Weights, as_forecast, as_weights, checked
from calibrant.metrics.multilabel import over_labels
from calibrant.metrics.reliability import BINS, binned, by_mass, by_width, if_calibrated
from calibrant.numerics import Floats
from calibrant.registry import register

MMCE_WIDTH = 0.4  # of the kernel, as in the thesis
SMOOTHING_GRID = 8192


@register("metric", "ece_floor", family="classification", title="ECE floor", percent=True)
@over_labels
def ece_floor(
    prediction: Forecast, labels: ArrayLike = (), *, bins: int = BINS, sample_weight: Weights = None
) -> float:
    """The mean ECE that these very predictions would show if they were perfectly calibrated."""
    simulated = if_calibrated(as_forecast(prediction).confidence, bins, sample_weight)
    return float(np.mean([each.weighted_gaps.sum() for each in simulated]))


@register("metric", "ece_equal_mass", family="classification", title="Equal-mass", percent=True)
@over_labels
def ece_equal_mass(
    prediction: Forecast, labels: ArrayLike, *, bins: int = BINS, sample_weight: Weights = None
) -> float:
    """The ECE over bins of equal numbers of rows. Equal confidences share a bin."""
    p, y = checked(prediction, labels)
    confidence, w = p.confidence, as_weights(sample_weight, len(y))
    index = by_mass(confidence, w, bins)
    return float(binned(index, confidence, p.is_right(y), w).weighted_gaps.sum())


@register("metric", "ece_classwise", family="classification", title="Class-wise", percent=True)
@over_labels
def ece_classwise(
    prediction: Forecast, labels: ArrayLike, *, bins: int = BINS, sample_weight: Weights = None
) -> float:
    """The mean over classes of the ECE of pₖ as a forecast of y = k (Kull et al. 2019)."""
    forecast, y = checked(prediction, labels)
    w = as_weights(sample_weight, len(y))
    columns = zip(map(np.exp, forecast.log_probs.T), forecast.is_label(y).T, strict=True)
    errors = [binned(by_width(p, bins), p, is_k, w).weighted_gaps.sum() for p, is_k in columns]
    return float(np.mean(errors))


@register("metric", "ece_positive", family="binary", title="Positive-class ECE", percent=True)
@over_labels
def ece_positive(
    prediction: Forecast, labels: ArrayLike, *, bins: int = BINS, sample_weight: Weights = None
) -> float:
    """For two classes, the ECE of p₁ as a forecast of y = 1."""
    forecast, y = checked(prediction, labels)
    if (classes := forecast.log_probs.shape[1]) != 2:
        raise InputError(f"of {classes} classes none is the positive one. Use ece_classwise.")
    p, w = forecast.probs[:, 1], as_weights(sample_weight, len(y))
    return float(binned(by_width(p, bins), p, y == 1, w).weighted_gaps.sum())


@register("metric", "ece_smooth", family="classification", title="Smooth", percent=True)
@over_labels
def ece_smooth(prediction: Forecast, labels: ArrayLike, *, sample_weight: Weights = None) -> float:
    """∫ |(1/N) Σₙ K_σ(t, cₙ) rₙ| dt, at the σ that it equals (Błasiok and Nakkiran 2024).

    c is the confidence, r its residual, and K_σ the Gaussian kernel reflected at 0 and 1.
    """
    confidence, residuals = _residuals(prediction, labels, sample_weight)
    # Reflection is smoothing on a circle that holds the rows and their mirror images.
    cell = np.minimum(confidence * SMOOTHING_GRID, SMOOTHING_GRID - 1).astype(int)
    mass = np.bincount(cell, residuals, SMOOTHING_GRID) / len(residuals)
    spectrum = np.fft.rfft(np.r_[mass, mass[::-1]])
    frequencies = np.pi * np.arange(len(spectrum))

    def error(sigma: float) -> float:
        smoothed = np.fft.irfft(spectrum * np.exp(-((sigma * frequencies) ** 2) / 2))
        return float(np.abs(smoothed).sum() / 2)

    low, high = 0.0, 1.0
    for _ in range(24):  # the error falls as σ grows, so they cross once
        sigma = (low + high) / 2
        low, high = (sigma, high) if error(sigma) > sigma else (low, sigma)
    return error(high)


@register("metric", "mmce", family="classification", title="MMCE", percent=True)
@over_labels
def mmce(prediction: Forecast, labels: ArrayLike, *, sample_weight: Weights = None) -> float:
    """√(Σᵢ Σⱼ rᵢ rⱼ exp(−|cᵢ − cⱼ| / 0.4)) / N, the plain form (Kumar et al. 2018).

    With the rows in order of confidence the kernel factorises, so the sum takes linear memory.
    """
    confidence, residuals = _residuals(prediction, labels, sample_weight)
    order = confidence.argsort()
    r, growth = residuals[order], np.exp(confidence[order] / MMCE_WIDTH)
    up_to_diagonal = (r / growth) @ np.cumsum(r * growth)
    return float(np.sqrt(np.maximum(2 * up_to_diagonal - r @ r, 0)) / len(r))


def _residuals(
    prediction: Forecast, labels: ArrayLike, sample_weight: Weights
) -> tuple[Floats, Floats]:
    """(N,) confidences, and their residuals times the rows' weights."""
    p, y = checked(prediction, labels)
    return p.confidence, as_weights(sample_weight, len(y)) * (p.is_right(y) - p.confidence)
