"""`score`, `compare`, `fit` and `apply` on a regression's predictions."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import norm
from sklearn.metrics import mean_pinball_loss

import calibrant
from calibrant.metrics import GaussianMixture, coverage
from tests.files import frame
from tests.helpers import CHECKOUT, check_in_browser

RANDOM = np.random.default_rng(0)
MEAN, STD = RANDOM.normal(size=1500), RANDOM.uniform(0.5, 2, 1500)
Y = MEAN + 2 * STD * RANDOM.normal(size=1500)  # twice as wide as is claimed
LOW, HIGH = norm.interval(0.95, MEAN, STD)
FORMS = {
    "Gaussians": {"mean": MEAN, "std": STD},
    "quantiles": {"quantile_0.975": HIGH, "quantile_0.025": LOW, "quantile_0.5": MEAN},
    "intervals": {"Lower": LOW, "Upper": HIGH},
    "samples": {f"sample_{s}": norm.ppf((s + 1) / 40, MEAN, STD) for s in range(39)},
}
PLUGINS = """
import numpy as np
from calibrant import register
from calibrant.recalibrators import Recalibrator

@register("metric", "sharpness", family="regression")
def sharpness(prediction, targets): return prediction.std.mean()

@register("metric", "doubt", family="classification")
def doubt(prediction, labels): return 1 - prediction.confidence.mean()

"""


def written(form, name="a.csv", rows=slice(None), **others):
    pd.DataFrame({"id": range(1500), "target": Y} | FORMS[form] | others)[rows].to_csv(
        name, index=False
    )
    return name


def scores(printed, method="uncalibrated"):
    return {r["metric"]: r["value"] for r in json.loads(printed.out) if r["method"] == method}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_one_prediction_has_the_same_interval(run, form):
    found = scores(run("score", written(form), "--json"))
    outside = np.maximum(LOW - Y, 0) + np.maximum(Y - HIGH, 0)
    assert found["coverage"] == pytest.approx(np.mean(outside == 0))
    assert found["interval_score"] == pytest.approx(np.mean(HIGH - LOW + 40 * outside))
    assert ("nll" in found) == (form == "Gaussians")


@pytest.mark.parametrize("method", ["variance", "isotonic", "conformal"])
@pytest.mark.parametrize("form", FORMS)
def test_what_apply_writes_is_calibrated_and_can_be_scored(run, form, method):
    run("fit", written(form, rows=slice(700)), "--method", method, "--out", "model")
    run("apply", "model", written(form, "new.csv", slice(700, None)), "--out", "out.csv")
    assert list(pd.read_csv("out.csv")["id"]) == list(range(700, 1500))
    assert scores(run("score", "out.csv", "--json"))["coverage"] == pytest.approx(0.95, abs=0.03)


def test_compare_recommends_a_change_only_where_it_is_needed(run):
    assert "* Recommended: uncalibrated" not in run("compare", written("Gaussians")).out
    assert "conformal" in check_in_browser(Path("results/compare-a/report.html").absolute())
    run("apply", "results/compare-a/calibrator.safetensors", "a.csv", "--out", "b.parquet")
    records = run("compare", written("Gaussians", "c.csv", std=2 * STD), "--json").records
    assert records["uncalibrated", "pinball"]["recommended"]


def test_splits_levels_and_arrays_are_read(run):
    split = np.repeat(["val", "test"], 750)
    np.savez("a.npz", y=Y, samples=np.column_stack([*FORMS["samples"].values()]), split=split)
    found = scores(run("score", "a.npz", "--target", "y", "--level", 0.5, "--json"))
    assert found["coverage"] == pytest.approx(np.mean((abs(Y - MEAN) < norm.ppf(0.75) * STD)[750:]))
    run("fit", written("intervals"), "--level", 0.8, "--out", "model")
    run("apply", "model", "a.csv", "--out", "out.csv")
    assert pd.read_csv("out.csv").eval("lower <= target <= upper").mean() == pytest.approx(
        0.8, abs=0.01
    )
    refusal = run("apply", "model", written("Gaussians"), "--out", "out.csv", status=2).err
    assert "these are Gaussians, but the calibration rows had intervals" in refusal


@pytest.mark.parametrize(
    ("form", "others", "options", "message"),
    [
        ("Gaussians", {"std": STD * (MEAN < 0)}, [], "line 2, column 'std' is not positive"),
        ("Gaussians", {"mean": np.inf}, [], "line 2, column 'mean' is not finite"),
        ("quantiles", {"quantile_95": HIGH}, [], "'quantile_95' names no level"),
        ("intervals", {}, ["--level", 90], "give a share between 0 and 1"),
        ("intervals", {}, ["--target", "price"], "no column 'price'"),
        ("intervals", {}, ["--costs", "a.csv"], "a regression takes no --costs"),
    ],
)
def test_a_fault_is_named(run, form, others, options, message):
    assert message in run("score", written(form, **others), *options, status=2).err


def test_a_row_of_totals_is_no_prediction(run):
    table = pd.read_csv(written("intervals"))
    pd.concat([table, table.sum().to_frame().T]).to_csv("a.csv", index=False)
    assert "its last row is the total of the others" in run("score", "a.csv", status=2).err


def test_python_compares_as_the_command_does(run):
    groups = np.arange(1500) // 3
    command = run("compare", written("Gaussians", unit=groups), "--group", "unit", "--json").records
    given = GaussianMixture(np.ones(1), MEAN[:, None], STD[:, None])
    scores, recommended, fit = calibrant.compare(given, Y, groups=groups)
    assert command[recommended, "pinball"]["recommended"]
    for row in scores.itertuples():
        assert row.value == pytest.approx(command[row.method, row.metric]["value"])
    assert coverage(fit.predict(given), Y) == pytest.approx(0.95, abs=0.02)


def test_the_same_rows_never_both_calibrate_and_test(run):
    files = ["--val", written("Gaussians", rows=slice(200)), "--test", "b.csv", "--json"]
    written("Gaussians", "b.csv", slice(200))
    assert "is also a test row" in run("compare", *files, status=2).err
    written("Gaussians", "b.csv", slice(170, 400))
    assert "30 calibration rows are copies" in run("compare", *files).err


def test_each_subgroup_is_scored(run):
    is_high = MEAN > 0
    file = written("intervals", site=np.where(is_high, "high", "low"))
    found = json.loads(run("score", file, "--by", "site", "--json").out)
    (own,) = (r for r in found if (r.get("subgroup"), r["metric"]) == ("high", "width"))
    assert own["value"] == pytest.approx((HIGH - LOW)[is_high].mean())


def test_plugins_are_compared_saved_and_scored_by_every_command(run):
    page = (CHECKOUT / "docs/extending.md").read_text()
    (source,) = re.findall(r'(?s)(@register\("recalibrator".*?)\n\n\n', page)
    # Under another name, since other tests of this process register the manual's own.
    Path("mending.py").write_text(PLUGINS + source.replace("unbiased", "centred"))
    Path("config.yaml").write_text("plugins: [mending.py]")
    found = run("compare", written("Gaussians"), "--methods", "centred", "--json").records
    assert found["centred", "pinball"]["status"] == "done"
    assert ("centred", "sharpness") not in found  # as quantiles have no deviation
    assert scores(run("score", "a.csv", "--json"))["sharpness"] == pytest.approx(STD.mean())
    run("fit", written("Gaussians", target=Y + 5), "--method", "centred", "--out", "model")
    run("apply", "model", "a.csv", "--out", "out.csv")
    assert (pd.read_csv("out.csv")["quantile_0.5"] - MEAN).mean() == pytest.approx(5, abs=0.2)
    (table := frame()).to_csv("logits.csv")
    doubt = scores(run("score", "logits.csv", "--json"))["doubt"]
    assert doubt == pytest.approx(1 - softmax(table.filter(like="logit"), 1).max(axis=1).mean())
    assert "doubt" in run("compare", "logits.csv", "--methods", "ts").out


def test_apply_keeps_inputs_that_are_called_like_samples(run):
    file = written("quantiles", sample_1=STD, sample_2=-STD)
    run("fit", file, "--out", "model")
    run("apply", "model", file, "--out", "out.csv")
    np.testing.assert_allclose(pd.read_csv("out.csv")["sample_2"], -STD)
    assert scores(run("score", "out.csv", "--json"))["coverage"] == pytest.approx(0.95, abs=0.01)


def test_only_the_files_own_levels_are_scored_and_mended(run):
    levels = np.array([0.5, 0.8, 0.9])
    quantiles = norm.ppf(levels, MEAN[:, None], STD[:, None])
    pd.DataFrame(quantiles, columns=["P50", "P80", "P90"]).assign(actual=Y).to_csv("a.csv")
    losses = [mean_pinball_loss(Y, q, alpha=k) for q, k in zip(quantiles.T, levels, strict=True)]
    assert scores(run("score", "a.csv", "--json")) == {
        "pinball": pytest.approx(np.mean(losses)),
        "calibration_p": pytest.approx(0),
    }
    assert "make no central 95% interval" in run("score", "a.csv", "--level", 0.95, status=2).err
    run("compare", "a.csv", "--out", "out")
    run("apply", "out/calibrator.safetensors", "a.csv", "--out", "b.csv")
    below = pd.read_csv("b.csv").filter(like="quantile").ge(Y, axis=0).mean()
    assert list(below) == pytest.approx(levels, abs=0.03)


def test_columns_of_any_name_are_fitted_and_applied(run):
    pd.DataFrame({"price": Y, "a": MEAN, "b": STD, "mean": 0}).to_csv("a.csv", index=False)
    names = ["--columns", "mean=a,std=b"]
    run("fit", "a.csv", "--target", "price", *names, "--method", "variance", "--out", "model")
    run("apply", "model", "a.csv", *names, "--out", "out.csv")
    found = pd.read_csv("out.csv")
    assert list(found) == ["price", "old_mean", "mean", "std"]
    np.testing.assert_allclose(found["std"], 2 * STD, rtol=0.05)
