"""Files of predictions that once gave a wrong number, or were refused for no good cause."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_softmax, softmax
from sklearn.metrics import log_loss

import calibrant
from calibrant.runtime import memory
from tests.files import frame, npz
from tests.helpers import execute, overconfident

Z, Y = overconfident(400, classes=3)
Z = Z / 3
P = softmax(Z, axis=1)
NLL = log_loss(Y, P)
MARGIN, SIDE = (lambda z, y: ((z[:, 1] - z[:, 0]) / 3, y))(*overconfident(500, classes=2))
RISK = expit(MARGIN)
BINARY_NLL = log_loss(SIDE, RISK)
WORDS = np.array(["no", "yes"])


def csv(columns, name="t.csv"):
    pd.DataFrame(columns).to_csv(name, index=False)
    return name


@pytest.fixture
def score(run):
    def scored(*arguments, metric="nll", field="value"):
        return run("score", *arguments, "--json").records["uncalibrated", metric][field]

    return scored


@pytest.mark.parametrize("key", ["classes", "classes_", "class_names", "target_names"])
@pytest.mark.parametrize("names", [[2, 0, 1], ["c", "a", "b"], [7, 4, 5]])
def test_an_array_of_classes_gives_the_order_of_the_columns(score, key, names):
    names = np.array(names)
    assert score(npz("t.npz", probs=P, labels=names[Y], **{key: names})) == pytest.approx(NLL)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"classes": np.array([2, 0, 1], object)}, "classes gives the order"),
        ({"classes_": np.array([2, 0])}, "2 names for 3 classes"),
        ({"order": np.array([2, 0, 1])}, "order may give the order"),
    ],
)
def test_an_order_that_cannot_be_used_is_asked_about(run, arrays, cause):
    assert cause in run("score", npz("t.npz", probs=P, labels=Y, **arrays), status=2).err


def test_each_split_may_have_its_own_order_of_classes(run):
    val = {"val_logits": Z[:200], "val_labels": Y[:200], "val_classes": [0, 1, 2]}
    test = {"test_logits": Z[200:, ::-1], "test_labels": Y[200:], "test_classes": [2, 1, 0]}
    found = run("score", npz("t.npz", **val, **test), "--json").records["uncalibrated", "nll"]
    assert found["value"] == pytest.approx(log_loss(Y[200:], P[200:]))


@pytest.mark.parametrize(
    ("columns", "labels", "options"),
    [
        ({"X0": 1 - RISK, "X1": RISK}, SIDE, ["--probs", "X1,X0"]),
        ({"V1": 1 - RISK, "V2": RISK}, SIDE + 1, ["--probs", "V2,V1"]),
        ({"prob_yes": RISK, "prob_no": 1 - RISK}, SIDE, []),
        ({"prob_0": 1 - RISK, "prob_1": RISK}, WORDS[SIDE], []),
        ({".pred_class": WORDS[SIDE], ".pred_yes": RISK, ".pred_no": 1 - RISK}, WORDS[SIDE], []),
        ({"risk": RISK}, WORDS[SIDE], ["--probs", "risk", "--binary"]),
        ({"risk": RISK}, 2 * SIDE - 1, ["--probs", "risk", "--binary"]),
        ({"p_ham": 1 - RISK}, np.array(["ham", "spam"])[SIDE], ["--probs", "p_ham", "--binary"]),
        ({"prob_not_ill": 1 - RISK}, np.array(["not_ill", "ill"])[SIDE], ["--binary"]),
        ({"logit_a\nb": 0 * MARGIN, "logit_c": MARGIN}, np.array(["a\nb", "c"])[SIDE], []),
    ],
)
def test_each_score_finds_its_class(score, columns, labels, options):
    assert score(csv(columns | {"label": labels}), *options) == pytest.approx(BINARY_NLL)


@pytest.mark.parametrize(
    ("columns", "labels", "options", "cause"),
    [
        ({"X0": 1 - RISK}, SIDE, ["--probs", "X0", "--binary"], "first class"),
        ({"p_neg": 1 - RISK}, SIDE, ["--probs", "p_neg", "--binary"], "first class"),
        ({"prob_spam": RISK, "prob_ham": 1 - RISK}, SIDE, [], "do not seem to count"),
        ({"V1": 1 - RISK, "V2": RISK}, SIDE, ["--probs", "V2,V1"], "do not seem to count"),
        ({"prob": RISK}, np.array(["cat", "dog"])[SIDE], ["--binary"], "does not say whether"),
        ({"logit_0": 1 - RISK, "logit_1": RISK}, SIDE, [], "Call them probs"),
        ({"logit": RISK}, SIDE, ["--binary"], "Call them probs"),
    ],
)
def test_no_class_or_kind_is_guessed(run, columns, labels, options, cause):
    assert cause in run("score", csv(columns | {"label": labels}), *options, status=2).err


def test_weights_are_used_or_asked_about(run, score):
    w = np.where(SIDE, 1, 10)
    columns = {"label": SIDE, "logit_0": 0.0, "logit_1": MARGIN}
    right = pytest.approx(log_loss(SIDE, RISK, sample_weight=w))
    assert score(csv(columns | {"sample_weight": w})) == right
    assert (
        score(npz("t.npz", logits=np.c_[0 * RISK, MARGIN], labels=SIDE, sample_weight=w)) == right
    )
    assert "--weight weight" in run("score", csv(columns | {"weight": w}), status=2).err
    assert score("t.csv", "--weight", "weight") == right
    assert score("t.csv", "--weight", "none") == pytest.approx(BINARY_NLL)
    assert "line 2" in run("score", csv(columns | {"sample_weight": -w}), status=2).err


def test_weights_undo_the_sampling_of_a_class_in_a_fit_and_a_comparison(run):
    random = np.random.default_rng(0)
    risk = random.normal(-3, 1.5, size=40_000)
    ill = random.random(len(risk)) < expit(risk)
    rows = pd.DataFrame({"label": 1 * ill, "logit_0": 0.0, "logit_1": risk})
    kept = rows.assign(sample_weight=np.where(ill, 1, 10))[ill | (random.random(len(ill)) < 0.1)]
    run("fit", csv(kept), "--method", "vs", "--out", "model")
    assert calibrant.load("model").predict_proba(risk)[:, 1].mean() == pytest.approx(
        ill.mean(), 0.05
    )
    records = run("compare", "t.csv", "--methods", "vs", "--json", "--out", "report").records
    assert records["uncalibrated", "nll"]["recommended"]


def test_splits_are_found_under_any_name(run, score):
    marks = np.repeat(["train", "valid", "Test"], [100, 100, 200])
    rows = {"label": Y} | {f"prob_{k}": P[:, k] for k in range(3)}
    right = pytest.approx(log_loss(Y[200:], P[200:]))
    assert score(csv(rows | {"subset": marks})) == right
    assert score(npz("t.npz", probs=P, labels=Y, phase=marks)) == right
    assert score("t.csv", "--split-column", "none") == pytest.approx(NLL)
    assert score(csv(rows | {"subset": np.repeat(["law", "art"], 200)})) == pytest.approx(NLL)
    assert "is_test" in run("score", csv(rows | {"is_test": marks == "Test"}), status=2).err
    stray = npz("t.npz", test_logits=Z, test_labels=Y, holdout_logits=Z, holdout_labels=Y)
    assert "holdout_logits" in run("compare", stray, status=2).err


@pytest.mark.parametrize("kind", ["logits", "probs"])
def test_questions_may_have_unequal_numbers_of_choices(run, score, tmp_path, kind):
    rows = [overconfident(1, seed, classes=2 + seed % 4) for seed in range(200)]
    losses = [-log_softmax(z[0])[y[0]] for z, y in rows]
    scores = [z[0] if kind == "logits" else softmax(z[0]) for z, _ in rows]
    records = [
        {kind: s.tolist(), "label": int(y[0])} for s, (_, y) in zip(scores, rows, strict=True)
    ]
    pd.DataFrame(records).to_parquet("t.parquet")
    (tmp_path / "t.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    assert score("t.parquet") == score("t.jsonl") == pytest.approx(np.mean(losses))
    run("fit", "t.jsonl", "--method", "svs", "--out", "model")
    pd.DataFrame(records[:2]).to_parquet("new.parquet")
    run("apply", "model", "new.parquet", "--out", "new.csv")
    assert (pd.read_csv("new.csv").filter(like="prob_") > 0).sum(axis=1).tolist() == [2, 3]
    pd.DataFrame([records[1], records[0] | {"label": 2}]).to_parquet("t.parquet")
    assert "past the last" in run("score", "t.parquet", status=2).err


@pytest.mark.parametrize(
    ("shape", "axis", "void"), [((40, 10), -1, -100), ((20, 4, 5), 1, 255), ((20, 4, 5), -1, -1)]
)
def test_tokens_and_pixels_are_rows_and_stay_with_their_text_or_image(
    run, score, shape, axis, void
):
    is_void = np.arange(400) % 7 == 0
    labels = np.where(is_void, void, Y).reshape(shape)
    file = npz("t.npz", logits=np.moveaxis(Z.reshape(*shape, 3), -1, axis), labels=labels)
    right = pytest.approx(log_loss(Y[~is_void], P[~is_void]))
    assert score(file) == right
    assert "keeping groups whole" in run("compare", file, "--methods", "ts", "--json").err
    run("fit", file, "--method", "uncalibrated", "--out", "model")
    run("apply", "model", file, "--out", "new.csv")
    assert score("new.csv") == right


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[{"label": 0, "logits": [1, 2]}]', "one JSON list"),
        ('{"label": [0, 1], "logits": [[1, 2], [2, 1]]}', "not JSON lines"),
        ('{"label": 0, "logits": [1, 2]}\n{"label": 0, "log', "line 2 is no whole JSON record"),
        ("<!DOCTYPE html><html>404</html>", "HTML"),
        ("1 1:0.5 2:0.25\n", "LIBSVM"),
    ],
)
def test_a_format_is_named_and_no_row_is_blamed(run, tmp_path, content, cause):
    (tmp_path / "t.txt").write_text(content)
    assert cause in run("score", "t.txt", status=2).err


def test_what_apply_wrote_reads_back_though_a_class_looks_like_a_formula(run, score):
    csv({"label": np.array(["=1+1", "b"])[SIDE], "prob_=1+1": 1 - RISK, "prob_b": RISK})
    run("fit", "t.csv", "--method", "uncalibrated", "--out", "model")
    run("apply", "model", "t.csv", "--out", "new.csv")
    assert score("new.csv") == pytest.approx(BINARY_NLL)


def test_a_saved_calibrator_knows_the_kind_of_its_scores(run, score):
    run("fit", npz("p.npz", probs=softmax(3 * Z, axis=1), labels=Y), "--method", "vs", "--out", "p")
    of_probs = calibrant.load("p")
    found = of_probs.predict_proba(softmax(3 * Z, axis=1))
    assert log_loss(Y, found) < NLL
    assert of_probs.predict_proba(3 * Z) == pytest.approx(found)
    for method, status in {"vs": 2, "ts": 0}.items():  # ts does not read the level of a row
        run("fit", npz("z.npz", logits=3 * Z, labels=Y), "--method", method, "--out", "z")
        run("apply", "z", "p.npz", "--out", "new.csv", status=status)
    assert score("new.csv") <= NLL


def test_a_fit_that_diverged_is_neither_recommended_nor_saved(run, tmp_path):
    z, y = overconfident(30, classes=10)
    tests = dict(zip(["test_logits", "test_labels"], overconfident(99, 1, classes=10), strict=True))
    file = npz("t.npz", val_logits=z, val_labels=y, **tests)
    assert not run("compare", file, "--methods", "ms", "--json").records["ms", "nll"]["recommended"]
    assert "diverged" in run("fit", file, "--method", "ms", "--out", "model", status=1).err
    assert not (tmp_path / "model").exists()


def test_a_few_rows_seldom_move_outputs_that_are_already_right():
    moved = 0
    for seed in range(20):
        z, y = overconfident(100, seed)
        moved += calibrant.compare(z / 3, y, methods=["vs"]).recommended != "uncalibrated"
    assert moved <= 1
    assert calibrant.compare(z, y, methods=["vs"]).recommended == "ts"


def test_copies_stay_on_one_side_and_narrow_no_interval(run, score):
    once = frame(150)
    csv(once, "once.csv"), csv(pd.concat([once] * 4).sample(frac=1, random_state=0))
    assert score("t.csv", field="low") == pytest.approx(score("once.csv", field="low"), rel=0.05)
    records = run("compare", "t.csv", "--methods", "isotonic", "--json").records
    right = 300 * records["uncalibrated", "accuracy"]["value"]
    assert right / 4 == pytest.approx(round(right / 4))
    assert records["isotonic", "nll"]["value"] > records["ts", "nll"]["value"] - 0.2
    csv(pd.concat([frame(100, seed=1), once[:30]]), "val.csv")
    said = run("compare", "--val", "val.csv", "--test", "once.csv", "--methods", "ts")
    assert "30 calibration rows are copies" in said.err
    assert "calibrating on 100 others" in said.out


def test_two_groups_give_no_interval_and_say_why(run):
    said = run("score", csv(frame(site=np.arange(300) % 2)), "--group", "site", "--json")
    assert said.records["uncalibrated", "nll"]["low"] is None
    assert "2 groups cannot show" in said.err


def test_a_limit_on_memory_gives_the_usual_refusal(tmp_path):
    z, y = overconfident(200, classes=12_000)
    script = "import resource, runpy; resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2);"
    script += "runpy.run_module('calibrant', run_name='__main__')"
    file = npz(tmp_path / "t.npz", logits=z, labels=y)
    said = execute(
        sys.executable,
        "-c",
        script,
        "compare",
        file,
        "--methods",
        "sms",
        "--json",
        "--folds",
        0,
        status=2,
    )
    assert "ulimit -v" in said.stderr


def test_the_limit_of_an_enclosing_cgroup_counts(tmp_path, monkeypatch):
    (tmp_path / "jobs/ours").mkdir(parents=True)
    (tmp_path / "jobs/ours/memory.max").write_text("max\n")
    (tmp_path / "jobs/memory.max").write_text("1000000\n")
    (tmp_path / "membership").write_text("0::/jobs/ours\n")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "membership")
    assert memory.memory_limit()[0] == 1_000_000
