"""Which blocks a plug-in joins when the study does not name it."""

from collections import Counter

import pytest

from calibrant.config.project import Config, study_file
from calibrant.studies.plan import Plan
from tests.helpers import plan_of, tiny


def plugin(folder, registration, arguments=""):
    (folder / "mine.py").write_text(f"@register({registration})\ndef mine({arguments}): ...")
    return [folder / "mine.py"]


@pytest.mark.parametrize(
    ("registration", "arguments", "new"),
    [
        ('"calibrator", "mine"', "", {"calibrate": 2}),
        ('"loss", "mine"', "", {"train": 1, "calibrate": 2}),
        ('"backbone", "mine"', "channels, classes", {"train": 2, "calibrate": 4}),
        ('"flow", "mine"', "", {"gp": 2}),
        ('"gp", "epochs"', "", {"gp": 2}),
        ('"dataset", "mine", family="images"', "", {"data": 1, "train": 2, "calibrate": 4}),
        ('"dataset", "mine", family="regression"', "", {"data": 1, "gp": 6}),
        ('"dataset", "mine", family="classification"', "", {}),
        ('"metric", "mine", family="any"', "", {}),
        ('"recalibrator", "mine"', "", {}),
    ],
)
def test_it_adds_its_own_runs_and_changes_no_other(tmp_path, registration, arguments, new):
    before = plan_of(tmp_path, tiny())
    after = plan_of(tmp_path, tiny(), plugin(tmp_path, registration, arguments))
    assert all(
        after.fingerprint(after.runs[key]) == before.fingerprint(run)
        for key, run in before.runs.items()
    )
    assert Counter(run.stage for key, run in after.runs.items() if key not in before.runs) == new


def test_it_joins_no_further_block_once_the_study_names_it(tmp_path):
    study = tiny("networks")
    study["networks"].append(study["networks"][0] | {"losses": "mine"})
    plan = plan_of(tmp_path, study, plugin(tmp_path, '"loss", "mine"'))
    assert len(plan.parts[""]) == 9
    assert plan.study.networks[0].losses == ["baseline", "mixup"]


def test_in_the_thesis_study_a_calibrator_joins_chapter_four_and_the_zoo(tmp_path):
    config = Config(results=tmp_path, plugins=plugin(tmp_path, '"calibrator", "mine"'))
    parts = Plan(study_file("thesis"), config).parts
    counts = Counter(part for part in parts for r in parts[part] if r.labels["method"] == "mine")
    assert counts.keys() == {"chapter4", "zoo"}
    assert counts["chapter4"] == 42
