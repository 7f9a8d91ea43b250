"""Scoring a user's regression predictions, and choosing a recalibrator for them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from calibrant import metrics
from calibrant.data.forecasts import Forecasts
from calibrant.errors import InputError, unknown
from calibrant.metrics import Estimate, GaussianMixture, Samples, bootstrap
from calibrant.metrics.continuous import Continuous
from calibrant.metrics.regression import pinball_losses
from calibrant.numerics import Floats
from calibrant.numerics.folds import folds
from calibrant.recalibrators import RECALIBRATORS, Recalibrator

UNTOUCHED = Recalibrator.name


@dataclass(frozen=True)
class Recalibration:
    """One method. If its fit failed, there is a reason in place of the rest."""

    method: str
    fit: Recalibrator | None = None
    prediction: Continuous | None = None  # of the test rows
    scores: dict[str, Estimate] = field(default_factory=dict)
    losses: Floats | None = None  # (N,): each calibration row's pinball loss, when it was left out
    reason: str | None = None


def scores_of(prediction: Continuous, rows: Forecasts, seed: int) -> dict[str, Estimate]:
    """Those that its form has, each with its bootstrap interval."""
    at_level = {"level": rows.layout.level}
    wanted: dict[str, dict[str, Any]] = dict.fromkeys(
        ["coverage", "width", "interval_score"], at_level
    )
    wanted["pinball"] = {"levels": rows.layout.levels}
    wanted |= {"rmse": {}} if getattr(prediction, "centre", True) is not None else {}
    wanted |= {"crps": {}} if isinstance(prediction, GaussianMixture | Samples) else {}
    wanted |= {"nll": {}} if isinstance(prediction, GaussianMixture) else {}
    shared: dict[str, Any] = {"groups": rows.groups, "sample_weight": rows.weights, "seed": seed}
    return {
        name: bootstrap(partial(getattr(metrics, name), **own), prediction, rows.truth, **shared)
        for name, own in wanted.items()
    }


def fitted(method: str, rows: Forecasts) -> Recalibrator:
    if method not in RECALIBRATORS:
        raise unknown("method for a regression", method, RECALIBRATORS)
    if rows.weights is not None:
        raise InputError("no recalibrator weighs its rows. Give --weight none.")
    return RECALIBRATORS[method](rows.layout.levels).fit(rows.prediction, rows.truth)


def halves(rows: Forecasts, seed: int) -> tuple[Forecasts, Forecasts, str]:
    """The file's own val and test rows, or else random halves; and a note if it is halved."""
    if rows.splits is not None:
        if {"val", "test"} <= set(rows.splits):
            return rows.of("val"), rows.of("test"), ""
        rows = rows.of("val" if "val" in rows.splits else "test")
    if len(parts := folds(_groups(rows), 2, seed)) < 2:
        raise InputError("one row, or one group, cannot both calibrate and test. Give more.")
    note = f"Its {len(rows)} rows were halved at random, with seed {seed}."
    return rows.take(parts[0]), rows.take(parts[1]), note


def compare_recalibrators(
    val: Forecasts, test: Forecasts, methods: Sequence[str], splits: int, seed: int
) -> tuple[list[Recalibration], Recalibration | None]:
    """Each method, and the recommended one. No test row plays a part in that choice."""
    test.layout.require(val.layout)
    if val.groups is not None and test.groups is not None:
        if (is_shared := np.isin(val.groups, test.groups)).all():
            raise InputError(
                "every calibration row is of a test row's group. Give it other groups."
            )
        val = val.take(np.flatnonzero(~is_shared))
    fitted(UNTOUCHED, val)  # which refuses what none of them can take
    names = [UNTOUCHED, *(RECALIBRATORS if not methods or "all" in methods else methods)]
    for name in set(names) - RECALIBRATORS.keys():
        raise unknown("method for a regression", name, RECALIBRATORS)
    found = [_tried(method, val, test, splits, seed) for method in dict.fromkeys(names)]
    losses = {each.method: each.losses for each in found if each.losses is not None}
    if not losses:
        return found, None
    best = min(losses, key=lambda method: losses[method].mean())
    gains = losses[UNTOUCHED] - losses[best]
    by_group = np.bincount(np.unique(_groups(val), return_inverse=True)[1], gains - gains.mean())
    chosen = best if gains.sum() > np.linalg.norm(by_group) else UNTOUCHED
    return found, next(each for each in found if each.method == chosen)


def _tried(method: str, val: Forecasts, test: Forecasts, splits: int, seed: int) -> Recalibration:
    try:
        fit = fitted(method, val)
    except InputError as refusal:  # too few rows for it
        return Recalibration(method, reason=str(refusal))
    prediction, losses = fit.predict(test.prediction), _cross_validated(method, val, splits, seed)
    return Recalibration(method, fit, prediction, scores_of(prediction, test, seed), losses)


def _cross_validated(method: str, val: Forecasts, splits: int, seed: int) -> Floats | None:
    if len(parts := folds(_groups(val), splits or 1, seed)) < 2:
        return None
    losses = np.empty(len(val))
    for part in parts:
        try:
            fit = fitted(method, val.take(np.delete(np.arange(len(val)), part)))
        except InputError:
            return None
        prediction = fit.predict(val.prediction.take(part))
        losses[part] = pinball_losses(prediction, val.truth[part], val.layout.levels)
    return losses


def _groups(rows: Forecasts) -> np.ndarray:
    return np.arange(len(rows)) if rows.groups is None else rows.groups
