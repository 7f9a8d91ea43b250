"""The profile, on a real one-node SLURM cluster whose GPUs are fake."""

import json
import shlex
import shutil
import sys

import pandas as pd
import pytest

from tests.helpers import CHECKOUT, calibrant, copy_checkout, execute, scores_in, tiny, write_study
from tests.pipeline.cheap import fits_in, write_cheap_study

pytestmark = pytest.mark.slurm

FIELDS = ["State", "Account", "Partition", "ReqTRES", "TimelimitRaw", "QOS", "Constraints"]
ROWS = {"files": "rows.csv", "calibrators": "ts"}
FOR_GPUS = """
slurm_gpu_qos: long
slurm_gpu_constraint: new
slurm_gpu_type: fake-1
slurm_time_limit: 0:10:00
"""


def on_the_cluster(folder, study, config, status=0, meanwhile="true", then="true", options=""):
    """Run with `--profile slurm`, and return SLURM's account of the jobs.

    The study is both `tiny.yaml` and the profile's default, `thesis`.
    """
    copy_checkout(folder)
    shutil.copy(write_study(folder, study), folder / "workflow/studies/thesis.yaml")
    script = f"""
        export PYTHONPATH=$PWD/src
        python={shlex.quote(sys.executable)}
        await() {{ timeout 300 bash -c "until $1; do sleep 0.2; done" &> /dev/null; }}
        job_of() {{ squeue --noheader --format '%i %k' | grep "rule_$1" | cut -d ' ' -f 1; }}
        start() {{
            "$python" -m snakemake --profile slurm all {options} --config {config} \
                --slurm-init-seconds-before-status-checks 2 &
            snakemake=$!
        }}
        start
        {meanwhile}
        wait $snakemake
        status=$?
        {then}
        sleep 6  # accounting lags behind
        sacct --allocations --parsable2 --format {",".join(FIELDS)} > jobs.txt
        exit $status
    """
    cluster = [CHECKOUT / "tools/local-slurm", "run", "--cpus", "5", "--"]
    execute(*cluster, "bash", "-c", script, cwd=folder, status=status)
    return pd.read_csv(folder / "jobs.txt", sep="|")


def test_a_study_and_a_rerun_cell_give_the_same_scores_as_they_do_locally(tmp_path, tiny_run):
    folder = tmp_path / "my résults"
    rerun = """
        "$python" -m calibrant rerun mnist5k/lenet5/mixup/ts/tuned/ece --study tiny.yaml --slurm \
            -- --slurm-init-seconds-before-status-checks 2 > rerun.txt
    """
    jobs = on_the_cluster(folder, tiny(), "study=tiny.yaml", then=rerun)
    assert "change  +0" in (folder / "rerun.txt").read_text()
    pd.testing.assert_frame_equal(scores_in(folder), scores_in(tiny_run[0]), check_exact=True)
    assert list(jobs["State"]) == ["COMPLETED"] * (2 + 2 + 3 + 1 + 1)
    assert not jobs["ReqTRES"].str.contains("gpu").any()
    for path in (folder / "results/tiny/runs").glob("*/record.json"):
        record = json.loads(path.read_text())
        assert (record["environment"]["slurm_job_id"] is None) == (record["stage"] == "data")
        assert record["environment"]["threads"] == "1"


def test_a_cancelled_job_a_time_limit_and_a_failing_job_let_the_rest_finish(tmp_path):
    block = {"datasets": "mnist5k", "backbones": {"name": "convnet4", "dropout": 0.1}}
    block |= {"losses": "mixup", "training": {"epochs": 12, "augmentation": "crop"}, "plugins": []}
    study = tiny("gps") | {"networks": [block], "logits": ROWS}
    del study["gps"][0]["models"][2:]
    study["resources"] = {
        "train": {"checkpoint_minutes": 0.02},
        "calibrate": {"checkpoint_minutes": 60},
        "tgp": {"device": "cuda", "memory_mb": 1000, "minutes": 2},
    }
    write_cheap_study(tmp_path)
    (tmp_path / "config.yaml").write_text("plugins: patient.py\nslurm_account: local" + FOR_GPUS)
    (tmp_path / "hold").touch()
    # The limit is lowered once the fit is under way, so that the warning cannot come before it.
    meddle = """
        (
            await 'test -s fits'
            job=$(job_of calibrate_wildcards_rows)
            scontrol update "jobid=$job" timelimit=2
            await 'grep -h SIGURG results/thesis/logs/calibrate/rows-1.log > warned.txt'
            scontrol update "jobid=$job" timelimit=1
            await "! squeue --noheader --jobs $job --states running,completing | grep -q ."
            rm hold
        ) &
        await 'ls results/thesis/runs/mnist5k-*/checkpoint.*'
        scancel "$(job_of train)"
        "$python" -m calibrant doctor --slurm --study local/tiny.yaml > doctor.txt
    """
    local = tmp_path / "local"
    write_study(local, {"networks": [block]})
    config = "slurm_partition=cpu slurm_gpu_partition=gpu"
    jobs = on_the_cluster(tmp_path, study, config, status=1, meanwhile=meddle)
    results = tmp_path / "results/thesis"

    failed, others = (jobs[jobs["Partition"] == partition] for partition in ("gpu", "cpu"))
    states = others["State"].str.split().str[0]
    assert sorted(states[states != "COMPLETED"]) == ["CANCELLED", "TIMEOUT"]
    assert not others["ReqTRES"].str.contains("gpu").any()
    assert set(jobs["Account"]) == {"local"}
    assert "ok      cluster: on a compute node" in (tmp_path / "doctor.txt").read_text()
    scores = pd.read_parquet(results / "scores.parquet")
    assert set(scores.query("status != 'done'")["method"]) == {"tgp"}

    # The GPUs are fake, so that job must fail, and not fall back to the CPU.
    assert "finds no GPU here" in (results / "logs/gp/boston-tgp-m5-1.log").read_text()
    assert list(failed["State"]) == ["FAILED"] * 3
    for log in tmp_path.glob(".snakemake/log/*"):
        assert "Provided resources: gpu" not in log.read_text()  # or GPU jobs would go one by one
    assert failed["ReqTRES"].str.contains("gres/gpu=1,").all()
    assert list(failed["ReqTRES"].str.extract(r"mem=(\d+)M")[0]) == ["1000", "1500", "2250"]
    assert list(failed["TimelimitRaw"]) == [4, 8, 10]
    assert {*failed["QOS"], *failed["Constraints"]} == {"long", "new"}

    assert "saved a checkpoint on SIGURG" in (tmp_path / "warned.txt").read_text()
    assert [steps for _, steps in fits_in(tmp_path)] == [0, 2]
    assert "rows-ts, is up to date" in (results / "logs/calibrate/rows-1.log").read_text()

    (log,) = results.glob("logs/train/*.log")
    assert "resuming in epoch" in log.read_text()
    calibrant("run", "--study", "tiny.yaml", "--", "--until", "train", cwd=local)
    network = "results/*/runs/mnist5k-*-seed1-??????????/logits.parquet"
    (resumed,), (unbroken,) = (folder.glob(network) for folder in (tmp_path, local))
    assert resumed.read_bytes() == unbroken.read_bytes()


def test_a_fit_outlasts_a_preemption_and_a_short_partition_with_no_retry_to_spend(tmp_path):
    write_cheap_study(tmp_path)
    (tmp_path / "hold").touch()
    study = {"logits": ROWS | {"calibrators": "patient"}}
    study["resources"] = {"calibrate": {"minutes": 1200}}
    meddle = """
        await 'test -s fits'
        srun --partition urgent --exclusive true
        await 'test $(wc -l < fits) = 3'
        rm hold
    """
    config = "slurm_partition=short"
    jobs = on_the_cluster(tmp_path, study, config, meanwhile=meddle, options="--retries 0")
    ours = jobs[jobs["Partition"] == "short"]
    assert list(ours["State"]) == ["PREEMPTED", "TIMEOUT", "COMPLETED", "COMPLETED"]
    assert set(ours["TimelimitRaw"].astype(int)) == {1}  # the intruder's limit is a word
    assert [steps for _, steps in fits_in(tmp_path)] == [0, 2, 2]


def test_a_killed_snakemake_resumes_and_a_missing_data_set_queues_no_job(tmp_path):
    write_cheap_study(tmp_path)
    (tmp_path / "hold").touch()
    (tmp_path / "london_marylebone_hourly.csv.gz").write_text("<html>")
    study = {"logits": ROWS, "gps": {"datasets": "marylebone", "models": "svgp", "inducing": 4}}
    restart = """
        await 'test -s fits'
        kill -KILL $snakemake
        wait $snakemake
        start
        await 'grep "waiting for another process" results/tiny/logs/calibrate/rows-1.log'
        rm hold
    """
    jobs = on_the_cluster(tmp_path, study, "data_dir=.", status=1, meanwhile=restart)
    assert list(jobs["State"]) == ["COMPLETED"] * 2  # the job that lived on, and its double
    assert len(fits_in(tmp_path)) == 1
    statuses = scores_in(tmp_path).groupby("dataset")["status"].agg(set)
    assert statuses.to_dict() == {"rows": {"done"}, "marylebone": {"failed"}}
    assert "is not the expected file" in (tmp_path / "results/tiny/report.html").read_text()
