import html
import json
import re
import sys

import pytest
import yaml

from calibrant.errors import InputError
from calibrant.registry import KINDS
from calibrant.registry.catalogue import Catalogue
from tests.helpers import (
    CHECKOUT,
    calibrant,
    computed_since,
    execute,
    in_process,
    plan_of,
    scores_in,
    stamps,
    tiny,
    write_study,
)

ALL_JOBS = """
from calibrant.pipeline.execute import do_job
from calibrant.pipeline.wiring import Wiring

plan = Wiring({}, under_slurm_profile=False).plan
for name in plan.jobs:
    do_job(plan, name)
"""


def test_the_manuals_plugin_of_every_kind_reaches_the_report(finished):
    page = (CHECKOUT / "docs/extending.md").read_text()
    (finished / "mine.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)))
    added = yaml.safe_load(re.search(r"```yaml\n(networks:.*?)```", page, re.S)[1])
    study = tiny()
    write_study(finished, study | {block: study[block] + added[block] for block in added})
    (finished / "config.yaml").write_text("study: tiny.yaml\nplugins: [mine.py]")
    before = stamps(finished)

    # In one process, and not in this one, where the plug-ins' names would stay registered.
    execute(sys.executable, "-c", ALL_JOBS, cwd=finished)

    catalogue = Catalogue([finished / "mine.py"])
    mine = {
        e.kind: e.name
        for k in KINDS
        for e in catalogue.entries(k)
        if "mine" in e.symbol.module.name
    }
    assert set(mine) == set(KINDS)
    del mine["recalibrator"]  # which is for the commands alone
    report = html.unescape((finished / "results/tiny/report.html").read_text())
    assert all(re.search(rf'[>"]{name}[<"]', report, re.I) for name in mine.values())
    assert all(stamps(finished)[run_id] == stamp for run_id, stamp in before.items())
    assert computed_since(finished, before)
    scores = scores_in(finished)
    assert set(scores["status"]) == {"done"}
    assert "batgp" in set(scores.query("metric == @mine['metric']")["method"])
    listed = json.loads(in_process("list", "losses", "--json", "--dir", finished).stdout)
    assert mine["loss"] in [entry["name"] for entry in listed]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('@register("calibrator", "ts")', "'ts' is already registered"),
        (
            '@register("calibator", "x")',
            "line 1: unknown kind 'calibator'. Did you mean 'calibrator'",
        ),
        ('@register("loss", NAME)', "as literals"),
        ('@register("loss", "../x")', "cannot be a name"),
        ('@register("loss", "x", famly="y")', "called wrongly"),
        ('@register("metric", "x")', "unknown metric family"),
        ('@register("loss", "x"', "line 1"),
    ],
)
def test_a_faulty_registration_is_refused(tmp_path, source, message):
    (tmp_path / "mine.py").write_text(source + "\nclass Mine: ...")
    with pytest.raises(InputError, match=re.escape(message)):
        Catalogue([tmp_path / "mine.py"])


OWN_DATA = """
import numpy as np
from sklearn.linear_model import LinearRegression

from beside import FILE
from calibrant import register
from calibrant.data import Table
from calibrant.metrics import GaussianMixture

@register("dataset", "own", family="regression")
def own():
    x, y = np.loadtxt(FILE).T
    return Table(x[:, None], y, sources=(FILE,))

@register("gp", "line")
class Line:
    def __init__(self, scale=1.0):
        self.regression, self.scale = LinearRegression(), scale

    def fit(self, X, y):
        self.regression.fit(X, y)

    def predict_distribution(self, X):
        return GaussianMixture(1, self.regression.predict(X)[:, None], self.scale * 2)
"""


def test_an_edited_data_file_is_read_again_and_a_touched_one_is_not(tmp_path):
    (tmp_path / "mine.py").write_text(OWN_DATA)
    (tmp_path / "beside.py").write_text("FILE = 'own.txt'")
    (tmp_path / "tiny.yaml").write_text("gps: {datasets: own, models: {name: line, scale: 1e-1}}")
    (tmp_path / "config.yaml").write_text("study: tiny.yaml\nplugins: mine.py")

    def write_data(unit):
        rows = [f"{x} {unit * (3 * x + x % 2)}\n" for x in range(40)]
        (tmp_path / "own.txt").write_text("".join(rows))

    def rmse():
        calibrant("run", cwd=tmp_path)
        return scores_in(tmp_path).query("metric == 'rmse'")["value"].item()

    write_data(unit=1)
    first = rmse()
    assert first == pytest.approx(0.5, abs=0.1)
    write_data(unit=1)
    assert "Nothing to be done" in calibrant("run", cwd=tmp_path).stderr
    write_data(unit=10)
    assert "rule data:" in calibrant("run", "--", "--dry-run", cwd=tmp_path).stdout
    assert rmse() == pytest.approx(10 * first)


def plan_with_gp(folder, definition, models="mine"):
    imports = "from calibrant.gp import BATGPRegressor, TGPRegressor\n"
    imports += "from calibrant.settings import NamedFlow\n"
    (folder / "mine.py").write_text(imports + definition)
    study = {"recipe": "thesis", "gps": {"datasets": "boston", "models": models, "plugins": []}}
    return plan_of(folder, study, [folder / "mine.py"])


MINE = '@register("gp", "mine")\n'
SHARING = '@register("gp", "mine", fitted_as="batgp")\nclass M(BATGPRegressor): ...'


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        (MINE + "class M(TGPRegressor):\n  blocks: int = 5", "decorate the class"),
        (MINE + "@dataclass\nclass M(TGPRegressor):\n  blocks = 5", "Annotate it"),
        (MINE + "@dataclass\nclass M(TGPRegressor):\n  flow: list[NamedFlow] = F", "as a literal"),
        (SHARING, "Remove that argument"),
    ],
)
def test_a_setting_that_would_be_lost_is_refused(tmp_path, definition, message):
    with pytest.raises(InputError, match=message):
        plan_with_gp(tmp_path, definition)


def test_a_plugin_cannot_make_a_built_in_fit_stale(tmp_path):
    before, after = (plan_with_gp(tmp_path, source, "batgp").jobs for source in ("", SHARING))
    assert before["score"].fingerprint == after["score"].fingerprint


def test_keyword_arguments_lead_to_the_parents_settings(tmp_path):
    definition = MINE + "class M(TGPRegressor):\n  def __init__(self, own=1, **rest): ..."
    method = plan_with_gp(tmp_path, definition).results[0].run.methods["method"]
    assert (method.changed, method.supplied) == ({"recipe": "thesis"}, ("seed", "device"))
