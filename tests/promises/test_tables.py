"""What is promised of the models of a table, of `gp`'s verdict, and of `CalibratedClassifier`."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import calibrant
from calibrant.data import Table
from calibrant.data.held_out_rows import without_leaks
from calibrant.data.splits import table_split
from calibrant.data.user_tables import read_table
from calibrant.experiments.fit_table import fitted_to
from calibrant.experiments.table_trials import interval_over_rows
from calibrant.gp import SVGPClassifier, SVGPRegressor, base
from calibrant.metrics.paired import OVERLAP, mean_interval
from calibrant.regression import AutoRegressor, BoostingRegressor
from tests.promises.frame import promise, table

NO_WEIGHTS = ("weights",)  # since no model of a table takes them
SMALL_GP = {"inducing": 8, "epochs": 10}


def frame(sample, condition, random):
    """Under "gaps", a third of the rows lack x. Theirs is hidden, and their y is 4 higher."""
    is_gap = (random.random(len(sample.x)) < 1 / 3) & (condition.name == "gaps")
    noise = random.normal(size=len(is_gap)) if condition.name == "gaps" else sample.noise
    x = condition.rounded(sample.x + 0.1)
    return pd.DataFrame({"x": np.where(is_gap, np.nan, x), "y": sample.x + noise + 4 * is_gap})


def users_file(condition, random, folder):
    """Its path and the options that a user would give for it."""
    sample = condition.sample(random)
    rows = frame(sample, replace(condition, rounded=np.asarray), random)
    if condition.name == "weights":
        rows["sample_weight"] = sample.weights
    options = {"target": "y"}
    if sample.groups is not None:
        rows["shop"], options["group"] = sample.groups, "shop"
    rows.to_csv(path := Path(folder, "rows.csv"), index=False)
    return path, options


def covered(model, condition, random):
    """Of new rows that have no gap, and of those that do or else all."""
    with TemporaryDirectory() as folder:
        path, options = users_file(condition, random, folder)
        own = read_table(path, **options).table
    fitted_to(model, own, np.arange(len(own.targets)))
    new = frame(condition.fresh(random, 600), condition, random)
    low, high = model.predict_quantiles(new[["x"]].to_numpy(), [0.025, 0.975]).T
    is_inside, is_gap = new["y"].between(low, high), new["x"].isna()
    return is_inside[~is_gap].mean(), is_inside[is_gap | ~is_gap.any()].mean()


@promise(0.95, repeats=5, refused=NO_WEIGHTS, at_most=0.98)
def a_gps_intervals_cover(condition, random):
    return covered(SVGPRegressor(**SMALL_GP), condition, random)


@promise(0.95, repeats=5, refused=NO_WEIGHTS, at_most=0.98)
def boostings_intervals_cover(condition, random):
    return covered(BoostingRegressor(epochs=8), condition, random)


@promise(0.95, repeats=4, refused=NO_WEIGHTS, at_most=0.98)
def autos_intervals_cover(condition, random):
    return covered(AutoRegressor(epochs=10), condition, random)


@promise(refused=NO_WEIGHTS)
def every_row_is_fitted_and_the_command_python_and_the_file_agree(condition, random):
    with (
        TemporaryDirectory() as folder,
        mock.patch.object(base, "Start", wraps=base.Start) as start,
    ):
        path, options = users_file(condition, random, folder)
        file, rows = Path(folder, "model"), pd.read_csv(path, float_precision="round_trip")
        rows = rows.drop_duplicates()
        given = {"inducing": [4], "settings": ["epochs=2"], "splits": None, "save": file}
        models = [calibrant.compare_models(path, **options, **given).model, calibrant.load(file)]
        models.append(
            SVGPRegressor(inducing=4, epochs=2).fit(rows[["x"]], rows["y"], rows.get("shop"))
        )
        SVGPClassifier(inducing=4, epochs=2).fit(rows[["x"]], rows["y"] > 0)
    new = frame(condition.fresh(random, 20), condition, random)
    first, *others = (model.predict_quantiles(new, [0.1, 0.9]) for model in models)
    counts = [len(call.args[1]) for call in start.call_args_list]
    return counts.count(len(rows)) == 3, all(np.allclose(first, other) for other in others)


def split_rows(condition, random, splits):
    """A table whose targets have a mean of 0, and the test rows of each split."""
    sample, is_timed = condition.sample(random), condition.name == "time"
    roles = (
        {"times": np.arange(len(sample.x), dtype=float)} if is_timed else {"groups": sample.groups}
    )
    rows = without_leaks(Table(sample.x[:, None], sample.noise, **roles))[0]
    return rows, [table_split(rows, split + 1)[1] for split in range(splits)]


@promise(0.95, repeats=120, at_most=0.999)
def a_lead_of_nothing_is_not_more_than_noise(condition, random):
    """By the rows of one, two and five splits, and by five splits' means, as in a study."""
    rows, tests = split_rows(condition, random, 5)
    values = [rows.targets[test] for test in tests]
    found = [interval_over_rows(rows, tests[:count], values[:count]) for count in (1, 2, 5)]
    found.append(mean_interval([*map(np.mean, values)], OVERLAP))
    return [not (low > 0 or high < 0) for low, high in found]


@promise(0.95, repeats=120)
def right_intervals_are_not_called_too_narrow_or_too_wide(condition, random):
    if condition.name in ("weights", "gaps"):  # whose noise is not that of the population
        condition = replace(condition, name="plain")
    rows, tests = split_rows(condition, random, 5)
    are_covered = [abs(rows.targets[test]) < 1.96 for test in tests]
    low, high = interval_over_rows(rows, tests, are_covered, 0.95 * 0.05)
    return not (low > 0.95 or high < 0.95)


def overconfident():
    model = LogisticRegression().fit([[-1], [1]], [False, True])
    model.coef_, model.intercept_ = np.array([[3.4]]), np.zeros(1)
    return FrozenEstimator(model)


def calibrated(sample, weights):
    model = calibrant.CalibratedClassifier(overconfident())
    return model.fit(sample.x[:, None], sample.x + sample.noise > 0, weights, sample.groups)


@promise()
def only_the_ratios_of_a_classifiers_weights_matter(condition, random):
    sample, new = condition.sample(random), condition.rounded(condition.fresh(random, 50).x)
    weights = np.ones(len(sample.x)) if sample.weights is None else sample.weights
    first, *others = (
        calibrated(sample, given).predict_proba(new[:, None])
        for given in (sample.weights, 10 * weights, weights / 7)
    )
    return [np.allclose(first, other, atol=1e-4) for other in others]


test_it_holds = table(__name__)
