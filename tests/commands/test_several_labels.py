"""Several labels to a row, from the readers to a saved fit."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

import calibrant
from calibrant import metrics, registry
from calibrant.calibrators import GPCalibrator, VectorScaling
from calibrant.errors import InputError
from calibrant.numerics.hierarchical import Features, hierarchical_fit
from tests.commands.test_verdicts import OUTPUTS, with_public_outputs
from tests.files import npz
from tests.helpers import CHECKOUT, check_in_browser, digit_logits

TAGS = ["forest", "river", "road"]


def tagged(rows, labels=3, seed=0, rate=-0.5):
    """Log-odds that are twice too large and too high, and labels."""
    random = np.random.default_rng(seed)
    x = 2 * random.normal(size=(rows, labels)) + rate
    return 2 * x + 1, (random.random(x.shape) < expit(x)).astype(int)


def columns(stem, values, names=TAGS):
    return {f"{stem}{name}": own for name, own in zip(names, values.T, strict=True)}


def mean_nll(x, y):
    return np.logaddexp(0, (1 - 2 * y) * x).mean()


def shared_platt(x, y, new):
    fit = LogisticRegression(C=1e6).fit(x.reshape(-1, 1), y.ravel())
    return new * fit.coef_[0, 0] + fit.intercept_[0]


X, Y = tagged(120)
PROBS = columns("prob_", expit(X))
FORMS = {
    "columns": PROBS | columns("label_", Y[:, ::-1], TAGS[::-1]),
    "words": columns("logit_", X) | columns("labels_", np.where(Y, "Yes", "no")),
    "bare names": PROBS | columns("", Y == 1),
    "lists": {"logits": X.tolist(), "labels": Y.tolist()},
    "lists of names": PROBS | {"labels": [np.compress(row, TAGS).tolist() for row in Y]},
    "lists of positions": PROBS | {"labels": [np.flatnonzero(row).tolist() for row in Y]},
}


@pytest.mark.parametrize("form", [*FORMS, "arrays"])
def test_every_form_has_the_mean_of_the_labels_scores(run, form):
    if form == "arrays":
        npz(name := "a.npz", logits=X, labels=Y.astype(np.float32))
    else:
        pd.DataFrame(FORMS[form]).to_parquet(name := "a.parquet")
    found = run("score", name, "--json").records
    assert found["uncalibrated", "nll"]["value"] == pytest.approx(mean_nll(X, Y))
    assert found["uncalibrated", "auc"]["value"] == pytest.approx(roc_auc_score(Y, X))
    assert found["uncalibrated", "calibration_p"]["verdict"].startswith("Not calibrated")


def test_what_may_be_one_class_to_a_row_is_asked_about(run):
    one_hot = np.eye(3, dtype=int)[(X + np.random.default_rng(0).gumbel(size=X.shape)).argmax(1)]
    npz("one.npz", logits=X, labels=one_hot)
    assert "3 classes" in run("score", "one.npz").out
    assert "3 labels" in run("score", "one.npz", "--multi-label").out
    one_hot[7] = 1
    npz("stray.npz", logits=X, labels=one_hot)
    assert "not one-hot in row 7" in run("score", "stray.npz", status=2).err
    npz("softmax.npz", probs=softmax(X, axis=1), labels=Y)
    assert "a sigmoid's scores" in run("score", "softmax.npz", status=2).err


@pytest.mark.parametrize("cell", [-1, np.nan, 0.5])
def test_an_unsure_label_is_refused_by_its_place(run, cell):
    rows = pd.DataFrame(FORMS["columns"], dtype=float)
    rows.loc[3, "label_river"] = cell
    rows.to_csv("a.csv", index=False)
    assert "line 5, column 'label_river' is neither" in run("score", "a.csv", status=2).err


def test_python_takes_several_labels():
    p, w = expit(X), np.arange(len(X))
    each = [log_loss(y, own, sample_weight=w) for y, own in zip(Y.T, p.T, strict=True)]
    assert metrics.nll(p, Y, sample_weight=w) == pytest.approx(np.mean(each))
    assert metrics.bootstrap(metrics.accuracy, p, Y).value == pytest.approx(((p > 0.5) == Y).mean())
    scores, recommended, fit = calibrant.compare(p, Y, methods=["gpcal"])
    assert recommended != "uncalibrated"
    assert metrics.nll(fit.predict_proba(p), Y) < mean_nll(X, Y)
    assert scores.query("metric == 'nll'")["low"].notna().all()
    with pytest.raises(InputError, match="not fitted to 2 labels"):
        fit.predict_proba(p[:, :2])


@pytest.mark.parametrize("name", ["ts", "platt", "beta", "isotonic", "venn_abers", "histogram"])
def test_a_binary_calibrator_works_label_by_label_and_is_saved(name, tmp_path):
    make = registry.load("calibrator", name)
    calibrant.save(make().fit(X, Y), tmp_path / "model")
    apart = [make().fit(x, y).predict_proba(x)[:, 1] for x, y in zip(X.T, Y.T, strict=True)]
    np.testing.assert_allclose(calibrant.load(tmp_path / "model").predict_proba(X).T, apart)


def test_a_stored_fit_still_predicts_what_it_did():
    """It is weights on features, so a change to those breaks saved files."""
    decider = calibrant.load_decider(CHECKOUT / "tests/formats/labels-1/gpcal.safetensors")
    np.testing.assert_allclose(
        decider.calibrator.predict_proba([[-3, 0, 2]]),
        [[0.29028354, 0.36937165, 0.38188512]],
        atol=1e-7,
    )
    np.testing.assert_allclose(
        decider.flag(X, recall=0.8).thresholds, [0.04588524, 0.28702182, 0.69793218], atol=1e-7
    )


def test_a_label_whose_fit_diverges_is_left_as_it_is():
    y = np.c_[Y[:, :2], X[:, 2] > 0]
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        p = VectorScaling().fit(X, y).predict_proba(X)
    assert "broke down for 1 of the labels" in str(caught[-1].message)
    np.testing.assert_allclose(p[:, 2], expit(X[:, 2]))


def test_the_hierarchical_fit_is_at_the_mode_of_its_own_prior():
    """There, each weight is its term's variance times the slope of the log likelihood."""
    x, y = tagged(400, 6)
    x, one = (x + np.arange(6)).T, np.ones((6, 400))
    phi = Features.of(x, shared=[[one, x]], own=[[one]])
    shared, own, _ = hierarchical_fit(phi, y.T, np.ones(400), 1.0)
    residuals = y.T - expit(phi.logits(shared, own))
    for weights, slopes in [
        (shared, [residuals.sum(), (residuals * x).sum()]),
        (own[:, 0], residuals.sum(axis=1)),
    ]:
        variances = weights / slopes
        np.testing.assert_allclose(variances, np.median(variances), rtol=0.05)
    np.testing.assert_allclose(np.diff(own[:, 0]), -0.5, atol=0.4)


@pytest.mark.parametrize("scale", [0.02, 1, 100])
def test_gpcal_serves_labels_with_few_positives_as_well_as_the_true_model(scale):
    (x, y), (new, truth) = tagged(200, 30, rate=-6), tagged(2000, 30, seed=1, rate=-6)
    assert np.median(y.sum(axis=0)) <= 5
    found = GPCalibrator().fit(scale * x, y).predict_labels(scale * new).log_odds
    assert mean_nll(found, truth) < 1.005 * mean_nll(shared_platt(x, y, new), truth)


def test_copies_of_a_row_within_its_group_make_gpcal_no_bolder():
    (x, y), (new, truth), copies = tagged(100, 5), tagged(2000, 5, seed=1), np.arange(1000) // 10
    once, repeated, unaware = (
        mean_nll(GPCalibrator().fit(x[n], y[n], groups=groups).predict_labels(new).log_odds, truth)
        for n, groups in [(np.arange(100), None), (copies, copies), (copies, None)]
    )
    assert repeated == pytest.approx(once, rel=0.002)
    assert unaware > 1.02 * once


def test_rounded_probabilities_and_a_label_that_never_came_stay_finite():
    p, y = expit(X).round(1), Y * [1, 1, 0]
    for name in ("gpcal", "platt"):
        fit = registry.load("calibrator", name)().fit(p, y)
        assert np.isfinite(fit.predict_labels(p).log_odds).all()


def test_real_outputs_go_from_compare_to_decisions(run):
    """A network's belief that a digit is even, large, or has a loop."""
    z, digits = digit_logits()
    sets = np.array([[k % 2 == 0, k > 4, k in (0, 6, 8, 9)] for k in range(10)])
    p = np.exp(log_softmax(z, axis=1))
    x, y, names = np.log(p @ sets / (p @ ~sets)), sets[digits], ["even", "large", "loop"]
    rows = pd.DataFrame(columns("logit_", x, names) | columns("label_", 1 * y, names))
    rows[:800].to_csv("old.csv", index=False)
    rows[800:].iloc[:, ::-1].to_csv("new.csv", index=False)
    assert "400 test rows of 3 labels" in run("compare", "old.csv", "--out", "report").out
    assert "loop" in check_in_browser(Path("report/report.html").absolute())
    each, means = (pd.read_csv(f"report/{name}.csv") for name in ("labels", "scores"))
    of_gpcal = "metric == 'nll' and method == 'gpcal'"
    assert each.query(of_gpcal)["value"].mean() == pytest.approx(*means.query(of_gpcal)["value"])

    run("fit", "old.csv", "--out", "model")
    run("apply", "model", "new.csv", "--recall", 0.9, "--out", "out.csv")
    written = pd.read_csv("out.csv")
    expected = GPCalibrator().fit(x[:800], y[:800]).predict_proba(x[800:])
    np.testing.assert_allclose(written[[f"prob_{name}" for name in names]], expected, atol=1e-6)
    for name in names:
        assert written.query(f"label_{name} == 1")[f"decision_{name}"].mean() >= 0.9
    run("apply", "model", "new.csv", "--out", "out.npz")
    after = run("score", "out.npz", "--json").records["uncalibrated", "nll"]["value"]
    assert after < 0.9 * mean_nll(x[800:], y[800:])
    refused = run("apply", "model", "new.csv", "--coverage", 0.9, "--out", "o.csv", status=2)
    assert "several labels" in refused.err


@with_public_outputs
def test_gpcal_on_electrocardiograms():
    x, y, new, truth = np.load(OUTPUTS / "multilabel_ptbxl_xresnet.npz").values()

    def nll(rows):
        return mean_nll(GPCalibrator().fit(x[rows], y[rows]).predict_labels(new).log_odds, truth)

    draws = [np.random.default_rng(seed).permutation(len(x))[:300] for seed in range(10)]
    assert nll(slice(None)) < 0.0570
    assert np.mean(list(map(nll, draws))) < 0.05785
