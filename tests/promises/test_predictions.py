"""What is promised of a user's predictions: sets, intervals, priors and error bars."""

from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from scipy.special import expit, ndtr
from scipy.stats import norm

import calibrant
from calibrant.calibrators import Isotonic, TemperatureScaling
from calibrant.data.forecasts.rows import Forecasts, layout_of
from calibrant.data.logits.rows import Outputs
from calibrant.data.partition import Partition, independent
from calibrant.experiments.cross_validation import try_method
from calibrant.experiments.own_predictions import compare_rows, score_rows
from calibrant.experiments.recommendation import recommend
from calibrant.experiments.tasks import task_of
from calibrant.metrics import Categorical, GaussianMixture, Quantiles, bootstrap, coverage, nll
from calibrant.metrics.ranking import mean_over_tasks
from calibrant.recalibrators import (
    ConformalQuantiles,
    IsotonicQuantiles,
    Recalibrator,
    ScaledConformalQuantiles,
    VarianceScaling,
)
from calibrant.registry.catalogue import Catalogue
from tests.promises.frame import promise, table

CATALOGUE = Catalogue()


def probabilities(x):
    """Those of a model that is overconfident: the truth is Φ(x)."""
    return np.c_[expit(-2.6 * x - 0.1), expit(2.6 * x + 0.1)]


def labels(sample):
    return (sample.x + sample.noise > 0).astype(int)


def outputs(sample):
    """As a command has them, once it has read a file."""
    z, roles = np.log(probabilities(sample.x)), {"groups": sample.groups, "weights": sample.weights}
    rows = Outputs(kind="probs", classes=("0", "1"), logits=z, labels=labels(sample), **roles)
    return independent(rows)


def forecasts(sample, std=0.65, level=0.9):
    """Too narrow, unless `std` is 1."""
    given = GaussianMixture(np.ones(1), sample.x[:, None], std * np.exp(sample.x / 2)[:, None])
    y = sample.x + np.exp(sample.x / 2) * sample.noise
    roles = {"groups": sample.groups, "weights": sample.weights}
    return Forecasts(layout=layout_of(given, level), prediction=given, labels=y, **roles)


def fitted(make, rows):
    task = task_of(rows)
    return task.to_save(task.fit(make, rows, None), rows, None)


def held_by_sets(decider, condition, random, **asked):
    new = condition.fresh(random)
    sets = decider.decide(condition.rounded(probabilities(new.x)), coverage=0.9, **asked).sets
    return sets[np.arange(len(sets)), labels(new)], labels(new)


@promise(0.9, repeats=40, at_most=0.93)
def a_set_holds_the_class(condition, random):
    decider = fitted(TemperatureScaling, outputs(condition.sample(random)))
    return held_by_sets(decider, condition, random)[0].mean()


@promise(0.9, repeats=25)
def sets_hold_each_class_under_another_prior_and_a_calibrator_with_steps(condition, random):
    decider = fitted(Isotonic, outputs(condition.sample(random)))
    is_held, y = held_by_sets(decider, condition, random, prior=[0.2, 0.8])
    return np.bincount(y, is_held) / np.bincount(y)


@promise(0.9, repeats=12, at_most=0.94)
def the_sets_of_compare_hold_the_class(condition, random):
    rows = outputs(condition.sample(random))
    makers = {"uncalibrated": calibrant.calibrators.Uncalibrated, "ts": TemperatureScaling}
    found = compare_rows("", Partition(rows, rows, None), makers, CATALOGUE, 2, None, 0)
    return held_by_sets(found.to_save, condition, random)[0].mean()


@promise(0.95, repeats=40)
def a_priors_interval_holds_the_share_and_no_shift_is_invented(condition, random):
    decider = fitted(calibrant.calibrators.Platt, outputs(condition.sample(random)))
    new = condition.fresh(random, 600)
    p, y = condition.rounded(probabilities(new.x)), labels(new)
    kept = (y == 1) | (random.random(600) < 1 / 3)  # which makes the share of class 1 0.75
    _, low, high = decider.estimate_prior(p[kept])
    return low[1] <= 0.75 <= high[1], np.allclose(decider.estimate_prior(p).shares, decider.shares)


def covered(fit, condition, random, level=0.9):
    new = forecasts(condition.fresh(random))
    given = new.prediction
    given = GaussianMixture(np.ones(1), *map(condition.rounded, (given.means, given.scales)))
    return coverage(fit.predict(given), new.truth, level=level)


@promise(0.9, repeats=30, refused=("ten groups",), at_most=0.92)
def a_conformal_interval_covers(condition, random):
    rows = independent(forecasts(condition.sample(random)))
    methods = ScaledConformalQuantiles, ConformalQuantiles
    return [covered(fitted(method, rows), condition, random) for method in methods]


@promise(0.9, repeats=30, refused=("ten groups",))
def a_conformal_interval_covers_counts(condition, random):
    def of_counts(sample, rounded=np.asarray):
        given = Quantiles([0.05, 0.95], rounded(sample.x[:, None] / 3 + [-1 / 3, 1 / 3]))
        y = (sample.x / 3 + sample.noise).round()
        return replace(forecasts(sample), layout=layout_of(given, 0.9), prediction=given, labels=y)

    fit = fitted(ScaledConformalQuantiles, independent(of_counts(condition.sample(random))))
    new = of_counts(condition.fresh(random), condition.rounded)
    return coverage(fit.predict(new.prediction), new.truth, level=0.9)


@promise(0.92, repeats=12, at_most=0.97)
def compare_mends_95_percent_intervals_that_cover_80(condition, random):
    """It promises no more than that they do not plainly fail."""
    rows = independent(forecasts(condition.sample(random), level=0.95))
    methods = Recalibrator, VarianceScaling, IsotonicQuantiles, ScaledConformalQuantiles
    names = ["uncalibrated", "variance", "isotonic", "scaled_conformal"]
    both = Partition(rows, rows.take(np.arange(1)), None)
    trials = {n: try_method(n, make, both, 3, 0) for n, make in zip(names, methods, strict=True)}
    return covered(trials[recommend(trials.values(), rows).method].model, condition, random, 0.95)


def holds(truth, metric, prediction, rows, **settings):
    roles = {"groups": rows.groups, "sample_weight": rows.weights, "resamples": 200}
    _, low, high = bootstrap(metric, prediction, rows.truth, **roles, **settings)
    return not (truth < low or high < truth)  # without an interval, nothing is promised


@cache
def true_scores(is_tied):
    """The accuracy and the NLL, by quadrature."""
    x = norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    x = x.round().clip(-2, 2) if is_tied else x
    chances, p = np.c_[ndtr(-x), ndtr(x)], probabilities(x)
    return chances[np.arange(len(x)), p.argmax(1)].mean(), -(chances * np.log(p)).sum(1).mean()


@promise(0.95, repeats=100, at_most=0.99)
def the_interval_of_a_classifiers_score_holds_it(condition, random):
    rows = outputs(condition.sample(random))
    p = Categorical.from_logits(rows.logits)
    pairs = zip(true_scores(condition.is_tied), (calibrant.metrics.accuracy, nll), strict=True)
    return [holds(truth, metric, p, rows) for truth, metric in pairs]


@promise(0.95, repeats=100, at_most=0.99)
def the_interval_of_a_coverage_holds_it_and_equal_models_do_not_differ(condition, random):
    rows = independent(forecasts(condition.sample(random), std=1))
    given = rows.prediction
    above, below = (replace(given, means=given.means + side * given.scales) for side in (1, -1))
    return holds(0.95, coverage, given, rows), holds(0, nll, above, rows, against=below)


@promise(0.95, repeats=500, at_most=0.99)
def a_leaderboards_interval_holds_the_mean(condition, random):
    """Each row is a data set, and each group a task."""
    sample = condition.sample(random)
    sets = condition.rounded(sample.x)
    tasks = np.arange(len(sets)) if sample.groups is None else sample.groups
    if condition.name == "copies":
        tasks = pd.factorize(sets)[0]
    found = [mean_over_tasks(sets[tasks < count], tasks[tasks < count]) for count in (5, 13)]
    return [
        low <= 0 <= high
        for _, low, high in [*found, mean_over_tasks(random.normal(size=3), range(3))]
    ]


@promise(refused=("ten groups",))
def only_the_ratios_of_weights_matter(condition, random):
    sample = condition.sample(random)
    w = np.ones(len(sample.x)) if sample.weights is None else sample.weights

    def results(weights):
        rows, others = (read(replace(sample, weights=weights)) for read in (outputs, forecasts))
        decided = fitted(TemperatureScaling, rows).decide(probabilities(sample.x), coverage=0.8)
        fit = fitted(ScaledConformalQuantiles, independent(others))
        score = score_rows({"": others}, CATALOGUE, None, 0).scores["uncalibrated"]["nll"]
        found = decided.probs, decided.sets, fit.predict(others.prediction).values, score.estimate
        return np.concatenate(list(map(np.ravel, found)))

    return np.allclose(results(w), results(1000 * w), equal_nan=True)


@promise()
def python_a_saved_model_and_torch_agree(condition, random):
    decider = fitted(calibrant.calibrators.GPCalibrator, outputs(condition.sample(random)))
    with TemporaryDirectory() as folder:
        calibrant.save(decider, path := Path(folder, "model"))
        saved = calibrant.load_decider(path)
    p = condition.rounded(probabilities(condition.fresh(random, 50).x))
    ours, theirs = (each.decide(p, coverage=0.9, prior="estimate") for each in (decider, saved))
    module, expected = calibrant.to_torch(saved.calibrator), decider.calibrator.predict_proba(p)
    close = partial(np.allclose, atol=1e-5)
    in_torch = [close(module(torch.tensor(each)).exp(), expected) for each in (p, p[:, 1])]
    return close(ours.probs, theirs.probs), (ours.sets == theirs.sets).all(), *in_torch


test_it_holds = table(__name__)
