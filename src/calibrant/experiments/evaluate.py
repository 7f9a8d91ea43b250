"""The one evaluator. Studies remember what it finds, and commands print it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from calibrant.metrics import Categorical, MultiLabel, Quantiles
from calibrant.metrics.arguments import as_weights
from calibrant.metrics.continuous import Continuous
from calibrant.metrics.intervals import RESAMPLES, resampled, statistic, weighted
from calibrant.metrics.quantiles import Undetermined
from calibrant.numerics import Floats
from calibrant.registry.catalogue import Entry

COST = "expected_cost"  # the one metric that takes a loss matrix
Prediction = Categorical | MultiLabel | Continuous
Settings = Mapping[str, Mapping[str, Any]]  # by the metric's name


def by_name(metrics: Iterable[Entry], first: Sequence[str]) -> dict[str, Entry]:
    """Those named `first` come first, in that order."""
    found = {metric.name: metric for metric in metrics}
    return {name: found[name] for name in first if name in found} | found


def applies(metric: Entry, prediction: Prediction, truth: np.ndarray) -> bool:
    """A metric may be for two classes only, or need more than quantiles can tell."""
    if isinstance(prediction, Quantiles):
        try:
            metric.load()(prediction.take(np.arange(1)), truth[:1])
        except Undetermined:
            return False
    is_binary = isinstance(prediction, Categorical) and prediction.log_probs.shape[1] == 2
    return is_binary or isinstance(prediction, MultiLabel) or metric.family != "binary"


def evaluate(
    prediction: Categorical | Continuous,
    truth: np.ndarray,
    weights: Floats | None,
    metrics: Iterable[Entry],
    groups: np.ndarray | None = None,
) -> dict[str, float | None]:
    """Each metric's score by its name, or None where it does not apply."""
    return {
        metric.name: weighted(metric.load(), prediction, truth, weights, groups)
        if applies(metric, prediction, truth)
        else None
        for metric in metrics
    }


def resample(
    scored: Sequence[tuple[Prediction, Entry]],
    truth: np.ndarray,
    weights: Floats | None,
    groups: np.ndarray | None,
    seed: int = 0,
    settings: Mapping[str, Any] = {},
    count: int = RESAMPLES,
) -> Floats:
    """(scored, 1 + R): each prediction's score by its metric, then that on R resamples of the rows.

    Whole `groups` are resampled. The same rows and seed give the same resamples, so any two
    predictions of those rows can be paired.
    """
    statistics = [
        statistic(metric.load(), prediction, truth, weights, **settings.get(metric.name, {}))
        for prediction, metric in scored
    ]
    return resampled(statistics, as_weights(weights, len(truth)), groups, count, seed)
