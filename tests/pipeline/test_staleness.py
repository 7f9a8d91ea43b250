"""A study shows what is out of date, and leaves the user's own files alone."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from calibrant.audit.explain import explanation
from calibrant.audit.status import describe_status
from calibrant.calibrators import VectorScaling
from calibrant.errors import InputError
from calibrant.pipeline.execute import do_job, summarise
from calibrant.pipeline.reuse import States
from calibrant.pipeline.wiring import Wiring
from tests.files import npz, split_arrays
from tests.helpers import calibrant, do_all_jobs, edit, in_process, plan_of, scores_in, write_study
from tests.pipeline.cheap import start_here, write_cheap_study

PLUGIN = """
from calibrant import register
from calibrant.calibrators import Uncalibrated
from lab.tools import sharpen

@register("calibrator", "sharp")
class Sharp(Uncalibrated):
    def recalibrate(self, logits):
        return sharpen(logits)
"""


def study_of(folder, calibrators=("ts",), **arrays):
    file = npz(folder / "a.npz", **split_arrays() | arrays)
    return {"logits": {"files": [str(file)], "calibrators": list(calibrators)}}


def test_a_replaced_file_is_stale_wherever_a_number_is_shown(tmp_path):
    do_all_jobs(plan := plan_of(tmp_path, study_of(tmp_path)))
    cell = "a/ts/tuned/nll"
    (tmp_path / "a.npz").touch()
    assert "STALE" not in explanation(plan, cell)
    npz(tmp_path / "a.npz", **split_arrays(bias=1))
    assert "a.npz has changed" in describe_status(plan, True)
    assert explanation(plan, cell).startswith("STALE")
    summarise(plan)
    assert scores_in(tmp_path)["value"].isna().all()
    assert not any(plan.layout.figures.iterdir())


def test_another_version_of_a_library_is_reported(tmp_path):
    do_all_jobs(plan := plan_of(tmp_path, study_of(tmp_path)), until="tables")
    assert "Other versions" not in describe_status(plan, True)
    path = plan.layout.record(plan.results[0].run.id)
    record = json.loads(path.read_text())
    record["environment"]["versions"]["scipy"] = "1.0"
    path.write_text(json.dumps(record))
    assert "1 runs used scipy 1.0" in describe_status(plan, True)
    said = in_process("verify", "--study", plan.file, "--dir", tmp_path, status=1)  # and the edit
    assert "1 runs used scipy 1.0" in said.stdout


@pytest.mark.parametrize("place", [".", "elsewhere"])
def test_a_package_that_a_plugin_imports_is_part_of_its_code(tmp_path, monkeypatch, place):
    (package := tmp_path / place / "lab").mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "tools.py").write_text("from .sizes import GAIN\nsharpen = lambda z: GAIN * z\n")
    (package / "sizes.py").write_text("GAIN = 2\n")
    (tmp_path / "sharp.py").write_text(PLUGIN)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path / "elsewhere")])

    def code():
        plan = plan_of(tmp_path, study_of(tmp_path), [tmp_path / "sharp.py"])
        return {run.label: plan.code_hash(run) for run in plan.runs.values()}

    before = code()
    edit(package / "sizes.py", "2", "3")
    assert [label for label, each in code().items() if each != before[label]] == ["a-sharp"]


def test_a_study_leaves_the_users_files_among_its_tables_and_figures(tmp_path):
    do_all_jobs(plan_of(tmp_path, study_of(tmp_path)))
    own = [tmp_path / "results/tiny" / name for name in ("tables/notes.md", "figures/mine.png")]
    for path in own:
        path.write_text("mine")
    study = write_study(tmp_path, study_of(tmp_path, ["ts", "vs"]))
    calibrant("run", "--study", study, "--dir", tmp_path)
    summarise(plan_of(tmp_path))
    assert [path.read_text() for path in own] == ["mine", "mine"]
    assert "vs" in (tmp_path / "results/tiny/tables/a.md").read_text()


def test_a_folder_of_other_results_is_not_taken_for_a_studys(tmp_path):
    (tmp_path / "results/tiny").mkdir(parents=True)
    (tmp_path / "results/tiny/report.html").write_text("mine")
    with pytest.raises(InputError, match=r"report\.html is not a study's"):
        summarise(plan_of(tmp_path, study_of(tmp_path)))


def test_a_study_weighs_rows_in_its_fits_and_its_scores(tmp_path):
    arrays, w = split_arrays(), np.arange(300) % 5 + 1
    study = study_of(tmp_path, ["vs"], val_sample_weight=w, test_sample_weight=w)
    do_all_jobs(plan := plan_of(tmp_path, study), until="score")
    assert {*map(States(plan).of, plan.runs.values())} == {"done"}
    fit = VectorScaling().fit(arrays["val_logits"], arrays["val_labels"], sample_weight=w)
    right = log_loss(
        arrays["test_labels"], fit.predict_proba(arrays["test_logits"]), sample_weight=w
    )
    assert scores_in(tmp_path).query("method == 'vs' and metric == 'nll'")[
        "value"
    ].item() == pytest.approx(right)


def test_a_target_other_than_all_sees_an_edited_raw_file(tmp_path, monkeypatch):
    monkeypatch.chdir(write_cheap_study(tmp_path, score_tables=[{"name": "nll"}]))
    wiring = Wiring({}, under_slurm_profile=False)
    start_here(wiring)
    do_job(wiring.plan, "exhibit/table-nll")
    before = scores_in(tmp_path).query("metric == 'nll'")["value"].tolist()
    pd.read_csv("rows.csv")[:150].to_csv("rows.csv", index=False)
    calibrant("run", "--", "results/tiny/scores.parquet", "table_nll")
    after = scores_in(tmp_path).query("metric == 'nll'")["value"].tolist()
    assert set(after).isdisjoint(before)
    cells = pd.read_csv("results/tiny/tables/table-nll.csv")
    assert cells["value"].tolist() == pytest.approx(after)
