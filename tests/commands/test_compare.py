"""`score`, `compare` and `toy`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss

import calibrant
from calibrant.calibrators import TemperatureScaling, VectorScaling
from calibrant.data.logits.rows import Outputs
from calibrant.errors import InputError
from calibrant.experiments.cross_validation import Trial
from calibrant.experiments.recommendation import recommend
from calibrant.numerics.folds import folds
from tests.files import frame, npz, split_arrays
from tests.helpers import check_in_browser, overconfident

ARRAYS = split_arrays()


def test_score_takes_the_test_split(run, tmp_path):
    npz("a.npz", **ARRAYS)
    (tmp_path / "costs.csv").write_text(pd.DataFrame(1 - np.eye(4)).to_csv())
    for split, options in [("test", []), ("val", ["--split", "val"])]:
        records = run("score", "a.npz", "--json", "--costs", "costs.csv", *options).records
        z, y = ARRAYS[f"{split}_logits"], ARRAYS[f"{split}_labels"]
        nll, cost = records["uncalibrated", "nll"], records["uncalibrated", "expected_cost"]
        assert nll["low"] < nll["value"] == pytest.approx(log_loss(y, softmax(z, axis=1)))
        assert cost["value"] == pytest.approx((z.argmax(1) != y).mean())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.npz", "costs.csv"]


def test_score_of_a_single_row_whose_label_has_no_chance(run, tmp_path):
    (tmp_path / "a.csv").write_text("label,prob_0,prob_1\n1,1,0\n")
    printed = run("score", "a.csv", "--json", "--out", "here")
    assert printed.records["uncalibrated", "nll"]["value"] == np.inf
    assert printed.records["uncalibrated", "ece_positive"]["value"] == 1
    assert "probability 0" in printed.err
    assert (tmp_path / "here/report.html").exists()


@pytest.mark.usefixtures("unguarded")
def test_compare_prints_a_table_and_writes_a_report_and_a_calibrator(run, tmp_path):
    npz("<i>&$x$.npz", **ARRAYS)
    quick = ["--recipe", "thesis", "--set", "mfvilr.stages=[[1, 0.01]]", "--set", "mfvilr.draws=9"]
    printed = run("compare", "<i>&$x$.npz", "--methods", "vs,mfvilr", *quick)
    assert "Recommended: vs." in printed.out
    assert "mfvilr loses accuracy" in printed.err
    assert "mfvilr worsens the NLL" in printed.err
    assert "vs loses" not in printed.err

    folder = tmp_path / "results/compare-<i>&$x$"
    scores = pd.read_parquet(folder / "scores.parquet").set_index(["method", "metric"])
    p = calibrant.load(folder / "calibrator.safetensors").predict_proba(ARRAYS["test_logits"])
    assert scores["value"]["vs", "nll"] == pytest.approx(log_loss(ARRAYS["test_labels"], p))
    figures = {path.name for path in (folder / "figures").glob("*.png")}
    assert figures == {"differences.png", "reliability.png", "risk.png", "draws.png"}
    text = check_in_browser(folder / "report.html")
    assert "Calibration of <i>&$x$.npz" in text
    before, after = (scores["value"][method, "nll"] for method in ("uncalibrated", "vs"))
    assert f"the NLL from {before:.4f} to {after:.4f}: a gain of {before - after:.4f} [" in text


def test_the_recommendation_and_the_fits_ignore_the_test_rows(run):
    npz("a.npz", **ARRAYS)
    npz("b.npz", **ARRAYS | {"test_labels": ARRAYS["test_logits"].argmax(1)})
    a, b = (run("compare", name, "--json").records for name in ("a.npz", "b.npz"))
    assert {"ts", "sms", "gpcal"} <= {method for method, _ in a}
    for key in a:
        assert [a[key][k] for k in ("cv_nll", "recommended")] == [
            b[key][k] for k in ("cv_nll", "recommended")
        ]
    (chosen,) = {method for (method, _), record in b.items() if record["recommended"]}
    assert b[chosen, "nll"]["value"] > b["uncalibrated", "nll"]["value"]


def test_the_cross_validated_nll_and_the_paired_difference(run):
    records = run("compare", npz("a.npz", **ARRAYS), "--methods", "vs", "--json").records
    z, y = ARRAYS["val_logits"], ARRAYS["val_labels"]
    p = np.empty_like(z)
    for rows in folds(np.arange(300), 5, seed=0):
        p[rows] = (
            VectorScaling().fit(np.delete(z, rows, 0), np.delete(y, rows)).predict_proba(z[rows])
        )
    vs, ts = records["vs", "nll"], records["ts", "nll"]
    assert vs["cv_nll"] == pytest.approx(log_loss(y, p))
    assert vs["minus_ts"] == pytest.approx(vs["value"] - ts["value"])
    assert vs["minus_ts_low"] < vs["minus_ts"] < vs["minus_ts_high"] < 0


@pytest.mark.parametrize(
    ("lead", "groups", "expected"), [(0.05, 100, "ts"), (0.2, 100, "other"), (0.2, 10, "ts")]
)
def test_a_lead_over_ts_must_exceed_its_standard_error(lead, groups, expected):
    losses = {"ts": np.full(100, 2.0), "other": 2 - lead + np.resize([1, -1], 100)}
    trials = [Trial(method, "tuned", losses=each) for method, each in losses.items()]
    val = Outputs(kind="logits", classes=("0", "1"), logits=np.zeros((100, 2)))
    assert recommend(trials, replace(val, groups=np.arange(100) % groups)).method == expected


def test_a_file_without_splits_gets_a_seeded_one(run):
    frame(101).to_csv("a.csv")
    first, again, other = (
        run("compare", "a.csv", "--methods", "ts", "--json", "--seed", seed) for seed in (1, 1, 2)
    )
    assert "split at random with seed 1: 51 to calibrate and 50 to test" in first.err
    assert first.out == again.out != other.out


def test_groups_stay_on_one_side_of_every_split(run):
    table = frame(40, patient=range(40))
    pd.concat([table] * 3).to_csv("a.csv")
    assert (
        "overlap"
        not in run("compare", "a.csv", "--methods", "ts", "--json", "--group", "patient").err
    )
    groups = np.repeat(np.arange(7), [30, 1, 2, 5, 9, 3, 10])
    parts = folds(groups, 2, seed=0)
    assert sorted(np.concatenate(parts)) == list(range(60))
    assert not set(groups[parts[0]]) & set(groups[parts[1]])
    assert len(parts[0]) == 30


def test_separate_files_and_their_overlap(run):
    frame(seed=1).to_parquet("val.parquet")
    frame(seed=2).iloc[:, ::-1].to_csv("test.csv")
    options = ["--methods", "ts", "--json", "--val", "val.parquet", "--test"]
    apart, (z, y) = run("compare", *options, "test.csv"), overconfident(300, 2, bias=2)
    p = TemperatureScaling().fit(*overconfident(300, 1, bias=2)).predict_proba(z)
    assert apart.records["ts", "nll"]["value"] == pytest.approx(log_loss(y, p))
    assert "overlap" not in apart.err
    assert "is also a test row" in run("compare", *options, "val.parquet", status=2).err


def test_rounded_zeros_leave_every_calibrated_nll_finite(run):
    arrays = {key.replace("logits", "probs"): value for key, value in ARRAYS.items()}
    for split in ("val", "test"):
        arrays[f"{split}_probs"] = softmax(arrays[f"{split}_probs"], axis=1).round(3)
    records = run("compare", npz("a.npz", **arrays), "--json").records
    infinite = {m for (m, name), record in records.items() if name == "nll" and record["value"] > 2}
    assert infinite == {"uncalibrated"}


def test_a_method_that_fails_is_reported_beside_the_others(run):
    options = ["--methods", "mfvilr", "--set", "mfvilr.stages=[[5, 1e6]]"]
    printed = run("compare", npz("a.npz", **ARRAYS), *options, "--json", "--out", "here")
    failed = printed.records["mfvilr", "nll"]
    assert (failed["status"], failed["value"]) == ("failed", None)
    assert "mfvilr: It failed" in printed.err
    assert printed.records["ts", "nll"]["recommended"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bad.npz"], "bad.npz: val_logits, row 0, column 0 is nan"),
        (["absent.npz"], "absent.npz: it cannot be read"),
        (["a.npz", "--methods", "gpcla"], "Did you mean 'gpcal'?"),
        (["a.npz", "--recipe", "theses"], "Did you mean 'thesis'?"),
        (["a.npz", "--methods", "histogram", "--set", "histogram.bins=0"], "bins"),
        (["a.npz", "--set", "bins=3"], "METHOD.SETTING=VALUE"),
        (["--val", "a.npz"], "both --val FILE and --test FILE"),
        (["--val", "a.npz", "--test", "five.csv"], "five.csv: it has 5 classes but a.npz has 4"),
        (["a.npz", "--out", "a.npz"], "a.npz is not a folder"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(run, tmp_path, arguments, message):
    npz("a.npz", **ARRAYS)
    npz("bad.npz", **ARRAYS | {"val_logits": np.full((300, 4), np.nan)})
    frame(classes=5).to_csv("five.csv")
    (tmp_path / "old").mkdir()
    (tmp_path / "old/report.html").write_text("old")
    printed = run("compare", "--out", "old", *arguments, status=2)
    (line,) = printed.err.splitlines()
    assert message in line
    assert (printed.out, [path.read_text() for path in (tmp_path / "old").iterdir()]) == (
        "",
        ["old"],
    )


def test_toy_reports_hmcs_diagnostics(run, tmp_path):
    printed = run("toy", "--hidden", "3", "--steps", "10")
    assert "R-hat" in printed.out
    assert "chains disagree" in printed.err
    scores = pd.read_csv(tmp_path / "results/toy/scores.csv").groupby(["method", "metric"])["value"]
    assert scores.count()["hmc", "acceptance"] == scores.count()["mfvilr", "ece"] == 2
    assert scores.mean()["truth", "nll"] < scores.min()["mfvilr", "nll"]
    assert (tmp_path / "results/toy/confidence.png").stat().st_size > 0


def test_compare_in_python_gives_what_the_command_does(run, tmp_path):
    rows = frame(patient=np.arange(300) // 3)
    rows.to_parquet("a.parquet")
    options = ["--group", "patient", "--methods", "vs,histogram", "--set", "histogram.bins=4"]
    run("compare", "a.parquet", *options, "--seed", 3, "--out", "here")
    scores, recommended, calibrator = calibrant.compare(
        rows.filter(like="logit_"),
        rows["label"],
        groups=rows["patient"],
        methods=["vs", "histogram"],
        settings={"histogram": {"bins": 4}},
        seed=3,
    )
    written = pd.read_parquet("here/scores.parquet")
    numbers = ["method", "metric", "value", "low", "minus_ts_high", "cv_nll", "recommended"]
    pd.testing.assert_frame_equal(scores[numbers], written[numbers], check_exact=True)
    assert recommended == "vs"
    z = ARRAYS["val_logits"]
    saved = calibrant.load("here/calibrator.safetensors")
    np.testing.assert_array_equal(calibrator.predict_proba(z), saved.predict_proba(z))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.parquet", "here"]


@pytest.mark.filterwarnings("ignore:Within the noise")
def test_compare_in_python_takes_a_probability_and_labels_as_text():
    z, y = overconfident(400, classes=2)
    p, names, split = (
        softmax(z, axis=1)[:, 1],
        pd.Series(y).map({0: "no", 1: "yes"}),
        ["val", "test"] * 200,
    )
    found = calibrant.compare(p, names, classes=["no", "yes"], split=split, methods="ts")
    nll = found.scores.set_index(["method", "metric"]).at[("uncalibrated", "nll"), "value"]
    assert nll == pytest.approx(log_loss(y[1::2], p[1::2]))
    with pytest.raises(InputError, match="Did you mean 'ts'"):
        calibrant.compare(z, y, methods="ts", settings={"tz": {}})
