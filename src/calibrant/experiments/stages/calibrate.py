import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from calibrant.calibrators.base import Calibrator
from calibrant.data.predictions import Logits
from calibrant.errors import InputError, NumericalFailure
from calibrant.experiments.attempt import attempt
from calibrant.experiments.fit_calibrator import Factory, fit_calibrator
from calibrant.experiments.stages import Outcome, learned_numbers
from calibrant.metrics import Categorical, brier, nll
from calibrant.runtime.checkpointing import Checkpoints, checkpointed_in
from calibrant.store.models import serialised

METRICS = {"nll": nll, "brier": brier}
Scores = dict[str, list[float | None]]  # by metric, for each draw. None if its fit failed.


def calibrate(
    network: Logits,
    *,
    method: Callable[..., Calibrator],
    draws: Callable[..., dict[str, Any]] | None = None,
    masks: bool = True,
    checkpoints: Checkpoints | None = None,
) -> Outcome:
    """Fit on the validation rows, and predict them and the test rows without their labels."""
    started = time.perf_counter()
    with checkpointed_in(checkpoints):
        calibrator = fit_calibrator(method, network.of("val"), network.of("train"), masks)
    found = learned_numbers(calibrator) | {"fit_seconds": round(time.perf_counter() - started, 4)}
    if draws:
        found["by_rows"] = draws(network, method, masks)
    predicted = network.of("val", "test")
    output = replace(predicted, logits=calibrator.predict_log_proba(predicted.logits))
    files: dict[str, Any] = {"logits.parquet": output}
    try:
        files["model.safetensors"] = serialised(calibrator)
    except (InputError, NumericalFailure) as refusal:  # only further test sets need it
        found["not_saved"] = str(refusal)
    if hasattr(calibrator, "held_out_ece_"):
        by_draws = enumerate(calibrator.held_out_ece_.tolist(), 1)
        files["curves.parquet"] = [{"draws": draws, "val_ece": ece} for draws, ece in by_draws]
    return Outcome(files, found)


def apply(fitted: Calibrator, network: Logits, *, method: Callable[..., Calibrator]) -> Outcome:
    """The calibrator as it was fitted, on further rows. With `method`, its code is watched."""
    output = replace(network, logits=fitted.predict_log_proba(network.logits))
    return Outcome({"logits.parquet": output})


def score_draws(
    network: Logits, make: Factory, masks: bool, *, rows: Sequence[int], repeats: int
) -> dict[str, Scores]:
    """Test scores with only so many `rows` to calibrate, for each number below that at hand.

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
