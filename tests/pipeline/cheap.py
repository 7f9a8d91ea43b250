"""A study that needs no torch, with a calibrator that can be held up in the middle of its fit."""

import time

import pandas as pd

from calibrant.pipeline.execute import do_job
from tests.helpers import overconfident, write_study

PATIENT = '''
import os
import time
from pathlib import Path

from threadpoolctl import threadpool_info

from calibrant import register
from calibrant.calibrators import Calibrator
from calibrant.runtime.checkpointing import current_checkpoints


@register("calibrator", "patient")
class Patient(Calibrator):
    """It notes each start in `fits`, and waits at its last step while there is a file `hold`."""

    def learn(self, held_out, train):
        checkpoints, _ = current_checkpoints()
        state = checkpoints.load() or {"steps": 0, "scale": 1.0}
        with checkpoints:
            with open("fits", "a") as fits:
                print(os.getpid(), state["steps"], file=fits)
            while state["steps"] < 2 or Path("hold").exists():
                if state["steps"] < 2:
                    state = {"steps": state["steps"] + 1, "scale": state["scale"] * 0.6}
                else:
                    time.sleep(0.1)
                if checkpoints.due():
                    checkpoints.save(state)
        self.scale_ = state["scale"]
        self.threads_ = max(pool["num_threads"] for pool in threadpool_info())

    def recalibrate(self, logits):
        return self.scale_ * logits
'''


def write_cheap_study(folder, **more):
    """As the choice of the folder's config.yaml."""
    write_study(folder, {"logits": {"files": "rows.csv", "calibrators": "ts"}} | more)
    logits, labels = overconfident(200, classes=3)
    rows = pd.DataFrame(logits).add_prefix("logit_").assign(label=labels)
    rows.assign(split=["val", "test"] * 100).to_csv(folder / "rows.csv", index=False)
    (folder / "patient.py").write_text(PATIENT)
    (folder / "config.yaml").write_text("study: tiny.yaml\nplugins: patient.py")
    return folder


def start_here(wiring):
    """What Snakemake would do up to the scores, in this process."""
    vars(wiring).pop("stale_jobs", None)
    plan, done = wiring.plan, set()
    with wiring._held:
        wiring.prepare_folder()
        for job in [*plan.batches.values(), plan.jobs["score"]]:
            if not plan.layout.manifest(job.name).exists() or done.intersection(job.needs):
                do_job(plan, job.name)
                done.add(job.name)


def fits_in(folder):
    """For each start of the patient calibrator, its process and the steps that it resumed after."""
    lines = (folder / "fits").read_text().splitlines() if (folder / "fits").exists() else []
    return [tuple(map(int, line.split())) for line in lines]


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
