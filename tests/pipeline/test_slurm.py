"""The profile, on a real one-node SLURM cluster whose GPUs are fake."""

import json
import shlex
import shutil
import sys

import pandas as pd
import pytest

from tests.helpers import CHECKOUT, calibrant, copy_checkout, execute, scores_in, tiny, write_study

pytestmark = pytest.mark.slurm

FIELDS = ["State", "Account", "Partition", "ReqTRES", "TimelimitRaw"]


def on_the_cluster(folder, study, config, status=0, meanwhile="true", then="true"):
    """Run with `--profile slurm`, and return SLURM's account of the jobs.

    The study is both `tiny.yaml` and the profile's default, `thesis`.
    """
    copy_checkout(folder)
    shutil.copy(write_study(folder, study), folder / "workflow/studies/thesis.yaml")
    script = f"""
        export PYTHONPATH=$PWD/src
        python={shlex.quote(sys.executable)}
        "$python" -m snakemake --profile slurm all --config {config} \
            --slurm-init-seconds-before-status-checks 2 &
        {meanwhile}
        wait $!
        status=$?
        {then}
        sleep 6  # accounting lags behind
        sacct --allocations --parsable2 --format {",".join(FIELDS)} > jobs.txt
        exit $status
    """
    cluster = [CHECKOUT / "tools/local-slurm", "run", "--cpus", "2", "--"]
    execute(*cluster, "bash", "-c", script, cwd=folder, status=status)
    return pd.read_csv(folder / "jobs.txt", sep="|")


def test_a_study_and_a_rerun_cell_give_the_same_scores_as_they_do_locally(tmp_path, tiny_run):
    rerun = """
        "$python" -m calibrant rerun mnist5k/lenet5/mixup/ts/tuned/ece --study tiny.yaml --slurm \
            -- --slurm-init-seconds-before-status-checks 2 > rerun.txt
    """
    jobs = on_the_cluster(tmp_path, tiny(), "study=tiny.yaml", then=rerun)
    assert "change  +0" in (tmp_path / "rerun.txt").read_text()
    pd.testing.assert_frame_equal(scores_in(tmp_path), scores_in(tiny_run[0]), check_exact=True)
    assert list(jobs["State"]) == ["COMPLETED"] * (2 + 2 + 3 + 1 + 1)
    assert not jobs["ReqTRES"].str.contains("gpu").any()
    for path in (tmp_path / "results/tiny/runs").glob("*/record.json"):
        record = json.loads(path.read_text())
        assert (record["environment"]["slurm_job_id"] is None) == (record["stage"] == "data")


def test_a_gpu_job_asks_for_one_and_retries_with_more_while_the_rest_finish(tmp_path):
    study = tiny("gps") | {
        "resources": {"tgp": {"device": "cuda", "memory_mb": 1000, "minutes": 2}}
    }
    del study["gps"][0]["models"][2:]
    config = "slurm_account=local slurm_partition=cpu slurm_gpu_partition=gpu"
    jobs = on_the_cluster(tmp_path, study, config, status=1)

    # The GPUs are fake, so the job must fail, and not fall back to the CPU.
    assert (
        "finds none here" in (tmp_path / "results/thesis/logs/gp/boston-tgp-m5-1.log").read_text()
    )
    failed, finished = (jobs[jobs["Partition"] == partition] for partition in ("gpu", "cpu"))
    assert list(failed["State"]) == ["FAILED"] * 3
    assert failed["ReqTRES"].str.contains("gres/gpu=1,").all()
    assert list(failed["ReqTRES"].str.extract(r"mem=(\d+)M")[0]) == ["1000", "1500", "2250"]
    assert list(failed["TimelimitRaw"]) == [4, 8, 16]
    assert list(finished["State"]) == ["COMPLETED"]
    assert not finished["ReqTRES"].str.contains("gpu").any()
    assert set(jobs["Account"]) == {"local"}


def test_a_cancelled_training_resumes_and_gives_the_logits_of_an_unbroken_run(tmp_path):
    block = {"datasets": "mnist5k", "backbones": {"name": "convnet4", "dropout": 0.1}}
    block |= {"losses": "mixup", "training": {"epochs": 12, "augmentation": "crop"}}
    study = {"networks": [block], "resources": {"train": {"checkpoint_minutes": 0.02}}}
    cancel = """
        timeout 300 bash -c 'until ls results/tiny/runs/*/checkpoint.*; do sleep 0.1; done' 2>&-
        job=$(squeue --noheader --format %i)
        sacct --jobs "$job" --allocations --parsable2 --format SubmitLine > submitted.txt
        scancel "$job"
        "$python" -m calibrant doctor --slurm --study tiny.yaml > doctor.txt
    """
    jobs = on_the_cluster(tmp_path, study, "study=tiny.yaml", meanwhile=cancel)
    assert jobs["State"][0].startswith("CANCELLED")
    assert set(jobs["State"][1:]) == {"COMPLETED"}
    assert "--signal=URG@120" in (tmp_path / "submitted.txt").read_text()
    assert "ok      cluster: on a compute node" in (tmp_path / "doctor.txt").read_text()
    (log,) = tmp_path.glob("results/tiny/logs/train/*.log")
    assert "resuming in epoch" in log.read_text()

    local = tmp_path / "local"
    calibrant("run", "--study", write_study(local, study), "--dir", local)
    (resumed,), (unbroken,) = (f.glob("results/*/runs/*/logits.parquet") for f in (tmp_path, local))
    assert resumed.read_bytes() == unbroken.read_bytes()
