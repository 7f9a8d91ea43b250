"""Fitting each calibrator, cross-validating it, and recommending one. No test label comes here."""

import time
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from calibrant.data.logits.partition import groups_of
from calibrant.data.logits.rows import Outputs
from calibrant.data.splits import folds
from calibrant.errors import InputError, NumericalFailure
from calibrant.experiments.attempt import attempt
from calibrant.experiments.fit_calibrator import Factory, fit_calibrator
from calibrant.metrics import Categorical
from calibrant.numerics import Floats

if TYPE_CHECKING:  # `score` fits nothing, so should not wait for SciPy
    from calibrant.calibrators.base import Calibrator

UNTOUCHED, BASELINE = "uncalibrated", "ts"


@dataclass(frozen=True)
class Trial:
    """One method's fit. If it failed, there is a reason in place of the rest."""

    method: str
    recipe: str | None
    calibrator: "Calibrator | None" = None
    prediction: Categorical | None = None  # of the test rows
    losses: Floats | None = None  # (N,): each calibration row's NLL under the fit that left it out
    warnings: list[str] = field(default_factory=list)
    reason: str | None = None
    seconds: float = 0.0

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
        return calibrator, Categorical(calibrator.predict_log_proba(test_logits))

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


def recommend(trials: Iterable[Trial], groups: np.ndarray) -> Recommendation | None:
    """The least cross-validated NLL, unless its lead over `ts` is within one standard error."""
    losses = {
        t.method: t.losses for t in trials if t.losses is not None and np.isfinite(t.losses).all()
    }
    if not losses:
        return None
    best = min(losses, key=lambda method: losses[method].mean())
    least = f"the least cross-validated NLL on the calibration rows, {losses[best].mean():.4f}"
    if best == BASELINE or BASELINE not in losses:
        return Recommendation(best, f"It has {least}.")
    gains = losses[BASELINE] - losses[best]
    lead = gains.mean()
    # A group's rows may be alike, so it is the groups that count as independent.
    by_group = np.bincount(np.unique(groups, return_inverse=True)[1], gains - lead)
    error = by_group.std(ddof=1) * np.sqrt(len(by_group)) / len(gains)
    margin = f"{lead:.4f} below that of {BASELINE}, with a standard error of {error:.4f}"
    if lead <= error:
        return Recommendation(BASELINE, f"Although {best} has {least}, that is only {margin}.")
    return Recommendation(best, f"It has {least}. That is {margin}.")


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
    return losses
