from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.special import softmax

import calibrant
from calibrant.calibrators import MFVILR, GPCalibrator, VectorScaling
from calibrant.data.predicted import Columns
from calibrant.data.user_predictions import read_predicted
from tests.files import frame, npz, split_arrays
from tests.helpers import calibrant as in_a_new_process
from tests.helpers import overconfident

ARRAYS = split_arrays()
VAL = ARRAYS["val_logits"], ARRAYS["val_labels"]

PLUGIN = """
from calibrant import register
from calibrant.calibrators import Calibrator

@register("calibrator", "{name}")
class Halved(Calibrator):
    def learn(self, held_out, train):
        self.factor_ = {factor}

    def recalibrate(self, logits):
        return logits * self.factor_
"""


@pytest.fixture
def model(run):
    run("fit", npz("a.npz", **ARRAYS), "--method", "vs", "--out", "model")
    return VectorScaling().fit(*VAL)


@pytest.mark.parametrize("calibrator", [GPCalibrator(), MFVILR(stages=[(5, 0.03)])], ids=type)
def test_a_new_process_gives_identical_output(tmp_path, calibrator):
    calibrant.save(calibrator.fit(*VAL), tmp_path / "model")
    npz(tmp_path / "new.npz", logits=ARRAYS["test_logits"])
    in_a_new_process("apply", "model", "new.npz", "--out", "out.npz", cwd=tmp_path)
    expected = calibrator.predict_proba(ARRAYS["test_logits"])
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["probs"], expected)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "xlsx", "npz"])
def test_apply_keeps_ids_and_order_and_needs_no_labels(run, model, suffix):
    ids = ["007", "1e3", "a,b", "-x", 'é"', "12345678901234567890"]
    table = frame(6, id=ids).drop(columns="label")
    table.to_csv("new.csv", index=False)
    run("apply", "model", "new.csv", "--out", f"out.{suffix}")
    found = read_predicted(Path(f"out.{suffix}"), Columns(), labelled=False)
    assert (found.kind, found.others["id"].to_pylist()) == ("probs", ids)
    np.testing.assert_allclose(np.exp(found.logits), model.predict_proba(table.iloc[:, 1:]))


@pytest.mark.parametrize("suffix", ["npz", "csv"])
def test_the_output_keeps_its_splits_and_scores_as_in_compare(run, model, suffix):
    run("apply", "model", "a.npz", "--out", f"out.{suffix}")
    compared = run("compare", "a.npz", "--methods", "vs", "--json").records["vs", "nll"]
    scored = run("score", f"out.{suffix}", "--json").records["uncalibrated", "nll"]
    assert scored["value"] == pytest.approx(compared["value"])


def test_rows_repeated_within_their_groups_leave_calibrated_outputs_as_they_are(run):
    (z, y), rows = overconfident(150, classes=3), np.arange(1500) // 10
    # Jittered, as augmented images would be, so that only the groups show them to be alike.
    logits = z[rows] / 3 + 0.01 * np.random.default_rng(0).normal(size=(1500, 3))
    table = pd.DataFrame(logits).add_prefix("logit_").assign(label=y[rows], patient=rows)
    table.to_csv("a.csv", index=False)
    run("fit", "a.csv", "--group", "patient", "--out", "model")
    new = overconfident(500, seed=1, classes=3)[0] / 3
    found = calibrant.load("model").predict_proba(new)
    assert np.abs(found - softmax(new, axis=1)).mean() < 0.01


def test_text_never_becomes_a_formula(run, model):
    frame(1, id=["=1+1"]).to_parquet("new.parquet")
    assert "formula" in run("apply", "model", "new.parquet", "--out", "out.csv").err
    assert pd.read_csv("out.csv")["id"][0] == "'=1+1"
    run("apply", "model", "new.parquet", "--out", "out.xlsx")
    cell = openpyxl.load_workbook("out.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def test_named_classes_are_matched_by_name(run):
    table = frame(classes=2).rename(columns={"logit_0": "logit_cat", "logit_1": "logit_dog"})
    table.to_csv("a.csv", index=False)
    table.iloc[:, ::-1].to_csv("swapped.csv", index=False)
    table.rename(columns={"logit_dog": "logit_fox"}).to_csv("other.csv", index=False)
    run("fit", "a.csv", "--method", "vs", "--out", "model")
    for name in ("a", "swapped"):
        run("apply", "model", f"{name}.csv", "--out", f"{name}.tsv")
    assert Path("a.tsv").read_text() == Path("swapped.tsv").read_text()
    assert "no class 'fox'" in run("apply", "model", "other.csv", "--out", "x.csv", status=2).err


def test_fit_takes_settings_and_training_rows(run):
    frame(seed=5).to_csv("train.csv")
    options = ["--recipe", "thesis", "--set", "stages=[[1, 0.1]]", "--set", "draws=3", "--seed", 4]
    run(
        "fit",
        npz("a.npz", **ARRAYS),
        "--method",
        "mfvilr",
        *options,
        "--train",
        "train.csv",
        "--out",
        "m",
    )
    fitted = calibrant.load("m")
    assert (fitted.seed, len(fitted.held_out_ece_), fitted.split_calibration_rows_) == (4, 3, False)


def test_a_plugin_is_saved_if_its_state_is_plain(run):
    Path("config.yaml").write_text("plugins: [plain_one.py, odd_one.py]")
    Path("plain_one.py").write_text(PLUGIN.format(name="halved", factor=0.5))
    half = "type('Half', (), {'__array_ufunc__': None, '__rmul__': lambda _, z: z / 2})()"
    Path("odd_one.py").write_text(PLUGIN.format(name="odd", factor=half))
    run("fit", npz("a.npz", **ARRAYS), "--method", "halved", "--out", "model")
    run("apply", "model", npz("b.npz", logits=[[2 * np.log(3), 0, 0, 0]]), "--out", "out.npz")
    assert np.load("out.npz")["probs"][0, 0] == pytest.approx(0.5)
    assert "odd/state/factor_" in run("fit", "a.npz", "--method", "odd", "--out", "x", status=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["apply", "model", "five.csv"], "five.csv: it has 5 classes but model has 4"),
        (["apply", "a.npz", "a.npz"], "a.npz cannot be read"),
        (["apply", "absent", "a.npz"], "absent cannot be read"),
        (["apply", "altered", "a.npz"], "has changed since it was written"),
        (["apply", "model", "a.npz", "--out", "out.txt"], "suffix chooses the format"),
        (["apply", "model", "old.csv"], "old.csv is also an input"),
        (["fit", "test.npz", "--method", "ts"], "test.npz: it has no val split"),
        (["fit", "a.npz", "--method", "ts", "--out", "a.npz/model"], "cannot be written in"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(run, model, arguments, message):
    frame(classes=5).to_csv("five.csv")
    npz("test.npz", test_logits=VAL[0], test_labels=VAL[1])
    Path("altered").write_bytes(Path("model").read_bytes()[:-3] + b"abc")
    Path("old.csv").write_text("old")
    (line,) = run(arguments[0], "--out", "old.csv", *arguments[1:], status=2).err.splitlines()
    assert message in line
    assert Path("old.csv").read_text() == "old"


def test_ids_of_any_kind_are_kept_or_named_as_left_out(run, model):
    ids = {"hash": np.array([2**63 + 1], np.uint64), "name": np.array([[b"a"]]), "odd": [{}]}
    printed = run("apply", "model", npz("b.npz", logits=VAL[0][:1], **ids), "--out", "b.csv")
    assert Path("b.csv").read_text().splitlines()[1].startswith(f"{2**63 + 1},a,")
    assert "odd is left out" in printed.err

    table = frame(2, day=pd.to_datetime(["2024-01-02", "2024-01-03"]))
    table.set_index(pd.RangeIndex(1000, 1002, name="key")).to_parquet("c.parquet")
    run("apply", "model", "c.parquet", "--out", "c.xlsx")
    (pd.read_excel("c.xlsx")).to_excel("d.xlsx", index=False)
    run("fit", "d.xlsx", "--method", "ts", "--out", "of-probs")
    run("apply", "of-probs", "d.xlsx", "--out", "e.xlsx")
    kept = [cell.value for cell in openpyxl.load_workbook("e.xlsx").active[2][:2]]
    assert kept == [1000, table["day"][0]]


def test_a_row_without_scores_does_not_shift_the_rest(run, model):
    frame(3).drop(columns="label").reindex([0, 9, 1]).to_csv("b.csv", index=False)
    assert "line 3 has no scores" in run("apply", "model", "b.csv", "--out", "c.csv", status=2).err


def test_an_npz_with_named_classes_can_be_scored(run):
    Path("a.csv").write_text("label,prob_cat,prob_dog\ndog,0.2,0.8\ncat,0.3,0.7\ndog,0.1,0.9\n")
    run("fit", "a.csv", "--method", "uncalibrated", "--out", "model")
    run("apply", "model", "a.csv", "--out", "b.npz")
    accuracy = run("score", "b.npz", "--json").records["uncalibrated", "accuracy"]
    assert accuracy["value"] == pytest.approx(2 / 3)
