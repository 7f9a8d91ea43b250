"""`score`'s verdicts, drift, two models, and thresholds for a target."""

import os
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mapie.risk_control import BinaryClassificationController
from scipy.special import expit, logit
from scipy.stats import binom, norm
from sklearn.metrics import roc_auc_score

from calibrant.calibrators import Platt, Uncalibrated
from calibrant.data.periods import in_order
from calibrant.decisions import Decider
from calibrant.metrics import GaussianMixture, auc, calibration_p, verdict
from tests.files import npz
from tests.helpers import CHECKOUT, digit_logits, execute, in_browser

OUTPUTS = Path(os.environ.get("THESIS_DATA") or CHECKOUT.parent / "shared/data") / "other-outputs"
with_public_outputs = pytest.mark.skipif(not OUTPUTS.is_dir(), reason="set THESIS_DATA")


def risks(rows, seed=0, rate=-1.5):
    """Calibrated log-odds, and labels drawn from them."""
    random = np.random.default_rng(seed)
    x = 1.8 * random.normal(size=rows) + rate
    return x, (random.random(rows) < expit(x)).astype(int)


def table(x, y, **columns):
    return pd.DataFrame({"prob_0": expit(-x), "prob_1": expit(x), "label": y} | columns)


def halved(x, y):
    kept = (y == 0) | (np.arange(len(y)) % 2 == 0)
    return x[kept], y[kept]


@pytest.mark.parametrize(
    ("distort", "words"),
    [
        (lambda x: x, "Calibrated, as far as"),
        (lambda x: x + 0.4, "base rate of class 1 is too high"),
        (lambda x: 1.4 * x, "overconfident"),
        (lambda x: 0.7 * x, "underconfident"),
        (lambda x: logit(expit(x) + 0.07 * np.sin(4 * np.pi * expit(x))), "wrong shape"),
    ],
)
def test_a_classifiers_fault_is_named(distort, words):
    x, y = risks(4000, rate=0)
    assert words in verdict(expit(distort(x)), y).text


@pytest.mark.parametrize(
    ("target", "words"),
    [
        (lambda x, s, e: x + s * (e + 0.3), "predicts too low"),
        (lambda x, s, e: x + 1.3 * s * e, "too narrow, as its 95% intervals hold 8"),
        (lambda x, s, e: x + 0.7 * s * e, "too wide"),
        (lambda x, s, e: 0.7 * x + s * e, "predictions vary too much"),
        (lambda x, s, e: x + 0.95 * e, "widths vary too much"),
        (lambda x, s, e: x + s * (e**2 - 1) / 2**0.5, "Not calibrated"),
    ],
)
def test_a_regressions_fault_is_named(target, words):
    x, log_s, e = np.random.default_rng(0).normal(size=(3, 3000))
    s = np.exp(log_s / 4)
    given = GaussianMixture(np.ones(1), x[:, None], s[:, None])
    assert words in verdict(given, target(x, s, e)).text


@pytest.mark.parametrize(("rows", "chance", "positives"), [(200, 0.01, 8), (900, 0.3, 230)])
def test_a_constant_forecast_gets_the_binomial_mid_p(rows, chance, positives):
    tails = (each(positives, rows, chance) for each in (binom.cdf, binom.sf))
    below, above, at = *tails, binom.pmf(positives, rows, chance)
    expected = 2 * min(below - at / 2, above + at / 2)
    found = calibration_p(np.full(rows, chance), np.arange(rows) < positives)
    assert found == pytest.approx(expected, rel=0.2)


def test_copies_in_a_group_and_a_few_sure_mistakes_count_as_they_should():
    x, y = risks(300)
    once = calibration_p(expit(x + 0.3), y)
    repeated = calibration_p(expit(x + 0.3).repeat(5), y.repeat(5), groups=np.arange(1500) // 5)
    assert repeated == pytest.approx(once, rel=1e-3)
    assert calibration_p(np.full(20, 0.9999), np.arange(20) > 2) < 1e-6


def test_a_sample_of_few_heavy_negatives_raises_no_more_false_alarms():
    def p_value(seed):
        x, y = risks(4000, seed, rate=-3.5)
        kept = (y == 1) | (np.arange(4000) % 20 == 0)
        return calibration_p(expit(x[kept]), y[kept], sample_weight=20 - 19 * y[kept])

    assert 0.02 < np.mean([p_value(seed) < 0.05 for seed in range(300)]) < 0.08


def test_probabilities_rounded_to_zero_are_no_fault():
    x, y = risks(20_000, rate=-4)
    p = expit(x).round(2)
    assert y[p == 0].sum() > 5
    assert verdict(p, y).status == "calibrated"
    assert verdict(np.where(p < 0.05, 0, p), y).status == "miscalibrated"


def test_one_class_of_many_that_has_become_rare_is_seen():
    random = np.random.default_rng(0)
    z = random.normal(size=(6000, 20))
    y = (z + random.gumbel(size=z.shape)).argmax(axis=1)
    kept = (y != 7) | (random.random(6000) < 0.4)
    p = np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)
    assert "base rate of class 7 is too high" in verdict(p[kept], y[kept]).text


def test_the_auc_is_scikit_learns():
    x, y = risks(300)
    p, w = expit(x.round()), np.exp(x / 5)
    assert auc(p, y, sample_weight=w) == pytest.approx(roc_auc_score(y, p, sample_weight=w))


def test_the_month_when_the_positives_halved_is_found(run):
    months = {"May": risks(1500, 1), "June": halved(*risks(1500, 2)), "April": risks(1500, 3)}
    pd.concat(table(*rows, month=name) for name, rows in months.items()).to_csv("log.csv")
    lines = run("score", "log.csv", "--by", "month", "--out", "report").out.splitlines()
    assert lines[1] == "Of the 3 subgroups, 1 is not calibrated: June."
    assert [line.split()[0] for line in lines[-5:-2]] == ["April", "May", "June"]
    assert re.fullmatch(r"June: Not calibrated .*base rate of class 1 is too high.*", lines[-1])
    shown = [line.split()[0] for line in lines[6:12]]
    assert shown == ["accuracy", "auc", "ece_positive", "brier", "nll", "calibration_p"]
    assert Path("report/figures/periods.png").is_file()
    parts = pd.read_csv("report/subgroups.csv").query("metric == 'calibration_p'")
    alone = calibration_p(expit(months["May"][0]), months["May"][1])
    assert parts["value"].iloc[1] == pytest.approx(1 - (1 - alone) ** 3, rel=1e-3)
    assert len(pd.read_csv("report/scores.csv")) > 15


@pytest.mark.parametrize(
    "names",
    [
        ["2", "10", "(missing)"],
        ["-1.5", "0.25", "0.3"],
        ["week 9", "week 10"],
        ["Feb", "march", "Apr"],
        ["Dec 2023", "Jan 2024", "Feb 2024"],
        ["2023Q4", "2024Q1"],
    ],
)
def test_periods_come_in_order(names):
    assert in_order(np.array(names[::-1] * 2)) == names


def test_many_dates_are_gathered_into_months(run):
    table(*risks(90), day=pd.date_range("2024-01-01", periods=90)).to_csv("log.csv")
    assert re.findall(r"(?m)^(2024\S+) +(\d+)", run("score", "log.csv", "--by", "day").out) == [
        ("2024-01", "31"), ("2024-02", "29"), ("2024-03", "30"),
    ]  # fmt: skip


@with_public_outputs
def test_the_slight_drift_of_the_census_is_trivial_and_raises_no_alarm():
    census = pd.read_parquet(OUTPUTS / "census_by_year.parquet")
    years = [(own["predicted_probability"], own["employed"]) for _, own in census.groupby("year")]
    assert {verdict(*year, among=4).status for year in years} == {"trivial"}
    decider = Decider.of(Platt().fit(*years[0]), *years[0])
    assert [decider.drift(p) for p, _ in years] == [None] * 4
    assert decider.drift(halved(*map(np.array, years[3]))[0])


def test_apply_says_when_real_scores_have_changed_and_a_new_fit_mends_them(run):
    z, y = digit_logits()
    npz("old.npz", logits=z[:400], labels=y[:400])
    npz("same.npz", logits=z[400:])
    npz("faint.npz", logits=z[400:800] / 3, labels=y[400:800])
    npz("later.npz", logits=z[800:] / 3, labels=y[800:])
    run("fit", "old.npz", "--method", "ts", "--out", "model")
    assert "unlike" not in run("apply", "model", "same.npz", "--out", "out.csv").err
    assert "a confidence above" in run("apply", "model", "later.npz", "--out", "out.csv").err
    assert re.match("Not calibrated.*underconfident", run("score", "out.csv").out)
    run("fit", "faint.npz", "--method", "ts", "--out", "model")
    assert "unlike" not in run("apply", "model", "later.npz", "--out", "out.csv").err
    assert run("score", "out.csv").out.startswith("Calibrated")


def regression(seed=0, std=1.0, shift=0.0):
    x, noise = np.random.default_rng(seed).normal(size=(2, 400))
    return pd.DataFrame({"target": x + noise, "mean": x + shift, "std": std})


def test_apply_says_when_a_regressions_predictions_have_moved(run):
    for name, rows in {
        "old": regression(),
        "new": regression(1),
        "up": regression(1, 1, 1),
    }.items():
        rows.to_csv(f"{name}.csv", index=False)
    run("fit", "old.csv", "--out", "model")
    assert "unlike" not in run("apply", "model", "new.csv", "--out", "out.csv").err
    assert "a prediction above" in run("apply", "model", "up.csv", "--out", "out.csv").err


def test_two_real_models_are_compared_on_the_same_rows(run):
    z, y = digit_logits()
    npz("sharp.npz", logits=z, labels=y)
    columns = {f"logit_{k}": z[:, k] / 2 for k in range(10)}
    pd.DataFrame(columns | {"label": y}).iloc[:, ::-1].to_csv("mild.csv")
    first = run("score", "sharp.npz", "mild.csv", "--out", "report").out.splitlines()[0]
    assert first.startswith("mild.csv is better than sharp.npz, by more than noise")
    found = run("score", "sharp.npz", "mild.csv", "--json").records["mild.csv", "nll"]
    sharp, mild = (np.log(np.exp(a).sum(axis=1)) - a[range(len(y)), y] for a in (z, z / 2))
    reach = norm.ppf(0.975) * (mild - sharp).std() / len(y) ** 0.5
    assert found["difference"] == pytest.approx((mild - sharp).mean())
    assert found["difference_high"] - found["difference_low"] == pytest.approx(2 * reach, rel=0.15)


def test_two_regressions_of_different_forms_are_compared(run):
    rows = regression(std=0.4)
    rows.to_csv("narrow.csv")
    rows.eval("lower = mean - 1.645\nupper = mean + 1.645").drop(columns="std").to_csv("wide.csv")
    printed = run("score", "narrow.csv", "wide.csv", "--level", 0.9).out
    assert printed.startswith("wide.csv is better than narrow.csv")
    assert re.search("narrow.csv: Not calibrated.*\nwide.csv: Calibrated", printed)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows[::-1], "labels differ"),
        (lambda rows: rows[1:], "99 rows of probs but a.csv has 100"),
        (lambda rows: rows.assign(id=rows["id"] + 1), "column 'id' differs"),
        (lambda rows: rows.assign(sample_weight=2), "it has weights"),
        (lambda rows: regression()[:100], "Gaussians but a.csv"),
    ],
)
def test_files_of_other_rows_are_refused(run, change, cause):
    rows = table(*risks(100), id=range(100))
    rows.to_csv("a.csv", index=False)
    change(rows).to_csv("b.csv", index=False)
    assert cause in run("score", "a.csv", "b.csv", status=2).err


@pytest.mark.parametrize("prefix", ["", "test_"])
def test_arrays_of_other_ids_are_refused_too(run, prefix):
    rows = table(*risks(100), id=range(100))
    rows.to_csv("a.csv", index=False)
    arrays = {f"{prefix}probs": rows.filter(like="prob"), f"{prefix}labels": rows["label"]}
    np.savez("same", **arrays, **{f"{prefix}id": rows["id"]})
    np.savez("other", **arrays, **{f"{prefix}id": rows["id"] + 1})
    run("score", "a.csv", "same.npz")
    assert "column 'id' differs" in run("score", "a.csv", "other.npz", status=2).err


@pytest.fixture
def flag(run):
    """A real network that tells odd digits from even ones, applied to rows that it never met."""
    z, y = digit_logits(2)
    rows = pd.DataFrame({"logit_even": z[:, 0], "logit_odd": z[:, 1]})
    rows["label"] = np.where(y, "odd", "even")
    rows[:700].to_csv("old.csv", index=False)
    rows[700:].to_csv("new.csv", index=False)
    run("fit", "old.csv", "--method", "platt", "--out", "model")
    return lambda *asked, **ends: run("apply", "model", "new.csv", "--out", "o.csv", *asked, **ends)


@pytest.mark.parametrize("positive", ["odd", "even"])
@pytest.mark.parametrize("name", ["recall", "precision"])
def test_a_threshold_reaches_its_target_on_real_outputs(flag, name, positive):
    said = flag(f"--{name}", 0.9, "--positive", positive).err
    assert f"The decision is {positive} if" in said
    assert f"With 95% confidence, that has at least a {name} of 0.9" in said
    truth, decided = (pd.read_csv("o.csv")[["label", "decision"]] == positive).T.to_numpy()
    hits = decided[truth] if name == "recall" else truth[decided]
    assert 0.9 - 2 * (0.09 / len(hits)) ** 0.5 < hits.mean() < 0.99  # these rows are a sample too


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        (["--recall", 0.999], "takes 2995 independent positives"),
        (["--recall", 0.97, "--precision", 0.97], "too many negatives score high"),
        (["--recall", 95], "Give a share"),
        (["--recall", 0.9, "--positive", "prime"], "unknown class"),
        (["--precision", 0.9, "--prior", "estimate"], "Remove --prior"),
        (["--confidence", 0.9], "without --recall"),
    ],
)
def test_a_target_that_no_threshold_can_reach_is_refused(flag, asked, cause):
    assert cause in flag(*asked, status=2).err
    assert not Path("o.csv").exists()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "share"), [("recall", 0.9), ("precision", 0.8)])
def test_thresholds_give_away_no_more_than_mapies(name, share):
    new, gains = expit(risks(20_000, 99, rate=0)[0]), []
    for seed in range(8):
        x, y = risks(1500, seed, rate=0)
        theirs = BinaryClassificationController(lambda p: np.c_[1 - p, p], name, share, 0.95)
        flagged = theirs.calibrate(expit(x), y).predict(new)
        decider = Decider.of(Uncalibrated().fit(expit(x), y), expit(x), y)
        ours = decider.flag(new, **{name: share}).flags[:, 0]
        assert new @ ours > (share - 0.01) * (new if name == "recall" else ours).sum()
        gains.append(ours.mean() - flagged.mean())
    assert np.mean(gains) < 0 if name == "recall" else np.mean(gains) > 0


def test_a_few_flipped_rows_are_no_lost_accuracy(run):
    x, y = risks(600, rate=0)
    table(x, y).to_csv("a.csv")
    printed = run("compare", "a.csv", "--methods", "platt,isotonic,histogram", "--json")
    accuracies = {m: r["value"] for (m, name), r in printed.records.items() if name == "accuracy"}
    assert min(accuracies.values()) < accuracies["uncalibrated"]
    assert "accuracy" not in printed.err


@pytest.mark.parametrize("is_regression", [False, True])
def test_a_reports_command_is_copied_and_runs_in_any_folder(run, is_regression, monkeypatch):
    x, y = risks(400)
    if is_regression:
        regression(std=0.5).rename(columns={"std": "s"}).to_csv("my rows'.csv")
        options = ["--columns", "std=s"]
    else:
        pd.DataFrame({"-risk": expit(3 * x), "label": y}).to_csv("my rows'.csv")
        options = ["--probs=-risk", "--binary", "--methods", "platt"]
    run("compare", "my rows'.csv", *options, "--out", "a report")
    with in_browser(Path("a report/report.html").absolute()) as page:
        page.context.grant_permissions(["clipboard-read"])
        page.get_by_role("button", name="Copy").click()
        command, box = page.evaluate("navigator.clipboard.readText()"), page.inner_text(".verdict")
    assert re.search(r"(?s)Not calibrated.*Recommended: .*least cross-val.*a gain of", box)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    execute("sh", "-c", command, cwd="a report/figures")
    assert len(pd.read_csv("a report/applied.csv")) == 400
