"""Scoring the trials on the test rows, and saying which of them did harm."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from calibrant.data.logits.rows import Outputs, numbered
from calibrant.data.logits.several_labels import LabelOutputs
from calibrant.data.partition import Partition
from calibrant.data.periods import in_order
from calibrant.data.predicted import Predicted
from calibrant.experiments.cross_validation import Trial
from calibrant.experiments.evaluate import Prediction, Settings, applies, resample
from calibrant.experiments.recommendation import Recommendation
from calibrant.experiments.tasks import TEST, Task, task_of
from calibrant.metrics import Estimate, MultiLabel, Verdict, intervals, verdict
from calibrant.metrics.arguments import as_weights
from calibrant.metrics.continuous import Continuous
from calibrant.numerics import Floats
from calibrant.registry.catalogue import Catalogue, Entry
from calibrant.runtime.text import printable

ROUNDING = 1e-9  # a difference below this is none
FALSE_ALARMS = 0.025  # of a lost accuracy, over all the methods


class Score(NamedTuple):
    estimate: Estimate
    difference: Estimate | None = None  # from the baseline, on the same rows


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
    subgroup: str | None = None  # that of all its rows, or its label, if it is part of another
    among: int = 1  # the number of such parts
    has_intervals: bool = True
    _verdicts: dict[str, Verdict] = field(default_factory=dict, init=False)

    @property
    def task(self) -> Task:
        return task_of(self.test)

    @property
    def given(self) -> str:
        """The name of the predictions as they are, or that of the first of two files."""
        return self.trials[0].method

    @property
    def is_pair(self) -> bool:
        return self.partition is None and len(self.trials) == 2

    @property
    def baseline(self) -> str:
        return self.given if self.is_pair else self.task.baseline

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
        after = self.trials[1].method if self.is_pair else self.recommended or self.baseline
        methods = dict.fromkeys([self.given, after])
        return [method for method in methods if method in self.predictions]

    @cached_property
    def subgroups(self) -> list["Comparison"]:
        """The same fits, on the test rows of each subgroup."""
        found, names = [], [] if self.test.subgroups is None else in_order(self.test.subgroups)
        for name in names:
            rows = np.flatnonzero(self.test.subgroups == name)
            trials = [
                replace(t, prediction=t.prediction and t.prediction.take(rows)) for t in self.trials
            ]
            test = replace(self.test.take(rows), subgroups=None)
            found.append(replace(self, test=test, trials=trials, subgroup=name, among=len(names)))
        return found

    @cached_property
    def labels(self) -> list["Comparison"]:
        """The same fits for each of several labels, as a question of two classes."""
        if not isinstance(test := self.test, LabelOutputs):
            return []
        done: list[Any] = [trial for trial in self.trials if trial.prediction]
        parts = zip(test.classes, *(t.prediction.each(test.truth) for t in done), strict=True)
        roles: Any = {"kind": test.kind, "groups": test.groups, "weights": test.weights}
        found, each = [], replace(self, among=len(test.classes), has_intervals=False)
        for name, *pairs in parts:
            given, y = pairs[0]
            rows = Outputs(classes=numbered(2), logits=given.log_probs, labels=y, **roles)
            trials = [replace(t, prediction=p) for t, (p, _) in zip(done, pairs, strict=True)]
            found.append(replace(each, test=rows, trials=trials, subgroup=name))
        return found

    @property
    def is_miscalibrated(self) -> bool:
        """Of the predictions as they are, and by more than is trivial."""
        return self.verdict(self.given).status == "miscalibrated"

    def verdict(self, method: str) -> Verdict:
        if method not in self._verdicts:
            test = self.test
            self._verdicts[method] = verdict(
                self.predictions[method],
                test.truth,
                groups=test.groups,
                sample_weight=test.weights,
                classes=test.classes if isinstance(test, Outputs) else (),
                among=self.among,
            )
        return self._verdicts[method]

    @property
    def gain(self) -> Estimate | None:
        """The test loss of the predictions as they are, less that of the recommended method."""
        if self.recommended is None or self.recommended == self.given:
            return None
        return self.difference(self.given, self.recommended, self.task.loss)

    @cached_property
    def metrics(self) -> dict[str, Entry]:
        """A part has only the main ones."""
        further = (TEST, "ece", "ece_floor") if self.has_intervals else (TEST,)
        return {
            name: entry
            for name, entry in self._metrics_and_settings[0].items()
            if (self.subgroup is None or name in (*self.task.headline, *further))
            and applies(entry, self.predictions[self.given], self.test.truth)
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
        given, y = self.predictions[self.given], self.test.truth
        if not isinstance(given, Continuous) and (zeros := np.isinf(given.log_density(y)).sum()):
            found.append(f"{zeros} labels have probability 0 as given, so that NLL is infinite.")
        if why := intervals.too_few(as_weights(self.test.weights, len(y)), self.test.groups):
            found.append(why)
        return found + self._harms() if self.partition else found

    def _harms(self) -> list[str]:
        """A warning for each method that is worse than the model left alone."""
        clear: list[str] = []
        slight: list[str] = []
        for method in self.predictions:
            rise = self.difference(method, self.given, self.task.loss)
            if rise.value > ROUNDING:
                text = f"{method} worsens the {self.task.loss_name} (by {rise.value:.2g})"
                (clear if rise.low > 0 or math.isinf(rise.value) else slight).append(text)
            if "accuracy" in self.metrics and (fall := self.lost_accuracy(method)):
                clear.append(f"{method} loses accuracy ({100 * fall:.2f} points)")
        lines = [f"{text} on the test rows, against the uncalibrated outputs." for text in clear]
        if slight:
            lines.append(f"Within the noise of the test rows, {', '.join(slight)}.")
        return lines

    def lost_accuracy(self, method: str) -> float:
        """0 unless it passes McNemar's test, by groups and for this number of methods."""
        test, w = self.test, as_weights(self.test.weights, len(self.test))
        before, after = (_hits(self.predictions[each], test.truth) for each in (self.given, method))
        lost = np.bincount(test.units, w * (before - after)) / len(w)
        if not lost.any():
            return 0.0
        z = NormalDist().inv_cdf(1 - FALSE_ALARMS / (len(self.predictions) - 1))
        step = np.abs(lost[lost != 0]).mean()  # for the continuity correction
        return float(lost.sum()) if lost.sum() - step > z * np.linalg.norm(lost) else 0.0

    def records(self) -> list[dict[str, Any]]:
        """One for each method and metric, with None for what does not apply."""
        texts = {method: self.verdict(method).text for method, name in self._scored if name == TEST}
        return [
            {"dataset": printable(self.name), "method": trial.method, "metric": metric}
            | self._numbers(trial, metric)
            | {"verdict": texts.get(trial.method) if metric == TEST else None}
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

    def label_records(self) -> list[dict[str, Any]]:
        return [
            {"label": part.subgroup, "positives": int(part.test.truth.sum())} | record
            for part in self.labels
            for record in part.records()
        ]

    def _numbers(self, trial: Trial, metric: str) -> dict[str, float | None]:
        estimate, difference = (None, None) if trial.reason else self.scores[trial.method][metric]
        of_ts = self.baseline == "ts"  # a regression has neither it nor a cross-validated NLL
        named = {
            ("value", "low", "high"): estimate,
            ("minus_ts", "minus_ts_low", "minus_ts_high"): of_ts and difference,
            ("cv_nll",): of_ts and [trial.cv_loss],
            ("difference", "difference_low", "difference_high"): difference,
        }
        return {
            name: None if value is None or math.isnan(value) else value
            for names, values in named.items()
            for name, value in zip(names, values or [None] * len(names), strict=True)
        }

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
        with_intervals = {*self.task.headline, "ece"} - {"ece_floor"} if self.has_intervals else ()
        pairs = [(method, name) for method, name in self._scored if name in with_intervals]
        scored = [(self.predictions[method], self.metrics[name]) for method, name in pairs]
        if not pairs:
            return {}
        test, settings = self.test, self._metrics_and_settings[1]
        values = resample(scored, test.truth, test.weights, test.groups, self.seed, settings)
        return dict(zip(pairs, values, strict=True))

    def _score(self, method: str, name: str) -> Score:
        metric, test, baseline = self.metrics[name].load(), self.test, self.baseline
        if name == TEST:
            return Score(Estimate(self.verdict(method).p, math.nan, math.nan))
        if (method, name) not in self._resampled:
            prediction = self.predictions[method]
            value = intervals.weighted(metric, prediction, test.truth, test.weights, test.groups)
            return Score(Estimate(value, math.nan, math.nan))
        is_paired = method != baseline and (baseline, name) in self._resampled
        difference = self.difference(method, baseline, name) if is_paired else None
        values, of_classes = self._resampled[method, name], isinstance(test, Outputs)
        own = intervals.estimate(metric, values, units=self._worth, of_classes=of_classes)
        return Score(own, difference)

    def difference(self, method: str, other: str, name: str) -> Estimate:
        ours, theirs = self._resampled[method, name], self._resampled[other, name]
        return intervals.estimate(self.metrics[name].load(), ours, theirs, units=self._worth)


def _hits(prediction: Any, truth: np.ndarray) -> Floats:
    """(N,): each row's accuracy."""
    if isinstance(prediction, MultiLabel):
        return ((prediction.log_odds > 0) == truth).mean(axis=1)
    return 1.0 * prediction.is_right(truth)
