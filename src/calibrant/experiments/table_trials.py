"""Fitting each model on each split, and scoring its predictions of the test rows."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import t as student

from calibrant.config.choices import Choice, choose
from calibrant.data import Table
from calibrant.data.predictions import Logits, Mixtures, on_rows
from calibrant.data.splits import Indices
from calibrant.errors import warn, within
from calibrant.experiments.attempt import attempt
from calibrant.experiments.evaluate import by_name, evaluate
from calibrant.experiments.fit_table import SplitStack, fit_split
from calibrant.experiments.problems import Problem
from calibrant.experiments.table_plans import PlannedFit
from calibrant.metrics import quantile_calibration
from calibrant.metrics.paired import OVERLAP, Interval
from calibrant.numerics import Floats
from calibrant.registry.catalogue import Catalogue, Entry
from calibrant.runtime import progress

CONSTANT = "constant"  # which is always scored
FIRST = ("nll", "rmse", "crps", "coverage", "accuracy", "ece", "brier")
FEWEST_UNITS = 8  # rows or groups that give an interval. Times are cut into so many stretches.
RECORD = ("method", "metric", "value", "split", "inducing", "recipe", "status", "reason")


@dataclass(frozen=True)
class SplitScores:
    """One model on one split. If its fit failed, there is a reason in place of the rest."""

    model: Choice
    split: int
    scores: dict[str, float] = field(default_factory=dict)
    rows: Indices | None = None  # (N,): those that it was tested on
    losses: Floats | None = None  # (N,): each one's NLL
    is_covered: NDArray[np.bool_] | None = None  # (N,): by a regressor's 95% interval
    logits: Logits | None = None  # a classifier's
    quantiles: tuple[Floats, Floats] | None = None  # a regressor's calibration: mixtures are large
    is_tied: bool = False  # whether some targets, such as counts, are the very end of an interval
    importances: Floats | None = None  # (D,), if the model has them
    reason: str | None = None
    fit: Any = None  # kept if the test set is fixed, as it is then of all the training rows

    @property
    def inducing(self) -> int | None:
        return self.model.settings.get("inducing")


@dataclass(frozen=True)
class TableScores:
    problem: Problem
    trials: list[SplitScores]
    metrics: dict[str, Entry]
    seed: int
    warnings: list[str]  # of the fits
    is_cut_short: bool = False  # by Ctrl-C

    @property
    def of_models(self) -> "TableScores":
        """Without the constant, whose scores would set the scale of a figure."""
        others = [trial for trial in self.trials if trial.model.name != CONSTANT]
        return replace(self, trials=others or self.trials)

    def rows(self) -> list[dict[str, Any]]:
        """As in a study's score file. A failed fit has its rows too, with no value."""
        shared = {"dataset": self.problem.name, "task": self.problem.table.task, "seed": self.seed}
        return [
            shared
            | {"method": trial.model.name, "recipe": trial.model.settings.get("recipe")}
            | {"inducing": trial.inducing, "split": trial.split}
            | {"metric": metric, "value": trial.scores.get(metric)}
            | {"status": "failed" if trial.reason else "done", "reason": trial.reason}
            | {"settings": json.dumps({f"method.{k}": v for k, v in trial.model.settings.items()})}
            for trial, metric in product(self.trials, self.metrics)
        ]

    def records(self) -> list[dict[str, Any]]:
        return [{key: row[key] for key in RECORD} for row in self.rows()]


def score_fits(
    problem: Problem,
    fits: Sequence[PlannedFit],
    splits: Sequence[int],
    catalogue: Catalogue,
    seed: int,
) -> TableScores:
    table = problem.table
    metrics = by_name(catalogue.metrics(table.task, binary=len(table.classes) == 2), FIRST)
    trials: list[SplitScores] = []
    messages: Counter[tuple[str, str]] = Counter()
    if CONSTANT not in [fit.fitted.name for fit in fits]:
        constant = choose(catalogue, "gp", CONSTANT)
        fits = [*fits, PlannedFit(constant, [constant], {})]
    stacks = [(fit, SplitStack(splits)) for fit in fits]
    try:
        with progress.bar(len(splits) * len(fits)) as step:
            for split, (fit, stack) in product(splits, stacks):
                step(f"{fit.label}, split {split}")
                with within(fit.label):
                    tried = attempt(partial(_trials, fit, table, split, stack, metrics))
                failures = [f"It failed: {tried.failure}."] if tried.failure else []
                messages.update((fit.label, text) for text in [*failures, *tried.warnings])
                trials += tried.value or [
                    SplitScores(each, split, reason=tried.failure) for each in fit.models
                ]
    except KeyboardInterrupt:
        if not trials:
            raise
    is_cut_short = len(trials) < len(splits) * sum(len(fit.models) for fit in fits)
    said = [
        f"{label}, on {count} of {len(splits)} splits: {text}"
        for (label, text), count in messages.items()
    ]
    for message in said:
        warn(message)
    return TableScores(problem, trials, metrics, seed, said, is_cut_short)


def _trials(
    fit: PlannedFit, table: Table, split: int, stack: SplitStack, metrics: dict[str, Entry]
) -> list[SplitScores]:
    predictors = {model.name: fit.maker(model) for model in fit.models}
    found = fit_split(table, fit.maker(fit.fitted), predictors, split, stack)
    trials = [_scored(each, split, found.predictions[each.name], metrics) for each in fit.models]
    kept = None if table.is_test is None else found.model
    importances = getattr(found.model, "importances_", None)
    return [replace(trial, fit=kept, importances=importances) for trial in trials]


def _scored(
    model: Choice, split: int, predictions: Logits | Mixtures, metrics: dict[str, Entry]
) -> SplitScores:
    prediction, truth, _ = on_rows(predictions)
    values = evaluate(prediction, truth, None, metrics.values())
    scores = {name: v for name, v in values.items() if v is not None and not math.isnan(v)}
    found = SplitScores(model, split, scores, predictions.rows, -prediction.log_density(truth))
    if isinstance(predictions, Logits):
        return replace(found, logits=predictions)
    low, high = predictions.distribution.quantiles([0.025, 0.975]).T
    curve = quantile_calibration(predictions.distribution, truth)
    is_covered, is_tied = (low <= truth) & (truth <= high), bool(np.isin(truth, [low, high]).any())
    return replace(found, is_covered=is_covered, is_tied=is_tied, quantiles=curve)


def interval_over_rows(
    table: Table, rows: Sequence[Any], values: Sequence[Any], least_variance: float = 0.0
) -> Interval:
    """95%, for the mean over the splits of some `values` of their test `rows`. NaN if too few.

    A row that several splits test counts once, as does a group or a stretch of time. Each row has
    at least `least_variance`. The fits vary too, so the splits' own spread counts if it is more.
    """
    tested, v = np.concatenate(rows), np.concatenate(values)
    w = np.concatenate([np.full(len(own), 1 / (len(own) * len(rows))) for own in rows])
    units = tested if table.groups is None else table.groups[tested]
    if table.times is not None:
        moment = np.unique(table.times[tested], return_inverse=True)[1]
        units = moment * FEWEST_UNITS // (moment.max() + 1)
    unit = np.unique(units, return_inverse=True)[1]
    if unit.max() + 1 < FEWEST_UNITS:
        return math.nan, math.nan
    mean, freedom = w @ v, 1 / np.square(np.bincount(unit, w)).sum() - 1
    variance = max(
        np.square(np.bincount(unit, w * (v - mean))).sum() * (1 + 1 / freedom),
        np.square(np.bincount(tested, w)).sum() * least_variance,
        np.var([*map(np.mean, values)], ddof=1) * (1 / len(rows) + OVERLAP) if rows[1:] else 0,
    )
    half = student.ppf(0.975, freedom) * variance**0.5
    return float(mean - half), float(mean + half)
