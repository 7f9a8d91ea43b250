"""A calibrator's test scores when it has only a random draw of the calibration rows."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from calibrant.data.predictions import Logits
from calibrant.experiments.attempt import attempt
from calibrant.experiments.fit_calibrator import Factory, fit_calibrator
from calibrant.metrics import Categorical, brier, nll

METRICS = {"nll": nll, "brier": brier}
Scores = dict[str, list[float | None]]  # by metric, for each draw. None if its fit failed.


def score_draws(
    network: Logits, make: Factory, masks: bool, *, rows: Sequence[int], repeats: int
) -> dict[str, Scores]:
    """By each number of `rows` that is below the number at hand.

    Only the scores are kept, since so many predictions would fill a disk.
    """
    val, train, test = network.of("val"), network.of("train"), network.of("test")

    def scored(count: int, repeat: int) -> dict[str, float]:
        calibrator = fit_calibrator(make, drawn(val, count, repeat), train, masks)
        p = Categorical(calibrator.predict_log_proba(test.logits))
        return {n: f(p, test.labels, sample_weight=test.weights) for n, f in METRICS.items()}

    def by_metric(count: int) -> Scores:
        draws = [attempt(partial(scored, count, repeat)).value or {} for repeat in range(repeats)]
        return {name: [scores.get(name) for scores in draws] for name in METRICS}

    return {str(count): by_metric(count) for count in rows if count < len(val.rows)}


def drawn(val: Logits, count: int, repeat: int) -> Logits:
    """The same rows for every method. Groups come whole, except that the last may be cut short."""
    groups = np.arange(len(val.rows)) if val.groups is None else val.groups
    member = np.unique(groups, return_inverse=True)[1]
    places = np.random.RandomState([count, repeat]).permutation(member.max() + 1)
    return val.take(places[member].argsort(kind="stable")[:count])
