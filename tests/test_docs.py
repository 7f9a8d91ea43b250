"""The manual: its examples run, its links lead somewhere, and its figures are the measured ones."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from calibrant.audit.recompute import recompute
from calibrant.config.project import Config
from calibrant.studies.plan import Plan
from tests.files import frame, npz, split_arrays
from tests.helpers import CHECKOUT, calibrant, execute, in_process, snakemake, tiny, write_study
from tools.quotes import PAGES, REFERENCE, requoted, without_quotations
from tools.reference import quotable_cells

README = CHECKOUT / "README.md"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def test_the_example_study_is_valid(tmp_path):
    (tmp_path / "example.yaml").write_text(examples(CHECKOUT / "docs/studies.md", "yaml")[0])
    results = Plan(tmp_path / "example.yaml", Config(results=tmp_path)).results
    assert len(results) == 2 * 2 * 3 * 4 + 4 * 2 * 6


def test_the_example_table_is_valid(tmp_path):
    study, table = examples(CHECKOUT / "docs/studies.md", "yaml")
    (tmp_path / "example.yaml").write_text(study + table)
    assert "table-ts" in Plan(tmp_path / "example.yaml", Config(results=tmp_path)).exhibits


def test_the_python_examples_run(capsys, tmp_path, monkeypatch):
    def printed(example):
        exec(example, {})
        return [float(number) for number in re.findall(r"-?\d[\d.e-]*", capsys.readouterr().out)]

    monkeypatch.chdir(tmp_path)
    outputs = map(printed, examples(CHECKOUT / "docs/python.md", "python"))
    (change, low, high, *compared), (coverage, lowest), shape = outputs
    assert low < change < high < 0
    assert compared[0] > 1.5 * max(compared[1:])
    assert 0.9 < coverage < 1
    assert lowest > 0
    assert shape == [32, 3]


def test_the_api_reference_has_every_public_module():
    public = re.findall(r"(?m)^\| `(calibrant\.\w+)`", (CHECKOUT / "docs/python.md").read_text())
    assert len(public) > 5
    assert set(public) <= set(re.findall(r"::: (\S+)", (CHECKOUT / "docs/api.md").read_text()))


def test_no_python_example_is_left_untested():
    """That of extending.md is a plug-in, which tests/pipeline/test_plugins.py runs."""
    with_examples = (page for page in PAGES if examples(page, "python"))
    outside_tutorials = {page.name for page in with_examples if page.parent.name != "tutorials"}
    assert outside_tutorials == {"python.md", "extending.md"}


@pytest.mark.readme
def test_the_commands_of_the_readme_run(tmp_path):
    """Targets of make, which CI runs by themselves, and the cluster's study get a dry run."""
    npz(tmp_path / "outputs.npz", **split_arrays())
    frame().drop(columns="label").to_csv(tmp_path / "new-logits.csv", index=False)
    houses = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["area", "age"])
    houses.to_csv(tmp_path / "new-houses.csv", index=False)
    houses.eval("price = 9 + area + sin(9 * age)").to_csv(tmp_path / "houses.csv", index=False)
    write_study(tmp_path, {"gps": tiny()["gps"][0] | {"models": "svgp"}}).rename(
        tmp_path / "my-study.yaml"
    )
    for name in ("examples", "results/reference"):
        shutil.copytree(CHECKOUT / name, tmp_path / name)

    lines = [line for block in examples(README, "sh") for line in block.splitlines() if line]
    for program, *arguments in (shlex.split(line, comments=True) for line in lines):
        match program:
            case "calibrant":
                calibrant(*arguments, cwd=tmp_path)
            case "snakemake":
                snakemake(*arguments, "--dry-run", "--directory", tmp_path, cwd=CHECKOUT)
            case "make":
                execute("make", "--dry-run", *arguments, cwd=CHECKOUT)
            case _:
                assert [program, *arguments] == ["source", ".venv/bin/activate"]

    calibrated = pd.read_csv(tmp_path / "calibrated.csv").filter(like="prob_")
    np.testing.assert_allclose(calibrated.sum(axis=1), 1)
    assert pd.read_csv(tmp_path / "predicted.csv")["mean"].corr(houses["area"]) > 0.8
    assert (tmp_path / "anywhere/results/my-study/report.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)", page.read_text()):
        file = page.parent / (target or page.name)
        assert file.exists()
        headings = re.findall(r"(?m)^#+ (.*)", file.read_text()) if anchor else [""]
        assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}


@pytest.fixture(scope="module")
def cells():
    return quotable_cells()


def test_the_figures_quoted_are_those_of_the_reference(cells):
    for page in PAGES:
        assert page.read_text() == requoted(page.read_text(), cells), "Run `make reference`."


def numbers_typed_by_hand(page):
    """Those outside quotations, code, links and the names of things."""
    text = without_quotations(page.partition("\n## Credit")[0])
    text = re.sub(r"(?s)```.*?```|`[^`\n]*`|<!--.*?-->|\]\(.*?\)", " ", text)
    numbered = r"(?:Tables?|Figures?|[Ss]ection|[Cc]hapters?|split|M =|Python)"
    names = (
        rf"{numbered} [\d.]+(?:(?:,| and| to) [\d.]+)*|[A-Za-z]+-?\d[\d.]*|9[05]% interval|6.5 GB"
    )
    words = "two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|dozen|hundred"
    return re.findall(rf"(?i)\d[\d.]*|\b(?:{words})\b", re.sub(names, " ", text))


@pytest.mark.parametrize("name", ["README.md", "docs/results.md"])
def test_no_figure_or_count_of_a_result_is_typed_by_hand(name):
    page = (CHECKOUT / name).read_text()
    assert numbers_typed_by_hand(page) == []
    planted = "On 7 of 7 networks, nine sets, CIFAR-10 and Table 3.1: 0.5<!-- a/b --> or 0.71.\n"
    assert numbers_typed_by_hand(planted + page) == ["7", "7", "nine", "0.71."]


def test_the_verdicts_quoted_are_those_of_the_reference(cells):
    page = (CHECKOUT / "docs/results.md").read_text()
    quoted = re.findall(r"\| ([\w :-]+) \|[^|\n]*<!-- (claims/\S+) -->", page)
    assert len(quoted) == 17
    for verdict, cell in quoted:
        assert verdict.lower() == cells.at[cell, "verdict"]


def test_a_misquoted_figure_is_corrected():
    rows = {"a/x/ece": ["ece", 0.0123, 0.001, None, None], "a/nll": ["nll", -1.0, None, -1.5, 0.5]}
    cells = pd.DataFrame(rows, ["metric", "value", "stderr", "low", "high"]).T
    page = "{}<!-- a/nll -->\n<!-- cells: a/{{0}}/{{column}} -->\n\n"
    page += "| | `ece` | K |\n|--|--|--|\n| x | {} | 7 |\n"
    wrong, right = page.format("+9.9 [9, 9.9]", "9.9 ± 9.99"), ("−1.0 [−2, +0.5]", "1.2 ± 0.10")
    assert requoted(wrong, cells) == page.format(*right)
    cells = cells.assign(wins="5 of 7 networks", published=0.04)
    page = "{}<!-- a/nll wins -->\n<!-- cells: a/{{0}}/{{column}} -->\n\n"
    page += "| | `ece` | Published |\n|--|--|--|\n| x | 1 | {} |\n"
    assert requoted(page.format("7 of 7", "9.9"), cells) == page.format("5 of 7", "4.0")


def test_the_reference_is_whole_and_small(cells):
    scores = pd.read_parquet(REFERENCE / "scores.parquet")
    recorded = {path.parent.name for path in REFERENCE.glob("runs/*/record.json")}
    is_waiting = scores["status"] == "waiting"  # for a later slice
    assert (scores["run_id"].isin(recorded) == ~is_waiting).all()
    assert scores.loc[is_waiting, "value"].isna().all()
    of_power = scores.query("dataset == 'power' and method == 'svgp' and metric == 'nll'")
    means = of_power.groupby("inducing")["value"].mean()
    assert cells.at["power/m5/svgp/tuned/nll", "value"] == pytest.approx(means[5])
    assert any(REFERENCE.glob("runs/*/held-out.parquet"))
    assert sum(path.stat().st_size for path in filter(Path.is_file, REFERENCE.rglob("*"))) < 50e6


def test_the_reference_gives_its_cells_again_from_its_logits():
    page = (CHECKOUT / "docs/cells.md").read_text()
    cells = re.findall(r"calibrant rerun (\S+) --study reference", page)
    assert len(cells) == 2
    for cell in cells:
        old, new = recompute(REFERENCE, cell, CHECKOUT, with_networks=False)
        assert new.value == pytest.approx(old, rel=1e-5)


@pytest.mark.parametrize("cell", ["claims/batgp-svgp/all/nll", "table-logits/gpcal/nll-over-sms"])
def test_the_reference_can_be_explained(cells, cell):
    text = in_process("explain", cell, "--study", "reference", "--all", cwd=CHECKOUT).stdout
    assert float(text.split()[2]) == pytest.approx(cells.at[cell, "value"])
    assert text.count(": done\n") > cells.at[cell, "runs"]


def test_a_verdict_is_explained_in_brief(cells):
    cell = "claims/batgp-svgp/all/nll"
    text = in_process("explain", cell, "--study", "reference", cwd=CHECKOUT).stdout
    assert len(text.splitlines()) < 25
    assert sum(map(int, re.findall(r"(?m)^  \w+: (\d+) done", text))) == cells.at[cell, "runs"]
