"""Scoring the trials on the test rows, and saying which of them did harm."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from calibrant import metrics
from calibrant.data.logits.rows import Outputs
from calibrant.experiments.evaluate import COST, evaluate, resample
from calibrant.experiments.fit_calibrator import decider_for
from calibrant.experiments.trials import BASELINE, UNTOUCHED, Recommendation, Trial
from calibrant.metrics import Categorical, Estimate, intervals
from calibrant.metrics.arguments import as_weights
from calibrant.metrics.intervals import too_few
from calibrant.numerics import Floats
from calibrant.registry.catalogue import Catalogue, Entry

if TYPE_CHECKING:
    from calibrant.calibrators.base import Calibrator
    from calibrant.decisions import Decider

FIRST = ("accuracy", "ece", "mce", "nll", "brier", COST)
WITH_INTERVALS = ("accuracy", "ece", "nll", "brier", COST)
OF_SUBGROUPS = ("accuracy", "ece", "ece_floor", "nll", "brier", COST)
ROUNDING = 1e-9  # a difference below this is none


@dataclass(frozen=True)
class Score:
    estimate: Estimate
    difference: Estimate | None = None  # from `ts`, on the same rows


@dataclass(frozen=True)
class Comparison:
    name: str
    test: Outputs
    trials: list[Trial]
    catalogue: Catalogue
    costs: Floats | None = None
    seed: int = 0
    val: Outputs | None = None
    recommendation: Recommendation | None = None
    split_note: str = ""  # says so, if the split is ours
    cautions: Sequence[str] = ()  # on the data
    train: Outputs | None = None
    subgroup: str | None = None  # that of all its test rows, if it is part of another comparison

    @property
    def notes(self) -> list[str]:
        return [note for note in (self.split_note, *self.cautions) if note]

    @property
    def recommended(self) -> str | None:
        return self.recommendation.method if self.recommendation else None

    @property
    def calibrator(self) -> "Calibrator | None":
        """The recommended one."""
        return next((t.calibrator for t in self.trials if t.method == self.recommended), None)

    @cached_property
    def decider(self) -> "Decider | None":
        fit, val = self.calibrator, self.val
        return decider_for(fit, val, self.train) if fit and val else None

    @property
    def before_and_after(self) -> list[str]:
        """The outputs as they are, and then the recommended method or else `ts`."""
        methods = dict.fromkeys([UNTOUCHED, self.recommended or BASELINE])
        return [method for method in methods if method in self.predictions]

    @cached_property
    def subgroups(self) -> list["Comparison"]:
        """The same fits, on the test rows of each subgroup."""
        found = []
        for name in [] if self.test.subgroups is None else np.unique(self.test.subgroups).tolist():
            rows = np.flatnonzero(self.test.subgroups == name)
            trials = [
                replace(t, prediction=t.prediction and t.prediction.take(rows)) for t in self.trials
            ]
            test = replace(self.test.take(rows), subgroups=None)
            found.append(replace(self, test=test, trials=trials, subgroup=name))
        return found

    @property
    def gain(self) -> Estimate | None:
        """The test NLL of the outputs as they are, less that of the recommended calibrator."""
        if self.recommended is None or self.recommended == UNTOUCHED:
            return None
        return self._difference(UNTOUCHED, self.recommended, "nll")

    @cached_property
    def metrics(self) -> dict[str, Entry]:
        binary = len(self.test.classes) == 2
        entries = {entry.name: entry for entry in self.catalogue.metrics("classification", binary)}
        if self.costs is not None:
            symbol = self.catalogue.sources.symbol(f"{metrics.__name__}.{COST}")
            entries[COST] = Entry(symbol, "metric", COST, title="Expected cost")
        if self.subgroup:
            return {name: entries[name] for name in OF_SUBGROUPS if name in entries}
        return {name: entries[name] for name in FIRST if name in entries} | entries

    @cached_property
    def predictions(self) -> dict[str, Categorical]:
        return {trial.method: trial.prediction for trial in self.trials if trial.prediction}

    @cached_property
    def scores(self) -> dict[str, dict[str, Score]]:
        """By method and metric, for the methods that did not fail."""
        return {m: {name: self._score(m, name) for name in self.metrics} for m in self.predictions}

    @cached_property
    def warnings(self) -> list[str]:
        """Those of the fits, each once, then failures and harms."""
        methods_by_message = defaultdict(list)
        for trial in self.trials:
            for message in [f"It failed: {trial.reason}."] if trial.reason else trial.warnings:
                methods_by_message[message].append(trial.method)
        found = [f"{', '.join(methods)}: {text}" for text, methods in methods_by_message.items()]
        uncalibrated = self.predictions[UNTOUCHED].log_density(self.test.truth)
        if zeros := int(np.isneginf(uncalibrated).sum()):
            found.append(f"{zeros} labels have probability 0 as given, so that NLL is infinite.")
        if why := too_few(as_weights(self.test.weights, len(self.test)), self.test.groups):
            found.append(why)
        return found + self._harms()

    def _harms(self) -> list[str]:
        """A warning for each method that is worse than the network left alone."""
        clear: list[str] = []
        slight: list[str] = []
        for method in self.predictions:
            loss = self._difference(UNTOUCHED, method, "accuracy")
            rise = self._difference(method, UNTOUCHED, "nll")
            harms = {
                f"{method} loses accuracy ({100 * loss.value:.2f} points)": loss,
                f"{method} worsens the NLL (by {rise.value:.2g})": rise,
            }
            for text, harm in harms.items():
                if harm.value > ROUNDING:
                    (clear if harm.low > 0 or math.isinf(harm.value) else slight).append(text)
        lines = [f"{text} on the test rows, against the uncalibrated outputs." for text in clear]
        if slight:
            lines.append(f"Within the noise of the test rows, {', '.join(slight)}.")
        return lines

    def records(self) -> list[dict[str, Any]]:
        """One for each method and metric, with None for what does not apply."""
        records = []
        for trial in self.trials:
            for metric in self.metrics:
                score = self.scores.get(trial.method, {}).get(metric)
                numbers = [*score.estimate, *(score.difference or [])] if score else []
                keys = ["value", "low", "high", "minus_ts", "minus_ts_low", "minus_ts_high"]
                known = {k: v for k, v in zip(keys, numbers, strict=False) if not math.isnan(v)}
                records.append(
                    {"method": trial.method, "metric": metric}
                    | {key: known.get(key) for key in keys}
                    | {"recipe": trial.recipe, "cv_nll": trial.cv_nll}
                    | {"recommended": trial.method == self.recommended}
                    | {"status": "failed" if trial.reason else "done", "reason": trial.reason}
                )
        return records

    def subgroup_records(self) -> list[dict[str, Any]]:
        return [
            {"subgroup": part.subgroup, "rows": len(part.test)} | record
            for part in self.subgroups
            for record in part.records()
        ]

    @cached_property
    def _resampled(self) -> dict[tuple[str, str], Floats]:
        """By method and metric. All share their resamples, so any two can be paired."""
        metrics = [self.metrics[name] for name in WITH_INTERVALS if name in self.metrics]
        pairs = list(product(self.predictions, metrics))
        scored = [(self.predictions[method], metric) for method, metric in pairs]
        test = self.test
        values = resample(scored, test.truth, test.weights, test.groups, self.seed, self.costs)
        return {(m, metric.name): each for (m, metric), each in zip(pairs, values, strict=True)}

    def _score(self, method: str, name: str) -> Score:
        metric = self.metrics[name].load()
        if name not in WITH_INTERVALS:
            test, entry = self.test, self.metrics[name]
            value = evaluate(self.predictions[method], test.truth, test.weights, [entry])[name]
            assert value is not None  # `metrics` has only those that apply
            return Score(Estimate(value, math.nan, math.nan))
        is_paired = method != BASELINE and BASELINE in self.predictions
        difference = self._difference(method, BASELINE, name) if is_paired else None
        return Score(intervals.estimate(metric, self._resampled[method, name]), difference)

    def _difference(self, method: str, other: str, name: str) -> Estimate:
        ours, theirs = self._resampled[method, name], self._resampled[other, name]
        return intervals.estimate(self.metrics[name].load(), ours, theirs)
