"""Scoring the trials on the test rows, and saying which of them did harm."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from calibrant.data.partition import Partition
from calibrant.data.predicted import Predicted
from calibrant.experiments.cross_validation import Trial
from calibrant.experiments.evaluate import Settings, applies, resample
from calibrant.experiments.recommendation import Recommendation
from calibrant.experiments.tasks import UNTOUCHED, Prediction, Task, task_of
from calibrant.metrics import Categorical, Estimate, intervals
from calibrant.metrics.arguments import as_weights
from calibrant.numerics import Floats
from calibrant.registry.catalogue import Catalogue, Entry
from calibrant.runtime.text import printable

ROUNDING = 1e-9  # a difference below this is none
NUMBERS = ("value", "low", "high", "minus_ts", "minus_ts_low", "minus_ts_high", "cv_nll")


class Score(NamedTuple):
    estimate: Estimate
    difference: Estimate | None = None  # from the task's baseline, on the same rows


@dataclass(frozen=True)
class Comparison:
    name: str
    test: Predicted
    trials: list[Trial]
    catalogue: Catalogue
    costs: Floats | None = None
    seed: int = 0
    partition: Partition | None = None  # None if nothing was fitted
    recommendation: Recommendation | None = None
    subgroup: str | None = None  # that of all its test rows, if it is part of another comparison

    @property
    def task(self) -> Task:
        return task_of(self.test)

    @property
    def recommended(self) -> str | None:
        return self.recommendation.method if self.recommendation else None

    @property
    def model(self) -> Any:
        """The recommended one, if any."""
        return next((t.model for t in self.trials if t.method == self.recommended), None)

    @cached_property
    def to_save(self) -> Any:
        if not (self.partition and self.model):
            return None
        models = {trial.method: trial.model for trial in self.trials}
        unchosen = models.get(self.task.default) or models[self.task.baseline]
        return self.task.to_save(self.model, self.partition.val, self.partition.train, unchosen)

    @property
    def before_and_after(self) -> list[str]:
        """The predictions as they are, and then the recommended method or else the baseline."""
        methods = dict.fromkeys([UNTOUCHED, self.recommended or self.task.baseline])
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
        """The test loss of the predictions as they are, less that of the recommended method."""
        if self.recommended is None or self.recommended == UNTOUCHED:
            return None
        return self._difference(UNTOUCHED, self.recommended, self.task.loss)

    @cached_property
    def metrics(self) -> dict[str, Entry]:
        return {
            name: entry
            for name, entry in self._metrics_and_settings[0].items()
            if (self.subgroup is None or name in self.task.headline)
            and applies(entry, self.predictions[UNTOUCHED], self.test.truth)
        }

    @cached_property
    def predictions(self) -> dict[str, Prediction]:
        return {trial.method: trial.prediction for trial in self.trials if trial.prediction}

    @cached_property
    def scores(self) -> dict[str, dict[str, Score]]:
        """By method and metric, for the methods that did not fail and the metrics that apply."""
        found: dict[str, dict[str, Score]] = {method: {} for method in self.predictions}
        for method, name in self._scored:
            found[method][name] = self._score(method, name)
        return found

    @cached_property
    def warnings(self) -> list[str]:
        """About the calibration rows, then those of the fits, each once, then any harms."""
        methods_by_message = defaultdict(list)
        for trial in self.trials:
            for message in [f"It failed: {trial.reason}."] if trial.reason else trial.warnings:
                methods_by_message[message].append(trial.method)
        found = self.partition.val.cautions() if self.partition else []
        found += [f"{', '.join(methods)}: {text}" for text, methods in methods_by_message.items()]
        given, y = self.predictions[UNTOUCHED], self.test.truth
        if isinstance(given, Categorical) and (zeros := np.isneginf(given.log_density(y)).sum()):
            found.append(f"{zeros} labels have probability 0 as given, so that NLL is infinite.")
        if why := intervals.too_few(as_weights(self.test.weights, len(y)), self.test.groups):
            found.append(why)
        return found + self._harms()

    def _harms(self) -> list[str]:
        """A warning for each method that is worse than the model left alone."""
        clear: list[str] = []
        slight: list[str] = []
        for method in self.predictions:
            rise = self._difference(method, UNTOUCHED, self.task.loss)
            harms = {f"{method} worsens the {self.task.loss_name} (by {rise.value:.2g})": rise}
            if "accuracy" in self.metrics:
                fall = self._difference(UNTOUCHED, method, "accuracy")
                harms[f"{method} loses accuracy ({100 * fall.value:.2f} points)"] = fall
            for text, harm in harms.items():
                if harm.value > ROUNDING:
                    (clear if harm.low > 0 or math.isinf(harm.value) else slight).append(text)
        lines = [f"{text} on the test rows, against the uncalibrated outputs." for text in clear]
        if slight:
            lines.append(f"Within the noise of the test rows, {', '.join(slight)}.")
        return lines

    def records(self) -> list[dict[str, Any]]:
        """One for each method and metric, with None for what does not apply."""
        return [
            {"dataset": printable(self.name), "method": trial.method, "metric": metric}
            | self._numbers(trial, metric)
            | {"recipe": trial.recipe, "recommended": trial.method == self.recommended}
            | {"status": "failed" if trial.reason else "done", "reason": trial.reason}
            for trial in self.trials
            for metric in self.scores.get(trial.method, self.metrics)
        ]

    def subgroup_records(self) -> list[dict[str, Any]]:
        return [
            {"subgroup": part.subgroup, "rows": len(part.test)} | record
            for part in self.subgroups
            for record in part.records()
        ]

    def _numbers(self, trial: Trial, metric: str) -> dict[str, float | None]:
        numbers: list[float | None] = []
        if not trial.reason:
            estimate, difference = self.scores[trial.method][metric]
            numbers += estimate
            if self.task.loss == "nll":  # a regression has neither `ts` nor a cross-validated NLL
                numbers += [*(difference or [None] * 3), trial.cv_loss]
        pairs = zip(NUMBERS, numbers, strict=False)
        return dict.fromkeys(NUMBERS) | {k: v for k, v in pairs if v is None or not math.isnan(v)}

    @cached_property
    def _metrics_and_settings(self) -> tuple[dict[str, Entry], Settings]:
        return self.task.metrics(self.catalogue, self.test, self.costs)

    @cached_property
    def _worth(self) -> float:
        return intervals.worth(as_weights(self.test.weights, len(self.test)), self.test.groups)

    @cached_property
    def _scored(self) -> list[tuple[str, str]]:
        """Each method, with each metric that applies to its predictions."""
        return [
            (method, name)
            for method, prediction in self.predictions.items()
            for name, entry in self.metrics.items()
            if applies(entry, prediction, self.test.truth)
        ]

    @cached_property
    def _resampled(self) -> dict[tuple[str, str], Floats]:
        """By method and metric. All share their resamples, so any two can be paired."""
        with_intervals = set(self.task.headline) - {"ece_floor"}
        pairs = [(method, name) for method, name in self._scored if name in with_intervals]
        scored = [(self.predictions[method], self.metrics[name]) for method, name in pairs]
        test, settings = self.test, self._metrics_and_settings[1]
        values = resample(scored, test.truth, test.weights, test.groups, self.seed, settings)
        return dict(zip(pairs, values, strict=True))

    def _score(self, method: str, name: str) -> Score:
        metric, test, baseline = self.metrics[name].load(), self.test, self.task.baseline
        if (method, name) not in self._resampled:
            value = intervals.weighted(metric, self.predictions[method], test.truth, test.weights)
            return Score(Estimate(value, math.nan, math.nan))
        is_paired = method != baseline and baseline in self.predictions
        difference = self._difference(method, baseline, name) if is_paired else None
        return Score(
            intervals.estimate(metric, self._resampled[method, name], units=self._worth), difference
        )

    def _difference(self, method: str, other: str, name: str) -> Estimate:
        ours, theirs = self._resampled[method, name], self._resampled[other, name]
        return intervals.estimate(self.metrics[name].load(), ours, theirs, units=self._worth)
