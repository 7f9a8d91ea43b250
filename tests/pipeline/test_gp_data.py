"""Studies of classification sets, of users' tables, and of data sets that cannot be had."""

import html
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss

from calibrant.data import Table
from calibrant.datasets.raw_files import Unavailable
from calibrant.errors import InputError
from calibrant.experiments.stages.gp import fit_gp
from calibrant.gp import SVGPRegressor
from calibrant.pipeline.execute import do_job
from calibrant.pipeline.inputs import check_inputs, refusals
from calibrant.pipeline.reuse import States
from calibrant.pipeline.wiring import Wiring
from tests.helpers import calibrant, do_all_jobs, plan_of, scores_in, write_study

SVGP = {"name": "svgp", "epochs": 3}
SONGS = "year_msd_subset.npz"
FLOWERS = "tables: {file: flowers.csv, target: kind}"


def write_flowers(path, seed=0):
    x = np.random.default_rng(seed).normal(size=60)
    kinds = np.array(["<b>", "iris", "rose"])[np.digitize(x, [-0.5, 0.5])]
    pd.DataFrame({"x": x, "plot": np.arange(60) // 3, "kind": kinds}).to_csv(path, index=False)


def write_songs(folder):
    songs = np.random.default_rng(0).normal(size=(6724, 13))
    np.savez(folder / SONGS, X=songs[:, 1:], y=songs[:, 0])


def wiring_in(folder, monkeypatch, study, config):
    monkeypatch.chdir(folder)
    (folder / "config.yaml").write_text(config)
    return Wiring({"study": str(write_study(folder, study))}, under_slurm_profile=False)


def test_a_users_table_is_scored_although_a_data_set_is_missing(tmp_path, monkeypatch):
    write_flowers(tmp_path / "flowers.csv")
    (tmp_path / "my #data").mkdir()
    fits = {"models": SVGP, "inducing": 4, "splits": "1-2"}
    study = {"tables": fits, "gps": fits | {"datasets": "year_subset"}}
    wiring = wiring_in(tmp_path, monkeypatch, study, FLOWERS)

    options = [
        "--study",
        "tiny.yaml",
        "--data-dir",
        "my #data",
        "--",
        "--until",
        "data",
        "read_table",
    ]
    output = calibrant("run", *options, cwd=tmp_path, status=1).stderr
    for name in (name for name, job in wiring.plan.jobs.items() if job.needs):
        do_job(wiring.plan, name)

    assert output.rstrip().endswith(f"Put it in {tmp_path / 'my #data'}.")
    scores, results = scores_in(tmp_path), tmp_path / "results/tiny"
    assert set(zip(scores["dataset"], scores["task"], scores["status"], strict=True)) == {
        ("flowers", "classification", "done"),
        ("year_subset", "regression", "failed"),
    }
    runs = scores.query("dataset == 'flowers' and metric == 'nll'")
    for run in runs.itertuples():
        stored = pd.read_parquet(results / "runs" / run.run_id / "svgp.parquet")
        probabilities = softmax(stored.filter(like="logit_"), axis=1)
        assert run.value == pytest.approx(log_loss(stored["label"], probabilities, labels=range(3)))
    cell = pd.read_csv(results / "tables/flowers.csv", index_col="cell").loc[
        "flowers/m4/svgp/tuned/nll"
    ]
    assert (cell["runs"], cell["value"]) == (2, pytest.approx(runs["value"].mean()))
    for name in ("report.html", "tables/year_subset.md", "tables/year_subset.tex"):
        assert "A substitute for the thesis's" in html.unescape((results / name).read_text())
    assert "&lt;b&gt;" in (results / "report.html").read_text()
    assert (results / "figures/flowers-reliability.png").exists()


def test_a_missing_data_set_is_tried_again_and_its_fits_are_never_lost(tmp_path, monkeypatch):
    def start():
        study = {"gps": {"datasets": "year_subset", "models": SVGP, "inducing": 4}}
        wiring = wiring_in(tmp_path, monkeypatch, study, "data_dir: .")
        stale = set(wiring.stale_jobs)
        for name in (name for name, job in wiring.plan.jobs.items() if job.runs):
            do_job(wiring.plan, name)
        return "data/year_subset-1" in stale, len(
            refusals(States(wiring.plan), wiring.plan.jobs.values())
        )

    assert start() == (True, 1)
    write_songs(tmp_path)
    assert [start(), start()] == [(True, 0), (False, 0)]
    (tmp_path / SONGS).write_text("<html>")
    with pytest.raises(Unavailable, match="is not the expected file"):
        start()
    assert len(list(tmp_path.glob("results/tiny/runs/*/svgp.parquet"))) == 1


def test_a_study_begun_with_one_cell_names_the_file_that_it_lacks(tmp_path):
    write_study(tmp_path, {"gps": {"datasets": "year_subset", "models": SVGP, "inducing": 4}})
    rerun = ["rerun", "year_subset/m4/svgp/tuned/nll", "--study", "tiny.yaml", "--data-dir", "."]
    assert SONGS in calibrant(*rerun, cwd=tmp_path, status=1).stderr.splitlines()[-1]
    write_songs(tmp_path)
    _, old, new = calibrant(*rerun, cwd=tmp_path).stdout.splitlines()[-3:]
    nll = scores_in(tmp_path).query("metric == 'nll'")["value"].item()
    assert old.split() == ["old", "none"]
    assert new.split()[:2] == ["new", f"{nll!r},"]


def test_a_test_file_gives_one_split(tmp_path):
    write_flowers(tmp_path / "a.csv")
    write_flowers(tmp_path / "b.csv", seed=1)
    file = {"file": str(tmp_path / "a.csv"), "test": str(tmp_path / "b.csv"), "target": "x"}
    plan = plan_of(tmp_path, {"tables": {"files": file, "models": SVGP, "inducing": 4}})
    plan.jobs = {name: job for name, job in plan.jobs.items() if job.runs}
    do_all_jobs(plan)
    (result,) = plan.results
    stored = pd.read_parquet(plan.layout.run(result.run.id) / result.file)
    np.testing.assert_allclose(stored["target"], pd.read_csv(tmp_path / "b.csv")["x"])
    assert len(json.loads(plan.layout.record(result.run.origin.id).read_text())["sources"]) == 2


@pytest.mark.parametrize(
    ("config", "models", "message"),
    [
        (FLOWERS, "vwgp", "tables: vwgp needs a numeric target, and flowers has classes"),
        (FLOWERS.replace("kind", "knid"), "svgp", "flowers.csv: it has no column 'knid'"),
        (FLOWERS.replace("}", ", test: no.csv}"), "svgp", "tables: there is no file no.csv"),
        (FLOWERS.replace("}", ", name: power}"), "svgp", "cannot be called 'power'"),
        ("tables: flowers.csv", "svgp", r"tables\[0\].target: this is required"),
        (FLOWERS + "\ndata_dir: absent", "svgp", "there is no data folder absent"),
    ],
)
def test_bad_input_is_refused_before_any_job(tmp_path, monkeypatch, config, models, message):
    write_flowers(tmp_path / "flowers.csv")

    def start():
        plan = wiring_in(tmp_path, monkeypatch, {"tables": {"models": models}}, config).plan
        check_inputs(plan, plan.jobs)

    with pytest.raises(InputError, match=message):
        start()


def test_a_fit_is_told_the_tables_groups_and_unscaled_columns():
    seen = {}

    class Spy(SVGPRegressor):
        def fit(self, X, y, groups=None):
            seen.update(X=X, groups=groups, unscaled=self.unscaled)
            return super().fit(X, y, groups)

    groups = np.arange(60) // 3
    table = Table(np.c_[groups, np.arange(60) % 2.0], groups / 9, groups=groups, unscaled=(1,))
    fit_gp(table, method=lambda: Spy(inducing=3, epochs=2), predictors={}, split=1)
    assert seen["unscaled"] == (1,)
    np.testing.assert_array_equal(seen["groups"], seen["X"][:, 0])


def test_a_class_that_only_the_test_rows_have_gets_a_column():
    def method():
        return SVGPRegressor(inducing=3, epochs=2)

    labels = np.r_[np.arange(29) % 2, 2]
    table = Table(np.arange(30.0)[:, None], labels, classes=("a", "b", "c"), is_test=labels == 2)
    files = fit_gp(table, method=method, predictors={"svgp": method}, split=1).files
    stored = files["svgp.parquet"]
    assert stored.of("test").logits.shape == (1, 3)
