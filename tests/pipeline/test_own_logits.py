"""A user's file of logits, listed in config.yaml."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss

from calibrant.calibrators import NetworkEnsemble, VectorScaling
from calibrant.errors import InputError
from calibrant.metrics import Categorical, bootstrap, nll
from calibrant.pipeline.execute import do_job
from calibrant.pipeline.score import Scorer
from calibrant.pipeline.wiring import Wiring
from calibrant.studies.stored_study import copied_plan, leave_copy
from tests.files import frame, npz, split_arrays
from tests.helpers import (
    calibrant,
    computed_since,
    do_all_jobs,
    plan_of,
    scores_in,
    stamps,
    write_study,
)


def test_listed_files_join_the_study(tmp_path, monkeypatch, caplog):
    arrays = split_arrays()
    npz(tmp_path / "my net's.npz", **arrays)
    table = frame(classes=2)
    table["p"] = softmax(table[["logit_0", "logit_1"]], axis=1)[:, 1].round(2)
    table[["label", "p"]].to_csv(tmp_path / "b.csv")
    (tmp_path / "config.yaml").write_text(
        "logits:\n- my net's.npz\n- {file: b.csv, name: binary, probs: p, binary: true}\n"
    )
    study = write_study(tmp_path, {"logits": {"calibrators": ["vs"]}})
    monkeypatch.chdir(tmp_path)
    do_all_jobs(Wiring({"study": str(study)}, under_slurm_profile=False).plan, until="tables")
    assert "split at random" in caplog.text

    scores = scores_in(tmp_path).set_index(["dataset", "method", "metric"])["value"]
    p = (
        VectorScaling()
        .fit(arrays["val_logits"], arrays["val_labels"])
        .predict_proba(arrays["test_logits"])
    )
    assert scores["my_net_s", "vs", "nll"] == pytest.approx(log_loss(arrays["test_labels"], p))
    assert scores["binary", "vs", "nll"] < 1
    assert ("binary", "vs", "ece_positive") in scores
    assert ("my_net_s", "vs", "ece_positive") not in scores
    assert (
        "| Method | Recipe | Accuracy" in (tmp_path / "results/tiny/tables/binary.md").read_text()
    )


def test_only_an_edited_file_is_read_and_calibrated_again(tmp_path):
    files = [str(npz(tmp_path / f"{name}.npz", **split_arrays())) for name in "ab"]
    study = {"logits": {"files": files, "calibrators": ["ts"]}}

    def compute():
        plan = plan_of(tmp_path, study)
        plan.jobs = {name: job for name, job in plan.jobs.items() if job.runs}
        do_all_jobs(plan)

    compute()
    before = stamps(tmp_path)
    npz(tmp_path / "b.npz", **split_arrays(bias=1))
    (tmp_path / "a.npz").unlink()
    compute()
    assert computed_since(tmp_path, before) == ["b", "b-ts"]


def test_moved_results_open_though_a_file_was_never_read(tmp_path):
    file = npz(tmp_path / "a.npz", **split_arrays())
    plan = plan_of(tmp_path, {"logits": {"files": [str(file)], "calibrators": ["ts"]}})
    leave_copy(plan)
    file.unlink()
    assert copied_plan(plan.layout.root, None).runs.keys() == plan.runs.keys()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["absent.npz"], "there is no file absent.npz"),
        (["one/a.npz", "two/a.npz"], "two/a.npz cannot be called 'a'"),
        (["boston.csv"], "cannot be called 'boston'"),
        ([{"file": "a.npz", "name": "../a"}], "cannot be called '../a'"),
        ([{"file": "a.npz", "lable": "y"}], "Did you mean 'label'"),
    ],
)
def test_a_bad_listing_is_refused_before_any_job(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        plan_of(tmp_path, {"logits": {"files": files}})


def test_a_faulty_file_is_bad_input_and_starts_no_job(tmp_path):
    (tmp_path / "a.csv").write_text("label,logit_0,logit_1\n0,1,NA\n")
    (tmp_path / "config.yaml").write_text("logits: a.csv")
    assert "a.csv: line 2, column 'logit_1'" in calibrant("run", "--dir", tmp_path, status=2).stderr
    assert not (tmp_path / "results").exists()


def test_a_file_may_have_calibrators_of_its_own(tmp_path):
    a, b = (str(npz(tmp_path / f"{name}.npz", **split_arrays())) for name in "ab")

    def runs(*calibrators):
        files = [a, {"file": b, "calibrators": list(calibrators)}]
        plan = plan_of(tmp_path, {"logits": {"files": files, "calibrators": ["ts"]}})
        return [result.run.id for result in plan.results]

    before, after = runs(), runs("ts", "sms")
    assert after[:-1] == before
    assert after[-1].startswith("b-sms-")
    with pytest.raises(InputError, match=r"logits.*b.*'smss'"):
        runs("smss")


def test_a_study_resamples_and_fits_whole_groups_as_compare_does(tmp_path):
    rows = frame(60, split=["val", "test"] * 30, patient=np.arange(60))
    rows.loc[rows.index.repeat(5)].to_csv(tmp_path / "a.csv", index=False)
    neural = {"name": "ne", "stages": [[20, 0.03]]}
    file = {"file": str(tmp_path / "a.csv"), "group": "patient"}
    plan = plan_of(tmp_path, {"logits": {"files": [file], "calibrators": [neural]}})
    for name in plan.batches:
        do_job(plan, name)
    scorer, (given, calibrated) = Scorer(plan), plan.results
    stored = scorer.output(given.run, given.file)
    val, test = stored.of("val"), stored.of("test")
    prediction, patients = (
        Categorical.from_logits(test.logits),
        (np.arange(150) // 5 * 2 + 1).astype(str),
    )
    expected = bootstrap(nll, prediction, test.labels, groups=patients)
    assert scorer.interval(given, plan.catalogue.find("metric", "nll")) == pytest.approx(
        expected[1:]
    )
    fit = NetworkEnsemble(stages=[(20, 0.03)], seed=calibrated.run.seed)
    fit.fit(val.logits, val.labels, groups=(np.arange(150) // 5 * 2).astype(str))
    found = scorer.output(calibrated.run, calibrated.file).of("test").logits
    np.testing.assert_allclose(found, fit.predict_log_proba(test.logits))
