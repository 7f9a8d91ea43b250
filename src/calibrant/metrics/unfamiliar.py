"""How well a classifier's doubt tells images of other classes from its own."""

import numpy as np
from numpy.typing import ArrayLike

from calibrant.metrics.arguments import Forecast, Weights, as_weights, checked
from calibrant.registry import register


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
