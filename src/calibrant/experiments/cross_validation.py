"""Fitting each method, and cross-validating it. No test label comes here."""

import time
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from calibrant.data.forecasts.rows import Forecasts
from calibrant.data.partition import Partition
from calibrant.errors import InputError, NumericalFailure
from calibrant.experiments.attempt import attempt
from calibrant.experiments.evaluate import Prediction
from calibrant.experiments.fit_calibrator import Factory
from calibrant.experiments.tasks import task_of
from calibrant.metrics.arguments import as_weights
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
    covered: Floats | None = None  # (N,): 1 where that fit's interval held the target
    warnings: list[str] = field(default_factory=list)
    reason: str | None = None
    seconds: float = 0.0

    @property
    def cv_loss(self) -> float | None:
        return None if self.losses is None else float(self.losses.mean())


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


def _cross_validated(
    trial: Trial, make: Factory, rows: Partition, parts: list[np.ndarray]
) -> Trial:
    if len(parts) < 2:
        return trial
    val, task, (losses, covered) = rows.val, task_of(rows.val), np.empty((2, len(rows.val)))
    for part in parts:
        others, left_out = val.take(np.delete(np.arange(len(val)), part)), val.take(part)
        with warnings.catch_warnings(action="ignore"):  # the whole fit has given them already
            prediction = task.predict(task.fit(make, others, rows.train, trial.model), left_out)
        losses[part] = task.losses(prediction, left_out)
        if isinstance(left_out, Forecasts):
            covered[part] = left_out.is_covered(prediction)
    losses *= as_weights(val.weights, len(val))
    return replace(trial, losses=losses, covered=covered if isinstance(val, Forecasts) else None)
