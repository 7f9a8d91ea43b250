import json
import re

import pytest
import yaml

from calibrant.errors import InputError
from calibrant.registry import KINDS
from calibrant.registry.catalogue import Catalogue
from tests.helpers import CHECKOUT, calibrant, computed_since, scores_in, stamps, tiny, write_study


def test_the_manuals_plugin_of_every_kind_reaches_the_report(finished):
    page = (CHECKOUT / "docs/extending.md").read_text()
    (finished / "mine.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)))
    added = yaml.safe_load(re.search(r"```yaml\n(networks:.*?)```", page, re.S)[1])
    study = tiny()
    write_study(finished, study | {block: study[block] + added[block] for block in added})
    (finished / "config.yaml").write_text("study: tiny.yaml\nplugins: [mine.py]")
    before = stamps(finished)

    calibrant("run", "--dir", finished)

    catalogue = Catalogue([finished / "mine.py"])
    mine = {
        e.kind: e.name
        for k in KINDS
        for e in catalogue.entries(k)
        if "mine" in e.symbol.module.name
    }
    assert set(mine) == set(KINDS)
    report = (finished / "results/tiny/report.html").read_text()
    assert all(name in report.lower() for name in mine.values())
    assert all(stamps(finished)[run_id] == stamp for run_id, stamp in before.items())
    assert computed_since(finished, before)
    scores = scores_in(finished)
    assert set(scores["status"]) == {"done"}
    assert "batgp" in set(scores.query("metric == @mine['metric']")["method"])
    listed = json.loads(calibrant("list", "losses", "--json", "--dir", finished).stdout)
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
