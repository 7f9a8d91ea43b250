"""The profile, on a real two-node SLURM cluster whose GPUs are fake."""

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


def on_the_cluster(
    folder, study, config, status=0, meanwhile="true", then="true", options="", cpus=5
):
    """Run with `--profile slurm`, and return SLURM's account of the jobs. `said.txt` has the log.

    A study that is given is both `tiny.yaml` and the profile's default, `thesis`.
    """
    copy_checkout(folder)
    if study:
        shutil.copy(write_study(folder, study), folder / "workflow/studies/thesis.yaml")
    # Root sees into hidden partitions, so squeue runs as someone else.
    (squeue := folder / "bin/squeue").parent.mkdir()
    squeue.write_text(f'#!/bin/sh\nexec setpriv --reuid nobody {shutil.which("squeue")} "$@"')
    squeue.chmod(0o755)
    script = f"""
        export PYTHONPATH=$PWD/src PATH=$PWD/bin:{shlex.quote(str(CHECKOUT / "tools"))}:$PATH
        python={shlex.quote(sys.executable)}
        await() {{
            timeout 400 bash -c "until $1; do sleep 0.5; done" &> /dev/null && return
            echo "gave up on: $1"; kill -KILL $snakemake; exit 99
        }}
        hear() {{ await "grep -q '$1' said.txt"; }}
        job_of() {{ squeue --noheader --format '%i %k' | grep " $1" | cut -d ' ' -f 1; }}
        start() {{
            env --default-signal=INT SQUEUE_PARTITION=urgent \
                "$python" -m snakemake --profile slurm all {options} --config {config} \
                --slurm-init-seconds-before-status-checks 2 &>> said.txt &
            snakemake=$!
        }}
        kill_snakemake() {{ kill -KILL $snakemake; wait $snakemake; }}
        trap 'tail -n 60 said.txt' EXIT
        start
        {meanwhile}
        wait $snakemake
        status=$?
        {then}
        await '! squeue --all --noheader --states completing | grep -q .'
        squeue --all --noheader > left.txt
        sleep 6  # accounting lags behind
        # By default it would list only the jobs since midnight.
        sacct --starttime now-2hours --allocations --parsable2 \
            --format {",".join(FIELDS)} > jobs.txt
        exit $status
    """
    cluster = [CHECKOUT / "tools/local-slurm", "run", "--cpus", cpus, "--"]
    execute(*cluster, "bash", "-c", script, cwd=folder, status=status, seconds=2400)
    assert (folder / "left.txt").read_text() == ""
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
    first, *_, rerun = jobs["ReqTRES"].str.extract(r"mem=(\d+)M")[0].astype(int)
    assert 1000 < rerun < first == 4000  # which asks by what its kind has used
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
            job=$(job_of calibrate/rows)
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
        srun --partition urgent --nodes 2 --exclusive true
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
    # The job ends, and SLURM forgets it, while the second Snakemake is not looking.
    restart = """
        await 'test -s fits'
        kill_snakemake
        "$python" -m calibrant status > status.txt
        start
        hear 'calibrate/rows-1 goes on as'
        kill -STOP $snakemake
        echo MinJobAge=2 >> $SLURM_CONF
        scontrol reconfigure
        rm hold
        await '! squeue --noheader --states all | grep -q .'
        kill -CONT $snakemake
    """
    jobs = on_the_cluster(tmp_path, study, "data_dir=.", status=1, meanwhile=restart)
    assert list(jobs["State"]) == ["COMPLETED"]
    assert len(fits_in(tmp_path)) == 1
    status = (tmp_path / "status.txt").read_text()
    assert "Running:\n  calibrate/rows-1: SLURM's job 1\n" in status
    assert "No Snakemake is watching" in status
    statuses = scores_in(tmp_path).groupby("dataset")["status"].agg(set)
    assert statuses.to_dict() == {"rows": {"done"}, "marylebone": {"failed"}}
    assert "is not the expected file" in (tmp_path / "results/tiny/report.html").read_text()


def test_a_job_that_can_never_start_is_named_and_none_is_left_behind(tmp_path):
    write_cheap_study(tmp_path)
    (tmp_path / "config.yaml").write_text("study: tiny.yaml\nslurm_qos: brief")
    meddle = """
        doctor() { "$python" -m calibrant doctor --slurm | tail -n 1 >> doctor.txt; }
        hear 'job 1 waits because of QOSMaxWall.* never start'
        "$python" -m calibrant status > status.txt
        doctor
        kill_snakemake
        sed -i 's/calibrators: ts/calibrators: vs/' tiny.yaml
        start
        hear 'job 3 waits'
        for limit in MaxSubmitJobsPerUser=1 "MaxSubmitJobsPerUser=-1 Flags=DenyOnLimit"; do
            sacctmgr -i modify qos brief set $limit
            sleep 2
            doctor
        done
        local-slurm stop-controller
        hear 'SLURM does not answer'
        local-slurm start-controller
        kill -INT $snakemake
    """
    jobs = on_the_cluster(tmp_path, {"logits": ROWS}, "zoo=False", status=1, meanwhile=meddle)
    assert list(jobs["State"].str.split().str[0][:3]) == ["CANCELLED"] * 3
    status = (tmp_path / "status.txt").read_text()
    assert "Queued:\n  calibrate/rows-1: SLURM's job 1, because of QOSMaxWall" in status
    waiting, full, denied = (tmp_path / "doctor.txt").read_text().splitlines()
    assert waiting.startswith("problem cluster: a test job could never start (QOSMaxWall")
    assert full.startswith("note    cluster: your share of the queue is full")
    assert denied.startswith("problem cluster: a test job failed: srun: error: QOSMaxWall")


@pytest.mark.faults
def test_the_rehearsal_meets_every_fault_and_spends_no_retry(tmp_path):
    faults = """
        note_runs() { stat --format '%n %y' results/*/runs/*/record.json >> "$1"; }
        hear 'The queue is full'
        await 'grep -q took results/*/logs/[tg]*/*.log && squeue -aht running -w n1 | grep -q .'
        note_runs earlier.txt
        local-slurm kill-node n1
        hear 'ended as NODE_FAIL'

        local-slurm stop-controller
        hear 'SLURM does not answer'
        sleep 25  # for further polls to fail
        local-slurm start-controller
        hear 'SLURM answers again'

        scontrol update partition=hidden state=down  # so that some job outlives Snakemake
        hear 'waits because of PartitionDown'
        note_runs earlier.txt
        kill_snakemake
        cp said.txt first.txt
        start
        hear 'goes on as SLURM'
        scontrol update partition=hidden state=up
    """
    config = "study=rehearsal slurm_partition=hidden slurm_qos=few"
    jobs = on_the_cluster(
        tmp_path, None, config, 0, faults, "note_runs last.txt", "--retries 0", cpus=2
    )
    assert "NODE_FAIL" in set(jobs["State"])
    first = (tmp_path / "first.txt").read_text()
    assert [first.count(text) for text in ("queue is full", "SLURM does not answer")] == [1, 1]
    earlier, last = ((tmp_path / f"{n}.txt").read_text().splitlines() for n in ("earlier", "last"))
    assert set() < set(earlier) < set(last)
    assert (tmp_path / "results/rehearsal/report.html").exists()
    scores = [pd.read_parquet(f / "results/rehearsal/scores.parquet") for f in (tmp_path, CHECKOUT)]
    pd.testing.assert_frame_equal(*scores, check_exact=True)
