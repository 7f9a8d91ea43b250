"""The main metrics, as fractions, nats and target units. Equation numbers are the thesis's."""

import numpy as np
from numpy.typing import ArrayLike

from calibrant.errors import InputError
from calibrant.metrics.arguments import Forecast, Weights, as_costs, as_weights, checked, mean
from calibrant.metrics.continuous import Continuous
from calibrant.metrics.distributions import Categorical
from calibrant.metrics.multilabel import over_labels
from calibrant.metrics.reliability import BINS, reliability
from calibrant.numerics import Floats, Labels
from calibrant.registry import register


@register("metric", "accuracy", family="classification", title="Accuracy", percent=True)
@over_labels
def accuracy(prediction: Forecast, labels: ArrayLike, *, sample_weight: Weights = None) -> float:
    """The share of rows whose likeliest class is the label."""
    return mean(Categorical.is_right(*checked(prediction, labels)), sample_weight)


@register("metric", "ece", family="classification", title="ECE", percent=True)
@over_labels
def ece(
    prediction: Forecast, labels: ArrayLike, *, bins: int = BINS, sample_weight: Weights = None
) -> float:
    """Expected calibration error, Σ_b (n_b / N) |confidence_b − accuracy_b| (eq. 2.21)."""
    return float(reliability(prediction, labels, bins, sample_weight).weighted_gaps.sum())


@register("metric", "mce", family="classification", title="MCE", percent=True)
@over_labels
def mce(
    prediction: Forecast, labels: ArrayLike, *, bins: int = BINS, sample_weight: Weights = None
) -> float:
    """Maximum calibration error, max_b |confidence_b − accuracy_b| (eq. 2.22)."""
    return float(reliability(prediction, labels, bins, sample_weight).gaps.max())


@register("metric", "nll", family="any", title="NLL")
@over_labels
def nll(
    prediction: Forecast | Continuous, targets: ArrayLike, *, sample_weight: Weights = None
) -> float:
    """Negative log-likelihood, −(1/N) Σₙ log p(yₙ): pointwise, and never clipped."""
    return mean(log_losses(prediction, targets), sample_weight)


@register("metric", "brier", family="classification", title="Brier")
@over_labels
def brier(prediction: Forecast, labels: ArrayLike, *, sample_weight: Weights = None) -> float:
    """Brier score, (1/N) Σₙ Σₖ (pₙₖ − [yₙ = k])² (eq. 2.15)."""
    return mean(squared_errors(*checked(prediction, labels)), sample_weight)


@register("metric", "mce_thesis", family="classification", title="Weighted MCE", percent=True)
@over_labels
def mce_thesis(
    prediction: Forecast, labels: ArrayLike, *, bins: int = BINS, sample_weight: Weights = None
) -> float:
    """max_b (n_b / N) |confidence_b − accuracy_b|: the MCE of the thesis's tables."""
    return float(reliability(prediction, labels, bins, sample_weight).weighted_gaps.max())


@register("metric", "brier_thesis", family="classification", title="Brier per class", percent=True)
@over_labels
def brier_thesis(
    prediction: Forecast, labels: ArrayLike, *, sample_weight: Weights = None
) -> float:
    """The Brier score divided by the number of classes, as in the thesis's tables."""
    p, y = checked(prediction, labels)
    return brier(p, y, sample_weight=sample_weight) / p.log_probs.shape[1]


@over_labels
def auc(prediction: Forecast, labels: ArrayLike, *, sample_weight: Weights = None) -> float:
    """For two classes, the chance that a row of class 1 outranks one of class 0. Ties count half.

    It is NaN without such a pair.
    """
    p, y = checked(prediction, labels)
    w = as_weights(sample_weight, len(y))
    return float(w @ auc_terms(p, y, w) / len(y))


def auc_terms(prediction: Categorical, labels: Labels, w: Floats) -> Floats:
    """(N,): each row's influence, about the AUC itself (DeLong et al. 1988). w has a mean of 1."""
    if prediction.log_probs.shape[1] != 2:
        raise InputError("the AUC is for two classes. Score each against the rest.")
    level = np.unique(np.diff(prediction.log_probs).ravel(), return_inverse=True)[1]
    masses = np.array([np.bincount(level, w * (labels == k)) for k in (0, 1)])
    totals = masses.sum(axis=1)
    if not totals.all():
        return np.full(len(w), np.nan)
    below = (masses.cumsum(axis=1) - masses / 2) / totals[:, None]
    won = np.where(labels == 1, below[0, level], 1 - below[1, level])
    area = masses[1] @ below[0] / totals[1]
    return area + (won - area) * len(w) / totals[labels]


def expected_cost(
    prediction: Forecast, labels: ArrayLike, *, costs: ArrayLike, sample_weight: Weights = None
) -> float:
    """The mean loss of Bayes's decisions, argmin_a Σₖ costs[a, k] pₙₖ (eq. 2.1).

    `costs` is (actions, K): the loss of each action under each true class. There may be more
    actions than classes, such as one that abstains.
    """
    return mean(incurred_costs(*checked(prediction, labels), costs=costs), sample_weight)


def log_losses(prediction: Forecast | Continuous, targets: ArrayLike) -> Floats:
    """(N,): −log p(yₙ), and never −0."""
    if isinstance(prediction, Continuous):
        return 0.0 - prediction.log_density(targets)
    return 0.0 - Categorical.log_density(*checked(prediction, targets))


def squared_errors(prediction: Categorical, labels: Labels) -> Floats:
    """(N,): each row's Brier score."""
    return ((prediction.probs - prediction.is_label(labels)) ** 2).sum(axis=1)


def incurred_costs(prediction: Categorical, labels: Labels, *, costs: ArrayLike) -> Floats:
    """(N,): the loss of each row's decision."""
    loss = as_costs(costs, prediction.log_probs.shape[1])
    actions = (prediction.probs @ loss.T).argmin(axis=1)
    return loss[actions, labels]


@register("metric", "unfamiliar_auroc", family="unfamiliar", title="AUROC", percent=True)
def unfamiliar_auroc(
    prediction: Forecast, is_unfamiliar: ArrayLike, *, sample_weight: Weights = None
) -> float:
    """The chance that an unfamiliar row has less confidence than a familiar one. Ties count half.

    It is the baseline of Hendrycks and Gimpel (2017). With no such pair of rows it is a half.
    """
    p, y = checked(prediction, is_unfamiliar)
    w = as_weights(sample_weight, len(y))
    # The mass off the top class, since confidences near 1 would round to ties.
    doubt = np.logaddexp.reduce(np.sort(p.log_probs, axis=1)[:, :-1], axis=1)
    level = np.unique(doubt, return_inverse=True)[1]
    familiar, unfamiliar = (np.bincount(level, w * side) for side in (y == 0, y > 0))
    pairs = familiar.sum() * unfamiliar.sum()
    return float(unfamiliar @ (familiar.cumsum() - familiar / 2) / pairs) if pairs else 0.5
