"""What is promised of verdicts, of warnings and of thresholds for a target."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import logit, ndtr, ndtri
from sklearn.metrics import roc_auc_score

import calibrant
from calibrant.calibrators import Uncalibrated
from calibrant.data.logits.rows import Outputs
from calibrant.data.logits.several_labels import LabelOutputs
from calibrant.data.partition import independent
from calibrant.decisions.drift import Profile
from calibrant.errors import InputError
from calibrant.experiments.own_predictions import score_rows
from calibrant.metrics import Quantiles, auc
from calibrant.report.comparison.verdicts import opening
from tests.promises.frame import promise, table
from tests.promises.test_predictions import (
    CATALOGUE,
    fitted,
    forecasts,
    holds,
    outputs,
    probabilities,
)
from tests.promises.test_tables import overconfident


def roles(sample):
    return {"groups": sample.groups, "weights": sample.weights}


def calibrated(sample, cuts, rounded=np.asarray):
    """The class is the number of `cuts` that x + noise passes, and the model knows as much."""
    below = ndtr(np.r_[-np.inf, cuts, np.inf] - sample.x[:, None])
    with np.errstate(divide="ignore"):
        z = np.log(rounded(np.diff(below)))
    y, classes = np.searchsorted(cuts, sample.x + sample.noise), tuple("abcd"[: len(cuts) + 1])
    return Outputs(kind="probs", classes=classes, logits=z, labels=y, **roles(sample))


def tagged(sample):
    """Three labels, which go together."""
    x = sample.x[:, None] - [0, 1, 2.5]
    y = (x + sample.noise[:, None] > 0).astype(int)
    z = logit(ndtr(x))
    return LabelOutputs(kind="logits", classes=tuple("abc"), logits=z, labels=y, **roles(sample))


def scored(*rows):
    return score_rows(dict(zip("ab", rows, strict=False)), CATALOGUE, None, 0)


def passes(rows):
    return scored(rows).verdict("uncalibrated").status == "calibrated"


@promise(0.95, repeats=100, at_most=0.995)
def a_calibrated_model_is_called_calibrated(condition, random):
    """Two classes, a rare one, four classes, and Gaussians."""
    sample = condition.sample(random)
    every = [calibrated(sample, cuts, condition.rounded) for cuts in ([0], [2.8], [-1, 0, 2])]
    return list(map(passes, [*every, forecasts(sample, std=1)]))


@promise(0.95, repeats=40)
def so_are_several_labels_and_the_quantiles_of_counts(condition, random):
    sample, levels = condition.sample(random), np.array([0.0668, 0.5, 0.9332])
    given = Quantiles(levels, (sample.x[:, None] + [-1.5, 0, 1.5]).round())
    counts = replace(forecasts(sample), prediction=given, labels=(sample.x + sample.noise).round())
    return passes(tagged(sample)), passes(counts)


@promise(0.95, repeats=40)
def no_month_of_a_calibrated_model_is_blamed(condition, random):
    rows = calibrated(condition.sample(random), [0.5], condition.rounded)
    found = scored(replace(rows, subgroups=(6 * np.arange(len(rows)) // len(rows)).astype(str)))
    return all(part.verdict("uncalibrated").p >= 0.05 for part in found.subgroups)


def mirrored(condition, random):
    """Two models that are equally good, since each errs as far to its own side."""
    sample = condition.sample(random)
    rows = calibrated(sample, [0], condition.rounded)
    return scored(*(replace(rows, logits=rows.logits + np.array([0, b])) for b in (-0.5, 0.5)))


@promise(0.95, repeats=30)
def of_two_equal_models_neither_is_called_better(condition, random):
    return "is better than" not in opening(mirrored(condition, random))[0]


@promise(0.975, repeats=100)
def accuracy_is_called_lost_only_beyond_noise(condition, random):
    return mirrored(condition, random).lost_accuracy("b") == 0


@cache
def population(is_tied):
    x = ndtri((np.arange(2000) + 0.5) / 2000)
    return x.round().clip(-2, 2) if is_tied else x


@cache
def true_auc(is_tied):
    x = np.tile(population(is_tied), 2)
    y = np.arange(len(x)) < len(x) / 2
    return roc_auc_score(y, x, sample_weight=ndtr(np.where(y, x, -x)))


@promise(0.95, repeats=60)
def the_interval_of_an_auc_holds_it(condition, random):
    rows = outputs(condition.sample(random))
    return holds(true_auc(condition.is_tied), auc, rows.prediction, rows)


@promise(0.9, repeats=40)
def a_threshold_reaches_its_target_or_is_refused(condition, random):
    decider = fitted(Uncalibrated, outputs(condition.sample(random)))
    x = population(condition.is_tied)
    p, chances = condition.rounded(probabilities(x)), ndtr(x)

    def reaches(name, share):
        try:
            flags = decider.flag(p, confidence=0.9, **{name: share}).flags[:, 0]
        except InputError:
            return True
        return chances @ flags >= share * (chances if name == "recall" else flags).sum()

    return reaches("recall", 0.75), reaches("precision", 0.75)


@promise(0.99, repeats=50)
def rows_like_the_calibration_rows_show_no_drift(condition, random):
    sample, new = condition.sample(random), condition.fresh(random, 300)
    rounded = replace(new, x=condition.rounded(new.x))
    pairs = [(calibrated(sample, c), calibrated(new, c, condition.rounded)) for c in ([1], [0, 1])]
    pairs += [(forecasts(sample), forecasts(rounded)), (tagged(sample), tagged(rounded))]
    pairs = [(independent(old), later) for old, later in pairs]
    return [
        Profile.of(old.prediction, old.weights, old.groups).change(later.prediction) is None
        for old, later in pairs
    ]


def gain_of_calibrated_classifier(condition, random):
    """In true NLL."""
    sample, x, given = condition.sample(random), population(condition.is_tied), overconfident()
    mended = calibrant.CalibratedClassifier(given)
    mended.fit(sample.x[:, None], sample.x + sample.noise > 0, sample.weights, sample.groups)
    chances, new = np.c_[ndtr(-x), ndtr(x)], condition.rounded(x)[:, None]
    return (chances * np.log(mended.predict_proba(new) / given.predict_proba(new))).sum() / len(x)


@promise()
def a_calibrated_classifier_beats_the_model_that_it_mends_on_average(condition, random):
    """With 20 rows or ten groups, one draw in five or ten misleads any method."""
    draws = 20 if condition.name in ("few rows", "ten groups") else 2
    return np.mean([gain_of_calibrated_classifier(condition, random) for _ in range(draws)]) > 0


test_it_holds = table(__name__)
