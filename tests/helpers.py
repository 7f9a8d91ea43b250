import copy
import io
import os
import shutil
import subprocess
import sys
import warnings
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
import yaml

from calibrant import cli
from calibrant.config.project import Config
from calibrant.pipeline.execute import do_job
from calibrant.runtime.checkpointing import Checkpoints
from calibrant.runtime.progress import logger
from calibrant.studies.plan import Plan

CHECKOUT = Path(__file__).parents[1]

# Every stage and kind of method, for a few steps each.
TINY = {
    "description": "<script>alert(1)</script> & $5",
    "networks": [
        {
            "datasets": ["mnist5k"],
            "backbones": ["lenet5"],
            "losses": ["baseline", "mixup"],
            "training": {"epochs": 2, "batch_size": 64, "learning_rate": 0.05},
            "validation": 1000,
            "calibrators": ["ts", {"name": "mfvilr", "stages": [[5, 0.03]], "draws": 10}],
        }
    ],
    "gps": [
        {
            "datasets": ["boston"],
            "models": [{"name": name, "epochs": 10} for name in ("svgp", "tgp", "petgp", "batgp")],
            "inducing": [5],
            "splits": "1-2",
            "published": False,
        }
    ],
}


def overconfident(rows, seed=0, bias=0.0, classes=4):
    """Logits three times too large, for labels drawn from the true probabilities."""
    random = np.random.default_rng(seed)
    true = 2 * random.normal(size=(rows, classes))
    labels = (true + random.gumbel(size=true.shape)).argmax(1)
    return 3 * (true + bias * (np.arange(classes) == 0)), labels


@cache
def digit_logits(classes=10):
    """A small network's logits and labels, for 1 197 real digits that it was not trained on."""
    from sklearn.datasets import load_digits
    from sklearn.neural_network import MLPClassifier

    X, y = load_digits(return_X_y=True)
    X, y = X[:, 16:48] / 16, y % classes  # half of each image, so that it makes mistakes
    order = np.random.default_rng(0).permutation(len(y))
    own, others = order[:600], order[600:]
    network = MLPClassifier(32, solver="lbfgs", alpha=0.1, max_iter=60, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        network.fit(X[own], y[own])
    (W1, W2), (b1, b2) = network.coefs_, network.intercepts_
    z = np.maximum(X[others] @ W1 + b1, 0) @ W2 + b2
    return np.c_[np.zeros(len(z)), z] if classes == 2 else z, y[others]


class EveryStep(Checkpoints):
    """Checkpoints that are always due, and are kept in memory."""

    def __init__(self, start=None):
        self.start, self.states = start, []

    def load(self):
        return copy.deepcopy(self.start)

    def due(self):
        return True

    def save(self, state):
        self.states.append(copy.deepcopy(state))


def tiny(*blocks):
    """A copy of the tiny study to edit, or of some of its blocks."""
    return copy.deepcopy({key: TINY[key] for key in blocks or TINY})


def write_study(folder, study):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "tiny.yaml"
    path.write_text(yaml.safe_dump(study))
    return path


def plan_of(folder, study=None, plugins=(), **config):
    file = folder / "tiny.yaml" if study is None else write_study(folder, study)
    return Plan(file, Config(results=folder / "results", plugins=list(plugins), **config))


def do_all_jobs(plan, until="report"):
    """The runs, and then the scores, tables, figures and report, of which figures are slowest."""
    for name in plan.jobs:
        do_job(plan, name)
        if name == until:
            break


def execute(*command, status=0, cwd=None, env=None, seconds=900):
    process = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=seconds,
    )
    assert process.returncode == status, process.stdout + process.stderr
    return process


def calibrant(*arguments, **options):
    return execute(sys.executable, "-m", "calibrant", *arguments, **options)


def in_process(*arguments, status=0, cwd="."):
    """As `calibrant`, without the seconds of a new process. `run` and `rerun` need one."""
    out, err, argv = io.StringIO(), io.StringIO(), ["calibrant", *map(str, arguments)]
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
        patch.chdir(cwd)
        patch.setattr(sys, "argv", argv)
        patch.setattr(warnings, "formatwarning", warnings.formatwarning)  # to be put back
        patch.setattr(logger, "handlers", [])
        with pytest.raises(SystemExit) as ending:
            cli.main()
    assert ending.value.code == status, out.getvalue() + err.getvalue()
    return subprocess.CompletedProcess(argv, status, out.getvalue(), err.getvalue())


def snakemake(*arguments, **options):
    return execute(sys.executable, "-m", "snakemake", *arguments, **options)


def copy_checkout(folder):
    """The source and the workflow, with the environment that makes Python import that source."""
    for name in ("src", "workflow", "slurm", "envs"):
        shutil.copytree(CHECKOUT / name, folder / name)  # with what Python has compiled
    for name in ("Snakefile", "Makefile", "pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / name, folder)
    return {"PYTHONPATH": str(folder / "src")}


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def stamps(folder):
    """When each run's record was written."""
    records = (folder / "results/tiny/runs").glob("*/record.json")
    return {path.parent.name: path.stat().st_mtime_ns for path in records}


def computed_since(folder, before):
    """The readable names of the runs whose records are new."""
    new = [run_id for run_id, stamp in stamps(folder).items() if stamp != before.get(run_id)]
    return sorted(run_id.rpartition("-")[0] for run_id in new)


def scores_in(folder):
    return pd.read_parquet(folder / "results/tiny/scores.parquet")


@contextmanager
def browser_page(width=1280):
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    browser = next(filter(None, map(shutil.which, names)), None)
    if browser is None:
        pytest.skip("no Chromium or Chrome is on the PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=browser)
        yield launched.new_page(viewport={"width": width, "height": 720})


@contextmanager
def in_browser(report, width=1280):
    """The report's page in Chromium. It must raise no complaint, and load nothing else."""
    complaints, requests = [], []
    with browser_page(width) as page:
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(complaint))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        yield page
    assert complaints == []
    assert len([url for url in requests if not url.startswith("data:")]) == 1


def check_in_browser(report):
    """Require the report's images and links to work, and return its visible text."""
    with in_browser(report) as page:
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        links = page.evaluate("[...document.links].map(link => link.getAttribute('href'))")
        ids = page.evaluate("[...document.querySelectorAll('[id]')].map(element => element.id)")
        assert min(widths) > 0
        for link in links:
            assert link[1:] in ids if link[0] == "#" else (report.parent / unquote(link)).is_file()
        return page.inner_text("body")
