"""The one evaluator. Studies remember what it finds, and commands print it."""

from collections.abc import Iterable, Sequence

import numpy as np

from calibrant.metrics import Categorical
from calibrant.metrics.arguments import as_weights
from calibrant.metrics.continuous import Continuous
from calibrant.metrics.intervals import RESAMPLES, resampled, statistic, weighted
from calibrant.numerics import Floats, Labels
from calibrant.registry.catalogue import Entry

COST = "expected_cost"  # the one metric that takes a loss matrix


def evaluate(
    prediction: Categorical | Continuous,
    truth: np.ndarray,
    weights: Floats | None,
    metrics: Iterable[Entry],
) -> dict[str, float | None]:
    """Each metric's score by its name, or None where it is for two classes and there are more."""
    is_binary = isinstance(prediction, Categorical) and prediction.log_probs.shape[1] == 2
    scores: dict[str, float | None] = {}
    for metric in metrics:
        applies = is_binary or metric.family != "binary"
        scores[metric.name] = (
            weighted(metric.load(), prediction, truth, weights) if applies else None
        )
    return scores


def resample(
    scored: Sequence[tuple[Categorical, Entry]],
    truth: Labels,
    weights: Floats | None,
    groups: np.ndarray | None,
    seed: int = 0,
    costs: Floats | None = None,
) -> Floats:
    """(scored, 1 + R): each prediction's score by its metric, then that on R resamples of the rows.

    Whole `groups` are resampled. The same rows and seed give the same resamples, so any two
    predictions of those rows can be paired.
    """
    statistics = []
    for prediction, metric in scored:
        settings = {"costs": costs} if metric.name == COST else {}
        statistics.append(statistic(metric.load(), prediction, truth, weights, **settings))
    return resampled(statistics, as_weights(weights, len(truth)), groups, RESAMPLES, seed)
