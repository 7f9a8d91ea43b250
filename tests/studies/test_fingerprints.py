"""Which runs an edit to the study or to the source makes stale."""

import ast
import re
from pathlib import Path

import numpy as np
import pytest

from calibrant import registry
from calibrant.config.choices import choose
from calibrant.config.published import _entry
from calibrant.registry.catalogue import Catalogue
from calibrant.registry.code_hash import code_hash, dependencies
from calibrant.registry.source import PACKAGE, dotted_parts
from calibrant.store.formats import VERSIONS
from calibrant.studies.summaries import SUMMARIES
from tests.helpers import edit, plan_of, tiny

SCORES = "score|tables|figures|report"
NOTHING = "$^"


def fingerprints(folder):
    study = tiny()
    study["gps"][0]["models"] += ["auto"]
    plan = plan_of(folder, study)
    runs = {run.label: plan.fingerprint(run) for run in plan.runs.values()}
    return runs | {name: plan.jobs[name].fingerprint for name in SUMMARIES}


@pytest.fixture(scope="module")
def made_stale(tmp_path_factory):
    """Checks which of the study's fingerprints differ from those of the unedited source."""
    folder = tmp_path_factory.mktemp("study")
    unedited = fingerprints(folder)

    def check(stale):
        changed = {name for name, value in fingerprints(folder).items() if value != unedited[name]}
        assert changed == {name for name in unedited if re.fullmatch(stale, name)}

    return check


@pytest.mark.parametrize(
    ("definition", "stale"),
    [
        ("gp.steps.TanhSteps", NOTHING),
        ("gp.kinds.WIDEST_LAYER", NOTHING),
        ("store.files.write_atomically", NOTHING),
        ("store.datasets.write_dataset", ".*"),
        ("store.datasets.read_table", f"boston-.*|{SCORES}"),
        ("store.predictions.read_predictions", SCORES),
        ("report.style.theme", "figures|report"),
        ("metrics.scores.brier", SCORES),
        ("data.predictions.on_rows", SCORES),
        ("metrics.distributions.Categorical", f".*-(ts|mfvilr)|boston-.*|{SCORES}"),
        ("training.schedule.WARM_UP", f"mnist5k-.*|{SCORES}"),
        ("training.losses.Mixup", f".*-mixup-.*|{SCORES}"),
        ("training.losses.Baseline", f".*-baseline-.*|{SCORES}"),
        ("calibrators.bayesian.MFVILR", f".*-mfvilr|{SCORES}"),
        ("calibrators.temperature.TemperatureScaling", f".*-(ts|mfvilr)|{SCORES}"),
        ("datasets.bundled.mnist5k", f"mnist5k.*|{SCORES}"),
        ("gp.flows.SinhArcsinh", f".*-(tgp|batgp)-.*|{SCORES}"),
        ("gp.kinds.InputDependent", f".*-batgp-.*|{SCORES}"),
        ("gp.fitting.PATIENCE", f"boston-(?!auto).*|{SCORES}"),
        ("regression.stack.boosted.PATIENCE", f".*-auto-.*|{SCORES}"),
        ("regression.mdn.WIDTH", f".*-auto-.*|{SCORES}"),
    ],
)
def test_an_edit_to_a_definition_makes_just_its_dependants_stale(
    made_stale, monkeypatch, definition, stale
):
    symbol, read = Catalogue().sources.symbol(f"calibrant.{definition}"), Path.read_bytes
    added = {symbol.module.path: f"{symbol.name} = None\n".encode()}
    monkeypatch.setattr(Path, "read_bytes", lambda path: added.get(path, b"") + read(path))
    made_stale(stale)


def test_templates_notes_and_the_format_of_scores_count_too(made_stale, monkeypatch, tmp_path):
    real = Path.open
    (tmp_path / "template").write_text("edited")
    edited = {PACKAGE / "report/templates/study.html.jinja": tmp_path / "template"}
    monkeypatch.setattr(Path, "open", lambda path, *a, **k: real(edited.get(path, path), *a, **k))
    made_stale("report")
    monkeypatch.setitem(_entry("boston"), "notes", ["Edited."])
    made_stale("tables|report")
    monkeypatch.setitem(VERSIONS, "scores", 99)
    made_stale(SCORES)


FAKE = {
    "methods.py": """
from math import floor
from calibrant import register, registry
from calibrant.errors import InputError
from fake.tools import scale

@register("gp", "outer", family="one")
def outer(x: int):
    "It doubles."
    if x < 0:
        raise InputError("Give more.")
    return scale(floor(x)) + registry.create("gp", "inner")

@register("gp", "inner")
def inner():
    return registry.load("flow", DEFAULT)

@register("gp", "unused")
def unused():
    return 30

@register("flow", "bend")
def bend():
    return 40

@register("loss", "inner")
def namesake():
    return 50

DEFAULT = "bend"
""",
    "fake/__init__.py": "",
    "fake/tools.py": "FACTOR = 2\ndef scale(x): return FACTOR * x\ndef spare(): return 60\n",
}


@pytest.mark.parametrize(
    ("old", "new", "is_stale"),
    [
        ("    if x < 0:", "    # A comment.\n\n    if x < 0:", False),
        ("It doubles.", "Twice x.", False),
        ("x: int", "x: float", False),
        ("from math", "import os\nfrom math", False),
        ('family="one"', 'family="two"', False),
        ("Give more.", "Too small.", False),
        ("30", "31", False),
        ("50", "51", False),
        ("60", "61", False),
        ("x < 0", "x < 1", True),
        ("import floor", "import ceil as floor", True),
        ("FACTOR = 2", "FACTOR = 3", True),
        ("return registry.load", "return -registry.load", True),
        ("40", "41", True),
    ],
)
def test_what_counts_as_an_edit(tmp_path, old, new, is_stale):
    def hashed():
        catalogue = Catalogue([tmp_path / "methods.py"])
        return code_hash(catalogue.sources, [catalogue.find("gp", "outer").symbol])

    (tmp_path / "fake").mkdir()
    for name, text in FAKE.items():
        (tmp_path / name).write_text(text)
    before = hashed()
    edit(tmp_path / next(name for name in FAKE if old in FAKE[name]), old, new)
    assert (hashed() != before) == is_stale


def covered(catalogue, choice):
    return dependencies(catalogue.sources, [each.symbol for each in (choice.entry, *choice.parts)])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("named", "classes"),
    [
        ({"name": "auto", "members": ["svgp"]}, 2),
        ({"name": "auto", "members": [{"name": "tgp", "flow": ["box_cox"]}, "dgp2"]}, 0),
        ({"name": "vwgp"}, 0),
        ({"name": "batgp", "candidates": [{"flow": ["sinh_arcsinh", "arcsinh"]}]}, 0),
    ],
    ids=str,
)
def test_all_that_a_fit_looks_up_by_name_is_in_its_hash(monkeypatch, named, classes):
    catalogue, load, asked = Catalogue(), registry.load, set()
    monkeypatch.setattr(registry, "load", lambda *key: asked.add(key) or load(*key))
    choice = choose(catalogue, "gp", named | {"epochs": 1})
    model = choice.bind()().as_classifier(classes) if classes else choice.bind()()
    model.fit(np.random.default_rng(0).normal(size=(8, 1)), np.arange(8) % 2)
    assert asked
    assert {catalogue.find(*key).symbol for key in asked} <= covered(catalogue, choice)


def test_no_method_imports_by_name_behind_the_registrys_back():
    catalogue = Catalogue()
    methods = [entry.symbol for kind in registry.KINDS for entry in catalogue.entries(kind)]
    for symbol in dependencies(catalogue.sources, methods):
        nodes = [node for statement in symbol.statements for node in ast.walk(statement)]
        calls = [dotted_parts(node.func) or [""] for node in nodes if isinstance(node, ast.Call)]
        hidden = {"import_module", "__import__", "globals", "Catalogue"}
        assert not hidden & {call[-1] for call in calls}, symbol.dotted


@pytest.mark.parametrize(
    "annotation", ["Flows", "list[settings.NamedFlow]", "'tuple[Other, ...]'", "list[Other]"]
)
def test_a_setting_that_names_flows_is_known_under_any_spelling(tmp_path, annotation):
    (tmp_path / "mine.py").write_text(
        "from calibrant import register, settings\n"
        "from calibrant.settings import NamedFlow as Other\n"
        "Flows = list[Other]\n"
        f"@register('gp', 'mine')\ndef mine(flow: {annotation} = ()): ..."
    )
    catalogue = Catalogue([tmp_path / "mine.py"])
    choice = choose(catalogue, "gp", {"name": "mine", "flow": ["box_cox"]})
    assert catalogue.find("flow", "box_cox").symbol in covered(catalogue, choice)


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
