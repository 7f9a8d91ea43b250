"""Fitting each calibrator, cross-validating it, and recommending one. No test label comes here."""

import time
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from calibrant.data.logits.partition import groups_of
from calibrant.data.logits.rows import Outputs
from calibrant.errors import InputError, NumericalFailure
from calibrant.experiments.attempt import attempt
from calibrant.experiments.fit_calibrator import Factory, fit_calibrator
from calibrant.metrics import Categorical
from calibrant.metrics.arguments import as_weights, effective_count
from calibrant.numerics import Floats
from calibrant.numerics.folds import folds

if TYPE_CHECKING:  # `score` fits nothing, so should not wait for SciPy
    from calibrant.calibrators.base import Calibrator

UNTOUCHED, BASELINE = "uncalibrated", "ts"
# Nats over all the rows, by which a lead must pass its standard error. A few rows with hardly a
# mistake among them favour a sharper fit, and vary too little for their error to show the risk.
EVIDENCE = 2.0


@dataclass(frozen=True)
class Trial:
    """One method's fit. If it failed, there is a reason in place of the rest."""

    method: str
    recipe: str | None
    calibrator: "Calibrator | None" = None
    prediction: Categorical | None = None  # of the test rows
    losses: Floats | None = None  # (N,): each row's weighted NLL under the fit that left it out
    warnings: list[str] = field(default_factory=list)
    reason: str | None = None
    seconds: float = 0.0

    @property
    def diverged(self) -> bool:
        return getattr(self.calibrator, "diverged_", False)

    @property
    def cv_nll(self) -> float | None:
        return None if self.losses is None else float(self.losses.mean())


@dataclass(frozen=True)
class Recommendation:
    method: str
    reason: str


def try_method(
    method: str,
    make: Factory,
    val: Outputs,
    train: Outputs | None,
    test_logits: Floats,
    splits: int,
) -> Trial:
    def fit() -> tuple["Calibrator", Categorical]:
        calibrator = fit_calibrator(make, val, train, val.masks)
        prediction = Categorical(calibrator.predict_log_proba(test_logits))
        calibrator.kind_ = val.kind  # it was given the logarithms of any probabilities
        return calibrator, prediction

    started, blank = time.perf_counter(), make()
    whole = attempt(fit)
    if whole.value is None:
        return Trial(method, blank.recipe, reason=whole.failure, seconds=whole.seconds)
    calibrator, prediction = whole.value
    masks = val.masks and getattr(calibrator, "masks_", True)  # which a fold may not find out
    parts, messages = folds(groups_of(val), splits or 1, blank.seed), list(whole.warnings)
    try:
        losses = _cross_validate(make, val, train, masks, parts)
    except (NumericalFailure, InputError) as failure:
        losses = None
        messages.append(
            f"It cannot be recommended, as a fold of the cross-validation failed: {failure}"
        )
    seconds = time.perf_counter() - started
    return Trial(method, blank.recipe, calibrator, prediction, losses, messages, seconds=seconds)


def recommend(trials: Iterable[Trial], val: Outputs) -> Recommendation | None:
    """The outputs as they are, then `ts`, then the least cross-validated NLL.

    Each gives way to the next only on evidence. A fit that diverged has no place.
    """
    losses = {
        t.method: t.losses
        for t in trials
        if t.losses is not None and np.isfinite(t.losses).all() and not t.diverged
    }
    if not losses:
        return None
    member = np.unique(groups_of(val), return_inverse=True)[1]
    worth = effective_count(np.bincount(member, as_weights(val.weights, len(val))))

    def lead_and_error(method: str, other: str) -> tuple[float, float]:
        gains = losses[other] - losses[method]
        # A group's rows may be alike, so it is the groups that count as independent.
        by_group = np.bincount(member, gains - gains.mean() * as_weights(val.weights, len(val)))
        return gains.mean(), by_group.std(ddof=1) * np.sqrt(len(by_group)) / len(gains)

    def is_clear(method: str, other: str) -> bool:
        lead, error = lead_and_error(method, other)
        return lead > error + EVIDENCE / worth

    best = min(losses, key=lambda method: losses[method].mean())
    steps = [method for method in dict.fromkeys([UNTOUCHED, BASELINE, best]) if method in losses]
    chosen = steps[0]
    for method in steps[1:]:
        chosen = method if is_clear(method, chosen) else chosen
    least = f"the least cross-validated NLL on the calibration rows, {losses[best].mean():.4f}"
    if chosen == best:
        return Recommendation(best, f"It has {least}.")
    lead, error = lead_and_error(best, chosen)
    return Recommendation(
        chosen,
        f"Although {best} has {least}, that is only {lead:.4f} below that of {chosen}, with a "
        f"standard error of {error:.4f}. These rows cannot show that it is better.",
    )


def _cross_validate(
    make: Factory, val: Outputs, train: Outputs | None, masks: bool, parts: list[np.ndarray]
) -> Floats | None:
    if len(parts) < 2:
        return None
    losses = np.empty(len(val))
    for left_out in parts:
        with warnings.catch_warnings(action="ignore"):  # the whole fit has given them already
            others = val.take(np.delete(np.arange(len(val)), left_out))
            calibrator = fit_calibrator(make, others, train, masks)
            prediction = Categorical(calibrator.predict_log_proba(val.logits[left_out]))
        losses[left_out] = -prediction.log_density(val.truth[left_out])
    return losses * as_weights(val.weights, len(val))
