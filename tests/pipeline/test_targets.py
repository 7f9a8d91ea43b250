"""One table of the thesis: its plan, its files, and a data set that it lacks."""

import pandas as pd

from tests.helpers import calibrant, in_process, tiny, write_study


def test_a_table_is_planned_fetched_and_built_without_its_missing_data_set(tmp_path):
    block = {"part": "chapter3", "datasets": ["mnist5k", "cars"], "backbones": "lenet5"}
    study = tiny("gps") | {"exhibits": True, "networks": block | {"training": {"epochs": 1}}}
    options = "--study", write_study(tmp_path, study), "--dir", tmp_path

    planned = in_process("plan", "table_3_1", *options).stdout
    assert "in 4 jobs" in planned
    assert "gp:" not in planned
    fetched = in_process("fetch", "table_3_1", *options, status=1).stdout.splitlines()
    assert [line.split()[:2] for line in fetched] == [["ok", "mnist5k"], ["missing", "cars:"]]
    assert not (tmp_path / "results").exists()

    said = calibrant("run", *options, "--", "table_3_1", status=1).stderr
    assert "cars_train.tgz" in said
    tables = tmp_path / "results/tiny/tables"
    values = pd.read_csv(tables / "table-3.1.csv", index_col="cell")["value"]
    assert values["table-3.1/mnist5k/baseline/accuracy"] > 0.1
    assert values.filter(like="/cars/").isna().all()
    assert "Made without cars, " in (tables / "table-3.1.md").read_text()


def test_without_slurm_the_jobs_take_the_gpu_in_turn(tmp_path):
    study = write_study(tmp_path, tiny("gps") | {"resources": {"gp": {"device": "cuda"}}})
    arguments = "run", "--study", study, "--dir", tmp_path, "--", "--touch", "--quiet", "host"
    done = calibrant(*arguments)
    assert "Provided resources: gpu=" in done.stdout + done.stderr
