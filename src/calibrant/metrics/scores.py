"""The metrics, as fractions, nats and target units. Equation numbers are the thesis's."""

import numpy as np
from numpy.typing import ArrayLike

from calibrant.metrics.distributions import Categorical, GaussianMixture, as_labels
from calibrant.metrics.reliability import reliability
from calibrant.registry import register


@register("metric", "accuracy", family="classification", title="Accuracy", percent=True)
def accuracy(prediction: Categorical, labels: ArrayLike) -> float:
    """The share of rows whose likeliest class is the label."""
    return float(prediction.is_right(labels).mean())


@register("metric", "ece", family="classification", title="ECE", percent=True)
def ece(prediction: Categorical, labels: ArrayLike, *, bins: int = 15) -> float:
    """Expected calibration error, Σ_b (n_b / N) |confidence_b − accuracy_b| (eq. 2.21)."""
    binned = reliability(prediction, labels, bins)
    return float(np.average(binned.gaps, weights=binned.rows))


@register("metric", "mce", family="classification", title="MCE", percent=True)
def mce(prediction: Categorical, labels: ArrayLike, *, bins: int = 15) -> float:
    """Maximum calibration error, max_b |confidence_b − accuracy_b| (eq. 2.22).

    The thesis's tables weight each gap by n_b / N first, so they are not comparable with this.
    """
    return float(reliability(prediction, labels, bins).gaps.max())


@register("metric", "nll", family="any", title="NLL")
def nll(prediction: Categorical | GaussianMixture, targets: ArrayLike) -> float:
    """Negative log-likelihood, −(1/N) Σₙ log p(yₙ): pointwise, and never clipped."""
    return float(-prediction.log_density(targets).mean())


@register("metric", "brier", family="classification", title="Brier")
def brier(prediction: Categorical, labels: ArrayLike) -> float:
    """Brier score, (1/N) Σₙ Σₖ (pₙₖ − [yₙ = k])² (eq. 2.15). The thesis's tables divide by K."""
    errors = prediction.probs
    errors[np.arange(len(errors)), as_labels(labels, *errors.shape)] -= 1
    return float((errors**2).sum(axis=1).mean())


@register("metric", "rmse", family="regression", title="RMSE")
def rmse(prediction: GaussianMixture, targets: ArrayLike) -> float:
    """Root mean squared error of the predictive mean."""
    return float(np.sqrt((prediction.residuals(targets) ** 2).mean()))
