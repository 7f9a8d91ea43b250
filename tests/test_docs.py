import re

import pytest

from calibrant.studies.config import Config
from calibrant.studies.plan import Plan
from tests.helpers import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (CHECKOUT / "docs" / page).read_text(), re.S)[1]


def test_the_example_study_is_valid(tmp_path):
    (tmp_path / "example.yaml").write_text(example("studies.md", "yaml"))
    results = Plan(tmp_path / "example.yaml", Config(results=tmp_path)).results
    assert len(results) == 2 * 2 * 3 * 4 + 4 * 2 * 6


def test_the_python_example_runs(capsys):
    exec(example("methods.md", "python"), {})
    temperature, ece = map(float, capsys.readouterr().out.split())
    assert (temperature, ece) == pytest.approx((3.641, 0), abs=1e-3)


def test_the_training_example_runs(capsys):
    exec(example("training.md", "python"), {})
    assert capsys.readouterr().out == "torch.Size([32, 3])\n"


def test_the_gp_example_runs(capsys):
    exec(example("gaussian-processes.md", "python"), {})
    coverage, lowest = map(float, capsys.readouterr().out.split())
    assert 0.9 < coverage < 1
    assert lowest > 0


def test_the_example_of_ones_own_logits_runs(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(example("your-logits.md", "python"), {})
    change, low, high = map(float, capsys.readouterr().out.split())
    assert low < change < high < 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
