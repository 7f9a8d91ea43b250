"""The main metrics, as fractions, nats and target units. Equation numbers are the thesis's."""

import numpy as np
from numpy.typing import ArrayLike

from calibrant.errors import InputError
from calibrant.metrics.continuous import Continuous
from calibrant.metrics.distributions import Categorical, as_labels
from calibrant.metrics.reliability import BINS, reliability
from calibrant.numerics import Floats
from calibrant.registry import register


@register("metric", "accuracy", family="classification", title="Accuracy", percent=True)
def accuracy(prediction: Categorical, labels: ArrayLike) -> float:
    """The share of rows whose likeliest class is the label."""
    return float(prediction.is_right(labels).mean())


@register("metric", "ece", family="classification", title="ECE", percent=True)
def ece(prediction: Categorical, labels: ArrayLike, *, bins: int = BINS) -> float:
    """Expected calibration error, Σ_b (n_b / N) |confidence_b − accuracy_b| (eq. 2.21)."""
    return float(reliability(prediction, labels, bins).weighted_gaps.sum())


@register("metric", "mce", family="classification", title="MCE", percent=True)
def mce(prediction: Categorical, labels: ArrayLike, *, bins: int = BINS) -> float:
    """Maximum calibration error, max_b |confidence_b − accuracy_b| (eq. 2.22)."""
    return float(reliability(prediction, labels, bins).gaps.max())


@register("metric", "nll", family="any", title="NLL")
def nll(prediction: Categorical | Continuous, targets: ArrayLike) -> float:
    """Negative log-likelihood, −(1/N) Σₙ log p(yₙ): pointwise, and never clipped."""
    return float(0.0 - prediction.log_density(targets).mean())  # never −0


@register("metric", "brier", family="classification", title="Brier")
def brier(prediction: Categorical, labels: ArrayLike) -> float:
    """Brier score, (1/N) Σₙ Σₖ (pₙₖ − [yₙ = k])² (eq. 2.15)."""
    return float(squared_errors(prediction, labels).mean())


def expected_cost(prediction: Categorical, labels: ArrayLike, *, costs: ArrayLike) -> float:
    """The mean loss of Bayes's decisions, argmin_a Σₖ costs[a, k] pₙₖ (eq. 2.1).

    `costs` is (actions, K): the loss of each action under each true class. There may be more
    actions than classes, such as one that abstains.
    """
    return float(incurred_costs(prediction, labels, costs=costs).mean())


def squared_errors(prediction: Categorical, labels: ArrayLike) -> Floats:
    """(N,): each row's Brier score."""
    return ((prediction.probs - prediction.is_label(labels)) ** 2).sum(axis=1)


def incurred_costs(prediction: Categorical, labels: ArrayLike, *, costs: ArrayLike) -> Floats:
    """(N,): the loss of each row's decision."""
    rows, classes = prediction.log_probs.shape
    loss = np.asarray(costs, np.float64)
    if loss.ndim != 2 or loss.shape[1] != classes or not (loss.size and np.isfinite(loss).all()):
        raise InputError(
            f"the costs have shape {loss.shape}. Give finite numbers, with one row for each "
            f"action and one column for each of the {classes} true classes."
        )
    actions = (prediction.probs @ loss.T).argmin(axis=1)
    return loss[actions, as_labels(labels, rows, classes)]
