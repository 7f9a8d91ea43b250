"""What `make run` must achieve."""

import pandas as pd
import pytest
from mlxtend.data import boston_housing_data
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error

from calibrant.data.splits import regression_split
from calibrant.registry.catalogue import Catalogue
from tests.helpers import CHECKOUT, check_in_browser, execute

pytestmark = pytest.mark.quick_study

RESULTS = CHECKOUT / "results/quick"


@pytest.fixture
def scores():
    return pd.read_parquet(RESULTS / "scores.parquet")


def test_every_network_is_over_90_percent_accurate(scores):
    accuracies = scores.query("dataset == 'mnist5k' and metric == 'accuracy' and shift.isna()")
    assert accuracies.groupby(["backbone", "loss"]).ngroups >= 4
    # Without a penalty, ms separates the few calibration rows. It must say so.
    is_ms = accuracies["method"] == "ms"
    assert (accuracies["value"][~is_ms] > 0.9).all()
    for run_id in accuracies["run_id"][is_ms & (accuracies["value"] <= 0.93)]:
        assert "infinite weights" in (RESULTS / "runs" / run_id / "record.json").read_text()


def test_rotation_costs_accuracy_by_its_severity(scores):
    accuracies = scores.query("metric == 'accuracy'").groupby("shift")["value"].mean()
    assert list(accuracies.index) == [f"rotation-{severity}" for severity in "123"]
    assert accuracies.is_monotonic_decreasing
    assert (RESULTS / "figures/figure-shifts.png").exists()


def test_every_calibrator_is_in_it(scores):
    assert set(scores["method"]) >= {entry.name for entry in Catalogue().entries("calibrator")}


def test_the_training_time_methods_are_in_it(scores):
    assert set(scores["loss"]) >= {"arc", "arc_mixup", "mmce", "adversarial"}
    assert set(scores["method"]) >= {"ensemble", "mc_dropout"}


def test_every_gp_beats_linear_regression_on_every_split(scores):
    x, y = boston_housing_data()
    errors = scores.query("dataset == 'boston' and metric == 'rmse'")
    assert set(errors["method"]) == {entry.name for entry in Catalogue().entries("gp")}
    for split, runs in errors.query("method != 'constant'").groupby("split"):
        train, test = regression_split(len(y), int(split))
        linear = LinearRegression().fit(x[train], y[train]).predict(x[test])
        assert (runs["value"] < root_mean_squared_error(y[test], linear)).all()


def test_every_gp_classifier_is_over_90_percent_accurate_on_breast_cancer(scores):
    accuracies = scores.query("dataset == 'breast_cancer' and metric == 'accuracy'")
    assert len(accuracies) == 9
    assert (accuracies["value"] > 0.9).all()


def test_running_it_again_does_no_job():
    assert "Nothing to be done" in execute("make", "run", cwd=CHECKOUT).stderr


def test_its_report_loads_cleanly():
    assert "0\nfailed" in check_in_browser(RESULTS / "report.html")
