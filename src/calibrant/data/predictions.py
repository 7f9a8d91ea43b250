"""Predictions beside the true values, which is all that a metric needs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from calibrant.metrics import Categorical
from calibrant.metrics.continuous import Continuous
from calibrant.settings import UNFAMILIAR


@dataclass(frozen=True)
class Logits:
    """A classifier's output. A calibrator's log-probabilities are logits too."""

    rows: NDArray[np.int64]  # (N,) positions in the data set
    splits: NDArray[np.str_]  # (N,) of "train", "val", "test" and "unfamiliar"
    labels: NDArray[np.int64]  # (N,)
    logits: NDArray[np.floating]  # (N, K)
    groups: NDArray[np.int64] | None = None  # (N,): a group's rows are alike, so stay together
    weights: NDArray[np.float64] | None = None  # (N,)

    def of(self, *splits: str) -> Self:
        return self.take(np.isin(self.splits, splits))

    def take(self, chosen: NDArray) -> Self:
        columns = {name: each[chosen] for name, each in vars(self).items() if each is not None}
        return type(self)(**columns)


@dataclass(frozen=True)
class Mixtures:
    """A regressor's predictive distributions at the test rows."""

    rows: NDArray[np.int64]  # (N,)
    targets: NDArray[np.float64]  # (N,)
    distribution: Continuous


# Not a method of Logits, or an edit to Categorical would count as an edit to network training.
def on_rows(
    predictions: Logits | Mixtures, split: str = "test"
) -> tuple[Categorical | Continuous, NDArray, NDArray | None]:
    """The arguments of a metric: the prediction, the true values, and any weights."""
    if isinstance(predictions, Mixtures):
        return predictions.distribution, predictions.targets, None
    if UNFAMILIAR in predictions.splits:  # then what is to be told is which rows those are
        is_unfamiliar = (predictions.splits == UNFAMILIAR).astype(np.int64)
        return Categorical.from_logits(predictions.logits), is_unfamiliar, None
    scored = predictions.of(split)
    return Categorical.from_logits(scored.logits), scored.labels, scored.weights
