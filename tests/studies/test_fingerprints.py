"""Which runs an edit to the study or to the source makes stale."""

import json
import re
import sys

import pytest

from tests.helpers import copy_checkout, edit, execute, plan_of, tiny, write_study

FINGERPRINTS = """
import json, pathlib
from calibrant.config.project import Config
from calibrant.studies.plan import Plan
from calibrant.studies.summaries import SUMMARIES
plan = Plan(pathlib.Path("tiny.yaml"), Config())
runs = {run.label: plan.fingerprint(run) for run in plan.runs.values()}
print(json.dumps(runs | {name: plan.jobs[name].fingerprint for name in SUMMARIES}))
"""
SCORES = "score|tables|figures|report"
NOTHING = "$^"


def fingerprints_in(folder, env):
    return json.loads(execute(sys.executable, "-c", FINGERPRINTS, cwd=folder, env=env).stdout)


@pytest.fixture(scope="module")
def unedited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unedited")
    write_study(folder, tiny())
    return fingerprints_in(folder, {})


@pytest.mark.parametrize(
    ("file", "old", "new", "stale"),
    [
        (
            "training/loop.py",
            "    curves: Curves = []",
            "    # A comment.\n\n    curves: Curves = []",
            NOTHING,
        ),
        ("training/loop.py", "in evaluation mode", "when evaluating", NOTHING),
        ("training/loop.py", "import torch\n", "import os\nimport torch\n", NOTHING),
        ("training/losses.py", 'family="mixup"', 'family="vicinal"', NOTHING),
        ("backbones/small.py", "kernel_size=3", "kernel_size=5", NOTHING),
        ("gp/steps.py", "torch.tanh", "torch.sin", NOTHING),
        ("calibrators/base.py", "Call fit first.", "Fit it first.", NOTHING),
        ("store/datasets.py", 'labels.astype("<i8")', 'labels[::-1].astype("<i8")', ".*"),
        ("store/datasets.py", 'get("folds", 0)', 'get("folds", 2)', f"boston-.*|{SCORES}"),
        (
            "store/predictions.py",
            "range(classes)",
            "range(classes)[::-1]",
            f".*-(ts|mfvilr)|{SCORES}",
        ),
        ("store/files.py", "token_hex(4)", "token_hex(5)", NOTHING),
        ("report/templates/study.html.jinja", "<h2>Runs", "<h2>All runs", "report"),
        ("report/style.py", "#0072b2", "#0072b3", "figures|report"),
        ("metrics/scores.py", "(labels)) ** 2", "(labels)) ** 2.0", SCORES),
        ("data/predictions.py", "of(split)", 'of("val")', SCORES),
        ("store/formats.py", '"scores": 1', '"scores": 2', SCORES),
        ("metrics/distributions.py", "4e-3", "5e-3", f".*-(ts|mfvilr)|boston-.*|{SCORES}"),
        ("backbones/small.py", "84", "80", f"mnist5k-.*|{SCORES}"),
        ("training/schedule.py", "WARM_UP = 0.1", "WARM_UP = 0.2", f"mnist5k-.*|{SCORES}"),
        ("training/losses.py", "Positive = 1.0", "Positive = 0.4", f".*-mixup-.*|{SCORES}"),
        ("training/losses.py", "network(x), y", "network(x) + 0, y", f".*-baseline-.*|{SCORES}"),
        ("calibrators/residual.py", "= 0.3", "= 0.2", f".*-mfvilr|{SCORES}"),
        ("calibrators/temperature.py", "1e4", "1e5", f".*-(ts|mfvilr)|{SCORES}"),
        (
            "calibrators/temperature.py",
            "import brentq",
            "import brenth as brentq",
            f".*-(ts|mfvilr)|{SCORES}",
        ),
        ("gp/flows.py", "asinh(f) - self.a", "asinh(f) + self.a", f".*-(tgp|batgp)-.*|{SCORES}"),
        ("gp/kinds.py", "Rate = 0.5", "Rate = 0.4", f".*-batgp-.*|{SCORES}"),
        ("gp/kinds.py", "WIDEST_LAYER = ", "WIDEST_LAYER = 1 + ", NOTHING),
        ("config/published.yaml", "the correct Boston", "the right Boston", "tables|report"),
        ("gp/latent.py", "1e-5", "1e-4", f"boston-.*|{SCORES}"),
        ("datasets/bundled.py", "[:100]", "[:99]", f"mnist5k.*|{SCORES}"),
    ],
)
def test_an_edit_to_the_source_makes_just_its_dependants_stale(
    tmp_path, unedited, file, old, new, stale
):
    env = copy_checkout(tmp_path)
    write_study(tmp_path, tiny())
    edit(tmp_path / "src/calibrant" / file, old, new)
    edited = fingerprints_in(tmp_path, env)
    changed = {name for name in unedited if edited[name] != unedited[name]}
    assert changed == {name for name in unedited if re.fullmatch(stale, name)}


@pytest.mark.parametrize(
    ("block", "change", "new"),
    [
        ("networks", {"losses": ["baseline", {"name": "mixup", "alpha": 0.4}]}, ".*-mixup-.*"),
        ("networks", {"losses": ["mixup", "baseline"]}, NOTHING),
        ("networks", {"calibrators": ["ts", "mfvilr"]}, ".*-mfvilr"),
        ("networks", {"validation": 500}, "mnist5k-.*"),
        ("networks", {"seeds": [1, 2]}, ".*-seed2.*"),
        ("gps", {"splits": "1-3"}, ".*-split3"),
        ("gps", {"inducing": [7, 5]}, ".*-m7-.*"),
    ],
)
def test_a_changed_setting_gives_new_ids_to_just_the_runs_it_affects(tmp_path, block, change, new):
    study = tiny()
    before = plan_of(tmp_path, study).runs
    study[block][0] |= change
    after = plan_of(tmp_path, study).runs.values()
    expected = [run.id for run in after if re.fullmatch(new, run.label)]
    assert [run.id for run in after if run.id not in before] == expected
    assert bool(expected) == (new != NOTHING)


PLUGIN = """
import helper
from calibrant import register

@register("loss", "mine")
class Mine:
    def forward(self, network, batch):
        x, y = batch
        return helper.penalty(network(x), y)
"""


@pytest.mark.parametrize(
    ("file", "addition", "is_stale"),
    [
        ("mine.py", "x, y = load()", False),
        ("mine.py", "def network(): ...", False),
        ("mine.py", "try:\n  import extra\nexcept ImportError:\n  pass", False),
        ("helper.py", "def other(): ...", False),
        ("mine.py", "torch.set_default_dtype(torch.float64)", True),
        ("mine.py", "if FAST:\n  n = 1\n  go_fast()", True),
        ("mine.py", "if FAST:\n  Mine.forward = faster", True),
        ("helper.py", "WEIGHT = 2", True),
    ],
)
def test_only_what_a_plugins_loss_uses_retrains_it(tmp_path, file, addition, is_stale):
    def fingerprint():
        plan = plan_of(tmp_path, study, [tmp_path / "mine.py"])
        return plan.fingerprint(plan.results[0].run)

    study = tiny("networks")
    study["networks"][0]["losses"] = "mine"
    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "helper.py").write_text("WEIGHT = 1\ndef penalty(z, y): return WEIGHT\n")
    before = fingerprint()
    (tmp_path / file).write_text((tmp_path / file).read_text() + addition)
    assert (fingerprint() != before) == is_stale


def test_resources_make_nothing_stale(tmp_path):
    before = plan_of(tmp_path, tiny()).jobs
    resources = {"default": {"memory_mb": 99}, "train": {"device": "cuda"}}
    after = plan_of(tmp_path, tiny() | {"resources": resources}).jobs
    assert [job.fingerprint for job in after.values()] == [
        job.fingerprint for job in before.values()
    ]


def test_ids_and_seeds_are_the_released_ones(tmp_path):
    """Stored runs are found by their ids, so the way of making them must never change."""
    runs = plan_of(tmp_path, tiny()).runs.values()
    firsts = {run.stage: (run.id, run.seed) for run in reversed(runs)}
    assert firsts == {
        "gp": ("boston-svgp-m5-split1-3a3ec30d5a", 977191693),
        "data": ("mnist5k-280a1e2642", 671751718),
        "calibrate": ("mnist5k-lenet5-baseline-seed1-ts-c3a427c230", 3282315202),
        "train": ("mnist5k-lenet5-baseline-seed1-19179d041e", 420977924),
    }
    assert len({run.seed for run in runs}) == len(runs)
