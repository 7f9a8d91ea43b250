"""MCE and Brier as the thesis's tables compute them, which is not as its equations define them."""

from numpy.typing import ArrayLike

from calibrant.metrics.arguments import Forecast, Weights, checked
from calibrant.metrics.multilabel import over_labels
from calibrant.metrics.reliability import BINS, reliability
from calibrant.metrics.scores import brier
from calibrant.registry import register


@register("metric", "mce_thesis", family="classification", title="Weighted MCE", percent=True)
@over_labels
def mce_thesis(
    prediction: Forecast, labels: ArrayLike, *, bins: int = BINS, sample_weight: Weights = None
) -> float:
    """max_b (n_b / N) |confidence_b − accuracy_b|: the largest term of the ECE."""
    return float(reliability(prediction, labels, bins, sample_weight).weighted_gaps.max())


@register("metric", "brier_thesis", family="classification", title="Brier per class", percent=True)
@over_labels
def brier_thesis(
    prediction: Forecast, labels: ArrayLike, *, sample_weight: Weights = None
) -> float:
    """The Brier score divided by the number of classes."""
    p, y = checked(prediction, labels)
    return brier(p, y, sample_weight=sample_weight) / p.log_probs.shape[1]
