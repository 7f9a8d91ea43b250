import json
import re
import shutil

import pandas as pd
import pytest

from calibrant.report.grid import Cell, Measure, Row, ScoreTable
from calibrant.report.markup import csv, latex, markdown
from calibrant.report.study.tables import views
from calibrant.report.variants import with_variants
from calibrant.store.scores import write_scores
from tests.helpers import execute, plan_of, tiny


@pytest.fixture
def table_of(tmp_path):
    def make(*runs):
        plan = plan_of(tmp_path, tiny("gps"))
        shared = {"dataset": "my_data", "task": "regression", "method": "tgp", "recipe": "tuned"}
        rows = [
            shared
            | {"metric": "nll", "value": value, "status": "failed" if value is None else "done"}
            | {"run_id": f"run{number}", "settings": json.dumps({"split": number, **settings})}
            | {"inducing": settings.get("method.inducing", 5)}
            for number, (value, settings) in enumerate(runs)
        ]
        write_scores(plan.layout.scores, rows)
        (view,) = views(plan)
        return view.tables()[0]

    return make


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ([2.0], "2.000"),
        ([1.0, 3.0], "2.000 ± 1.000"),
        ([0.0001, 0.0003], "0.000200 ± 0.000100"),
        ([1.0, None, 3.0], "2.000 ± 1.000 (1 of 3 failed)"),
        ([None, None], "failed"),
        ([1.0, float("inf")], "inf"),
        ([1.0, float("nan")], "undefined"),
    ],
)
def test_a_cell_hides_nothing(table_of, values, text):
    (row,) = table_of(*((value, {}) for value in values)).rows
    assert row.cells[0].text == text


def test_runs_with_other_settings_are_not_averaged(table_of):
    one, two = ({"method.blocks": blocks, "method.epochs": 9} for blocks in (1, 2))
    table = table_of((1.0, one), (5.0, two), (3.0, one))
    assert [(row.labels["variant"], row.cells[0].value) for row in table.rows] == [
        ("blocks=1", 2.0),
        ("blocks=2", 5.0),
    ]
    assert len({row.cells[0].id for row in table.rows}) == 2


def test_a_setting_that_changes_with_the_inducing_count_is_shown(table_of):
    table = table_of(*((1.0, {"method.inducing": m, "method.blocks": m // 5}) for m in (5, 10)))
    assert [row.labels["variant"] for row in table.rows] == ["blocks=1", "blocks=2"]


@pytest.mark.parametrize(
    ("trainings", "setups"),
    [
        ([(1, "tuned"), (2, "tuned"), (2, "tuned")], [f"training.epochs={n}" for n in (1, 2, 2)]),
        ([(1, "thesis")] * 3, ['training.recipe="thesis"'] * 3),
        ([(1, "tuned")] * 3, [""] * 3),
    ],
)
def test_a_calibrated_row_says_which_network_it_follows(trainings, setups):
    scores = pd.DataFrame(
        {
            "backbone": "lenet5",
            "loss": "baseline",
            "method": ["uncalibrated", "uncalibrated", "ts"],
            "recipe": [trainings[0][1], trainings[1][1], "tuned"],
            "settings": [
                json.dumps({"training.epochs": e, "training.recipe": r}) for e, r in trainings
            ],
        }
    )
    assert list(with_variants(scores)["setup"]) == setups


@pytest.fixture
def awkward(table_of):
    return table_of((1.0, {"method.note": "a|b_c & 5% <i>$#{}~^"}), (2.0, {"method.note": "=1"}))


def test_text_stays_text(awkward):
    assert r"a\|b\_c \& 5% \<i\>" in markdown(awkward)
    assert r"a\textbar{}b\_c \& 5\% \ensuremath{<}i" in latex(awkward, "a")
    assert ",=" not in csv([awkward])


@pytest.mark.parametrize("preamble", ["", r"\usepackage{graphicx}"])
def test_a_long_latex_table_is_one_table_and_loses_no_cell(tmp_path, preamble):
    def cell(row, column):
        return Cell("", Measure("m", "M", decimals=9), row + column / 100, "", ("run",))

    rows = [Row({"name": f"row{r}"}, [cell(r, c) for c in range(9)]) for r in range(170)]
    text = latex(ScoreTable("Long.", [f"c{c}" for c in range(9)], rows, ["A note."]), "long")
    assert [text.count(each) for each in (r"\caption", r"\label", "A note.")] == [1, 1, 1]
    assert sorted(re.findall(r"\d+\.\d{9}", text)) == sorted(c.text for r in rows for c in r.cells)
    if shutil.which("pdflatex"):
        body = text + latex(ScoreTable("Next.", [], []), "next")
        (tmp_path / "paper.tex").write_text(
            rf"\documentclass{{article}}{preamble}\begin{{document}}{body}\end{{document}}"
        )
        log = execute("pdflatex", "-halt-on-error", "paper.tex", cwd=tmp_path).stdout
        assert r"Overfull \vbox" not in log
        assert not preamble or "Overfull" not in log
        numbers = re.findall(r"{tab:(\w+)}{{(\d)}", (tmp_path / "paper.aux").read_text())
        assert dict(numbers) == {"long": "1", "next": "2"}


def test_latex_compiles_without_packages(awkward, finished):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    tables = [path.read_text() for path in (finished / "results/tiny/tables").rglob("*.tex")]
    body = "\\clearpage".join([latex(awkward, "a"), *tables])
    (finished / "all.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    )
    assert "Output written" in execute("pdflatex", "-halt-on-error", "all.tex", cwd=finished).stdout
