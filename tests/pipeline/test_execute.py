"""Reuse, failure and plug-ins, with the jobs done in this process."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from calibrant.calibrators import MFVILR
from calibrant.data import Table
from calibrant.data.splits import regression_split
from calibrant.datasets.bundled import boston
from calibrant.errors import InputError
from calibrant.experiments.stages.calibrate import calibrate
from calibrant.experiments.stages.gp import fit_gp
from calibrant.gp import SVGPRegressor
from calibrant.pipeline.execute import do_job
from calibrant.store.manifests import manifest_holds
from calibrant.store.predictions import read_predictions
from tests.helpers import (
    check_in_browser,
    computed_since,
    do_all_jobs,
    edit,
    plan_of,
    scores_in,
    stamps,
    tiny,
)

SVGP_JOB = "gp/boston-svgp-m5-1"


def file_of(folder, run, name):
    (path,) = (folder / "results/tiny/runs").glob(f"{run}-??????????/{name}")
    return path


@pytest.mark.parametrize("name", ["svgp.parquet", "record.json"])
def test_a_truncated_file_is_remade_and_its_neighbour_kept(finished, name):
    before, path = stamps(finished), file_of(finished, "boston-svgp-m5-split1", name)
    path.write_bytes(path.read_bytes()[:100])
    do_job(plan_of(finished), SVGP_JOB)
    assert computed_since(finished, before) == ["boston-svgp-m5-split1"]


def test_a_run_whose_input_changed_is_remade(finished):
    path = file_of(finished, "boston-svgp-m5-split2", "record.json")
    edit(path, *json.loads(path.read_text())["inputs"].values(), "0" * 64)
    before = stamps(finished)
    do_job(plan_of(finished), SVGP_JOB)
    assert computed_since(finished, before) == ["boston-svgp-m5-split2"]


def test_a_job_is_stale_once_another_has_rewritten_its_run(finished):
    plan = plan_of(finished)
    job = plan.layout, SVGP_JOB, plan.jobs[SVGP_JOB].fingerprint
    assert manifest_holds(*job)
    path = file_of(finished, "boston-svgp-m5-split2", "record.json")
    edit(path, json.loads(path.read_text())["code_hash"], "0" * 64)
    assert not manifest_holds(*job)


def test_an_altered_prediction_is_not_scored(finished):
    other = file_of(finished, "boston-svgp-m5-split2", "svgp.parquet").read_bytes()
    file_of(finished, "boston-svgp-m5-split1", "svgp.parquet").write_bytes(other)
    with pytest.raises(InputError, match="not the file that its run wrote"):
        do_job(plan_of(finished), "score")


def test_a_run_from_a_newer_calibrant_is_refused_and_kept(finished):
    path = file_of(finished, "boston-svgp-m5-split1", "record.json")
    edit(path, '"format_version": 2', '"format_version": 3')
    before = stamps(finished)
    with pytest.raises(InputError, match="Upgrade calibrant"):
        do_job(plan_of(finished), SVGP_JOB)
    assert stamps(finished) == before


def test_a_missing_gpu_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    plan = plan_of(tmp_path, tiny("gps") | {"resources": {"svgp": {"device": "cuda"}}})
    with pytest.raises(InputError, match="set `device: cpu`"):
        do_all_jobs(plan)


def test_a_diverged_network_is_a_result_that_the_report_shows(finished):
    study = tiny()
    diverging = {"losses": "baseline", "training": {"epochs": 1, "learning_rate": 1e9}}
    study["networks"].append(study["networks"][0] | diverging)
    do_all_jobs(plan_of(finished, study))
    failed = scores_in(finished).query("status == 'failed'")
    assert set(failed["method"]) == {"uncalibrated", "ts", "mfvilr"}
    assert failed["value"].isna().all()
    assert failed["reason"].str.contains("the loss was nan in epoch 1").all()
    table = (finished / "results/tiny/tables/mnist5k.md").read_text()
    assert len(re.findall(r"rate=1000000000.* \| failed \|", table)) == 3 * 4  # tables
    assert "3\nfailed" in check_in_browser(finished / "results/tiny/report.html")


def test_a_study_in_which_everything_fails_still_reports(tmp_path):
    study = tiny("networks")
    study["networks"][0] |= {"losses": "baseline", "training": {"learning_rate": 1e9}}
    do_all_jobs(plan_of(tmp_path, study))
    assert "the loss was nan" in (tmp_path / "results/tiny/report.html").read_text()


def test_calibrators_never_see_test_labels(finished):
    network = read_predictions(file_of(finished, "mnist5k-lenet5-mixup-seed1", "logits.parquet"))
    scrambled = replace(network, labels=np.where(network.splits == "test", 0, network.labels))

    def method():
        return MFVILR(recipe="thesis", stages=[(1, 0.01)], draws=20, max_accuracy_loss=1)

    first, second = (
        calibrate(n, method=method).files["logits.parquet"] for n in (network, scrambled)
    )
    np.testing.assert_array_equal(first.logits, second.logits)


def test_gps_never_see_test_targets():
    table = boston()
    scrambled = table.targets.copy()
    scrambled[regression_split(506, 3)[1]] = 1000

    def method():
        return SVGPRegressor(inducing=5, epochs=5)

    first, second = (
        fit_gp(t, method=method, predictors={"svgp": method}, split=3).files["svgp.parquet"]
        for t in (table, Table(table.inputs, scrambled))
    )
    np.testing.assert_array_equal(first.distribution.means, second.distribution.means)


def test_tables_hold_the_mean_and_standard_error_of_their_runs(finished):
    cells = pd.read_csv(finished / "results/tiny/tables/boston.csv", index_col="cell")
    cell = cells.loc["boston/m5/batgp/tuned/rmse"]
    runs = scores_in(finished).query("method == 'batgp' and metric == 'rmse'")
    first, second = runs["value"]
    assert cell["value"] == pytest.approx((first + second) / 2)
    assert cell["stderr"] == pytest.approx(abs(first - second) / 2)
    assert cell["run_ids"].split() == list(runs["run_id"])
    assert cells.index.is_unique


def test_a_jobs_splits_are_fitted_as_one_stack_and_each_scores_as_it_would_alone(
    tmp_path, monkeypatch
):
    def nlls(folder):
        svgp = {"name": "svgp", "recipe": "thesis", "epochs": 30}
        block = {"datasets": ["boston"], "models": [svgp], "inducing": [5], "splits": "1-3"}
        plan = plan_of(folder, {"gps": [block], "resources": {"default": {"minutes": 1}}})
        for name in [name for name in plan.jobs if name.startswith(("data", "gp", "score"))]:
            do_job(plan, name)
        return scores_in(folder).query("metric == 'nll'").sort_values("split").value.tolist()

    with monkeypatch.context() as patched:
        patched.setattr(SVGPRegressor, "fit", None)
        stacked = nlls(tmp_path / "stacked")
        shutil.rmtree(file_of(tmp_path / "stacked", "boston-svgp-m5-split2", "record.json").parent)
        assert nlls(tmp_path / "stacked") == stacked
    monkeypatch.setattr("calibrant.gp.stacks.FEWEST_FITS", 4)
    assert len(set(stacked)) == 3
    assert stacked == pytest.approx(nlls(tmp_path / "alone"), rel=1e-9)
