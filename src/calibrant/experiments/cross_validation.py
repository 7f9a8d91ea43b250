"""Fitting each method, cross-validating it, and recommending one. No test label comes here."""

import time
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from calibrant.data.partition import Partition
from calibrant.data.predicted import Predicted
from calibrant.errors import InputError, NumericalFailure
from calibrant.experiments.attempt import attempt
from calibrant.experiments.tasks import UNTOUCHED, Factory, Prediction, task_of
from calibrant.metrics.arguments import as_weights, effective_count
from calibrant.numerics import Floats
from calibrant.numerics.folds import folds
from calibrant.recalibrators import TooFewRows


@dataclass(frozen=True)
class Trial:
    """One method's fit. If it failed, there is a reason in place of the rest."""

    method: str
    recipe: str | None = None
    model: Any = None
    prediction: Prediction | None = None  # of the test rows
    losses: Floats | None = None  # (N,): each row's weighted loss under the fit that left it out
    warnings: list[str] = field(default_factory=list)
    reason: str | None = None
    seconds: float = 0.0

    @property
    def cv_loss(self) -> float | None:
        return None if self.losses is None else float(self.losses.mean())


class Recommendation(NamedTuple):
    method: str
    reason: str


def try_method(method: str, make: Factory, rows: Partition, splits: int, seed: int) -> Trial:
    task, started = task_of(rows.val), time.perf_counter()

    def fit() -> tuple[Any, Prediction]:
        try:
            model = task.fit(make, rows.val, rows.train)
        except TooFewRows as refusal:  # which is no fault of the other methods
            raise NumericalFailure(str(refusal).removesuffix(".")) from None
        return model, task.predict(model, replace(rows.test, labels=None))

    whole, recipe = attempt(fit), getattr(make(), "recipe", None)
    if whole.value is None:
        return Trial(method, recipe, reason=whole.failure, seconds=whole.seconds)
    trial = Trial(method, recipe, *whole.value, warnings=list(whole.warnings))
    try:
        trial = _cross_validated(trial, make, rows, folds(rows.val.units, splits or 1, seed))
    except (NumericalFailure, InputError) as failure:
        trial.warnings.append(
            f"It cannot be recommended, as a fold of the cross-validation failed: {failure}"
        )
    return replace(trial, seconds=time.perf_counter() - started)


def recommend(trials: Iterable[Trial], val: Predicted) -> Recommendation | None:
    """The predictions as they are, then the baseline, then the least cross-validated loss.

    Each gives way to the next only on evidence. A fit that diverged is never chosen.
    """
    losses = {
        t.method: t.losses
        for t in trials
        if t.losses is not None
        and np.isfinite(t.losses).all()
        and not getattr(t.model, "diverged_", False)
    }
    if not losses:
        return None
    task, units, w = task_of(val), val.units, as_weights(val.weights, len(val))
    margin = task.evidence / effective_count(np.bincount(units, w))

    def lead_and_error(method: str, other: str) -> tuple[float, float]:
        gains = losses[other] - losses[method]
        # A group's rows may be alike, so it is the groups that count as independent.
        by_group = np.bincount(units, gains - gains.mean() * w)
        return gains.mean(), by_group.std(ddof=1) * np.sqrt(len(by_group)) / len(gains)

    best = min(losses, key=lambda method: losses[method].mean())
    chosen, *rivals = (method for method in (UNTOUCHED, task.baseline, best) if method in losses)
    for method in rivals:
        lead, error = lead_and_error(method, chosen)
        if lead > error + margin:
            chosen = method
    least = f"the least cross-validated {task.loss_name} on the calibration rows"
    least += f", {losses[best].mean():.4g}"
    if chosen == best:
        return Recommendation(best, f"It has {least}.")
    lead, error = lead_and_error(best, chosen)
    return Recommendation(
        chosen,
        f"Although {best} has {least}, that is only {lead:.2g} below that of {chosen}, with a "
        f"standard error of {error:.2g}. These rows cannot show that it is better.",
    )


def _cross_validated(
    trial: Trial, make: Factory, rows: Partition, parts: list[np.ndarray]
) -> Trial:
    if len(parts) < 2:
        return trial
    val, task, losses = rows.val, task_of(rows.val), np.empty(len(rows.val))
    for part in parts:
        others, left_out = val.take(np.delete(np.arange(len(val)), part)), val.take(part)
        with warnings.catch_warnings(action="ignore"):  # the whole fit has given them already
            prediction = task.predict(task.fit(make, others, rows.train, trial.model), left_out)
        losses[part] = task.losses(prediction, left_out)
    return replace(trial, losses=losses * as_weights(val.weights, len(val)))
