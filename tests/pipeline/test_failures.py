"""Kills, full disks, damaged files and second runs: nothing is lost, and nothing is misread."""

import errno
import json
import os
import platform
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

from calibrant.audit.verify import Verification
from calibrant.errors import InputError
from calibrant.pipeline import execute as jobs
from calibrant.pipeline.locking import job_lock, study_lock
from calibrant.pipeline.wiring import Wiring
from calibrant.store.files import explaining_storage_faults
from tests.files import run_here
from tests.helpers import CHECKOUT, computed_since, execute, plan_of, scores_in, stamps, tiny
from tests.pipeline.cheap import fits_in, start_here, wait_until, write_cheap_study

CALIBRANT = [sys.executable, "-m", "calibrant"]
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--snakefile", CHECKOUT / "Snakefile"]
CELL = "rows/uncalibrated/tuned/nll"


class Killed(BaseException):
    pass


def files_in(folder):
    return {path.relative_to(folder) for path in (folder / "results").rglob("*") if path.is_file()}


def assert_same_scores(folder, other):
    pd.testing.assert_frame_equal(scores_in(folder), scores_in(other), check_exact=True)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """A folder with the cheap study's scores, and its wiring, whose paths are all relative."""
    every_step = {"default": {"checkpoint_minutes": 1e-9}}
    with chdir(write_cheap_study(tmp_path_factory.mktemp("unbroken"), resources=every_step)):
        start_here(wiring := Wiring({}, under_slurm_profile=False))
        yield Path.cwd(), wiring


@pytest.fixture
def wiring(unbroken, tmp_path, monkeypatch):
    """In a copy of that folder, which is `tmp_path`."""
    monkeypatch.chdir(shutil.copytree(unbroken[0], tmp_path, dirs_exist_ok=True))
    return unbroken[1]


@contextmanager
def failing_from(write, fault):
    """That write stops half way, and so do all after it. A killed process tidies nothing."""
    writes = count()

    def fsync(descriptor):
        if next(writes) >= write:
            os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
            if fault is Killed:
                patch.setattr(Path, "unlink", lambda *_, **__: None)
                raise Killed
            raise OSError(fault, os.strerror(fault))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        yield


@pytest.mark.parametrize("fault", [Killed, errno.ENOSPC])
def test_a_study_that_is_stopped_at_any_write_ends_as_an_unbroken_one(
    unbroken, wiring, tmp_path, fault
):
    for write in count():
        shutil.rmtree("results")
        try:
            with failing_from(write, fault), explaining_storage_faults():
                start_here(wiring)
            break
        except Killed:
            assert any(tmp_path.rglob("*.partial"))
        except InputError as error:
            message = str(error)
            assert message.startswith("results/tiny/")
            assert "No space left on device. Free some space" in message
            assert ".partial" not in message + str(files_in(tmp_path))
        finished = stamps(tmp_path)
        start_here(wiring)
        assert finished.items() <= stamps(tmp_path).items()
        assert_same_scores(tmp_path, unbroken[0])
        assert files_in(tmp_path) == files_in(unbroken[0])
    assert write >= len([path for path in files_in(tmp_path) if ".locks" not in path.parts])
    assert {steps for _, steps in fits_in(tmp_path)} == {0, 1, 2}


def test_a_refit_on_a_full_disk_keeps_the_old_result(wiring, tmp_path, monkeypatch):
    plan, before = wiring.plan, stamps(tmp_path)
    monkeypatch.setitem(vars(plan), "redo", before)
    for name in plan.batches:
        with failing_from(0, errno.ENOSPC), pytest.raises(OSError, match="No space"):
            jobs.do_job(plan, name)
    assert stamps(tmp_path) == before
    assert [fault for fault in Verification(plan).faults() if "tables/" not in fault.subject] == []


DAMAGES = {
    "emptied": lambda content: b"",
    "zeroed": lambda content: bytes(len(content)),
    "reshaped": lambda content: json.dumps(json.loads(content) | WRONG_TYPES).encode(),
}
WRONG_TYPES = {"files": [], "outputs": None}


@pytest.mark.parametrize("damage", DAMAGES)
def test_any_damaged_file_is_repaired_and_no_other_run_is_redone(
    unbroken, wiring, tmp_path, damage
):
    pattern = "*.json" if damage == "reshaped" else "*.*"
    paths = sorted(path for path in files_in(tmp_path) if path.match(pattern))
    assert len(paths) >= 6
    for path in paths:
        before = stamps(tmp_path)
        path.write_bytes(DAMAGES[damage](path.read_bytes()))
        later = max(file.stat().st_mtime_ns for file in paths) + 1  # than a coarse clock may say
        os.utime(path, ns=(later, later))
        if path.name == "memo.safetensors":
            wiring.plan.layout.scores.unlink()  # or nothing would read it
        start_here(wiring)
        is_of_a_run = path.parts[2] == "runs" and path.name != "memo.safetensors"
        own = [path.parent.name.rpartition("-")[0]] * is_of_a_run
        assert computed_since(tmp_path, before) == own, path
        assert_same_scores(tmp_path, unbroken[0])


def test_a_read_only_folder_gets_one_line_and_can_still_be_looked_into(wiring, tmp_path):
    bound_by_permissions = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)

    def last_line(*command, status):
        process = execute(*bound_by_permissions, *command, status=status)
        assert "Traceback" not in process.stdout + process.stderr
        return (process.stderr if status else process.stdout).splitlines()[-1]

    try:
        execute("chmod", "-R", "a-w", "results")
        for command in ([*SNAKEMAKE, "--cores", "1"], [*CALIBRANT, "report"]):
            assert "Permission denied. Change its permissions" in last_line(*command, status=2)
        assert last_line(*CALIBRANT, "status", status=0).split() == ["all", "3", "0", "0", "0"]
        tmp_path.chmod(0o555)
        assert "is read-only. Give another --dir" in last_line(*CALIBRANT, "run", status=2)
    finally:
        execute("chmod", "-R", "u+w", tmp_path)


@pytest.mark.parametrize("command", [["rerun", CELL], ["keep"]])
def test_a_running_study_is_not_amended(wiring, monkeypatch, capsys, command):
    with study_lock(wiring.plan.layout):
        assert "another run is using it" in run_here(command, 2, monkeypatch, capsys).err


def test_a_report_beside_a_running_study_waits_for_its_scores(wiring, monkeypatch, caplog):
    made = []
    monkeypatch.setattr(jobs, "_summary", lambda plan, name: made.append(name) or [])
    layout = wiring.plan.layout
    with caplog.at_level("INFO", "calibrant"), study_lock(layout), ThreadPoolExecutor() as pool:
        with job_lock(layout, "score"):
            pool.submit(jobs.summarise, wiring.plan)
            wait_until(lambda: "waiting for another process" in caplog.text)
            assert not made
        wait_until(lambda: made)


@pytest.mark.parametrize("holder", ["has let go", "has ended", "lives", "is elsewhere"])
def test_only_a_lock_that_is_surely_stale_is_removed(wiring, monkeypatch, holder):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    if holder != "has let go":
        monkeypatch.setattr("fcntl.flock", unsupported)
    with subprocess.Popen(["true"]) as ended:
        process = ended.pid if holder in ("has ended", "is elsewhere") else os.getpid()
    host = "another" if holder == "is elsewhere" else platform.node()
    (wiring.plan.layout.locks / "study").write_text(f"{process} {host}")
    (folder := Path(".snakemake/locks")).mkdir(parents=True)
    (ours := folder / "0.output.lock").write_text("results/tiny/scores.parquet\n")
    (theirs := folder / "1.output.lock").write_text("results/tiny2/a\nold/results/tiny/a\n")
    may_live = holder in ("lives", "is elsewhere")
    if may_live:
        with pytest.raises(InputError, match=f"process {process} on {host} is using it"):
            start_here(wiring)
    else:
        start_here(wiring)
        start_here(wiring)  # as the first has taken its note away
    assert (ours.exists(), theirs.exists()) == (may_live, True)


def test_snakemake_and_then_its_job_are_killed_and_the_same_command_finishes(unbroken, tmp_path):
    folder = write_cheap_study(tmp_path / "a folder's name")
    command = [*SNAKEMAKE, "results/tiny/scores.parquet", "--cores", "2", "--rerun-incomplete"]
    log, started = tmp_path / "log", []

    def start():
        env = os.environ | dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "2")
        with log.open("w") as file:
            options = {"stdout": file, "stderr": file, "start_new_session": True}
            started.append(subprocess.Popen(command, cwd=folder, env=env, **options))
        return started[-1]

    (folder / "hold").touch()
    try:
        first = start()
        wait_until(lambda: fits_in(folder) or first.poll() is not None)
        finished = stamps(folder)
        assert len(finished) == 2, log.read_text()
        second = execute(*CALIBRANT, "run", cwd=folder, status=2)
        assert "another run is using it" in second.stderr

        first.kill()
        first.wait()
        again = start()
        wait_until(lambda: "waiting for another" in log.read_text() or again.poll() is not None)
        assert "Its stale lock is removed" in log.read_text()
        ((orphan, _),) = fits_in(folder)
        os.kill(orphan, signal.SIGKILL)
        (folder / "hold").unlink()
        assert again.wait(300) == 0, log.read_text()
    finally:
        for process in started:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert computed_since(folder, finished) == ["rows-patient"]
    assert_same_scores(folder, unbroken[0])
    (record,) = folder.glob("results/tiny/runs/rows-patient-*/record.json")
    assert json.loads(record.read_text())["fitted"]["threads"] == 1


def test_the_order_of_jobs_and_of_their_runs_changes_no_score(tmp_path):
    study = tiny("gps") | {"logits": {"calibrators": tiny()["networks"][0]["calibrators"]}}
    study["gps"][0]["models"] = [{"name": name, "epochs": 3} for name in ("svgp", "batgp")]
    study["logits"]["files"] = str(write_cheap_study(tmp_path) / "rows.csv")
    for folder, step in (("forwards", 1), ("backwards", -1)):
        plan = plan_of(tmp_path / folder, study)
        for job in sorted([*plan.batches.values()][::step], key=lambda job: bool(job.needs)):
            plan.jobs[job.name] = replace(job, runs=job.runs[::step])
            jobs.do_job(plan, job.name)
        jobs.do_job(plan, "score")
    assert set(scores_in(tmp_path / "forwards")["status"]) == {"done"}
    assert_same_scores(tmp_path / "forwards", tmp_path / "backwards")
