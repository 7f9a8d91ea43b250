"""Users' text stays text, in each medium."""

import csv
import io
import os
import shlex
import shutil
import warnings

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calibrant.audit.explain import explanation
from calibrant.errors import InputError
from calibrant.registry.catalogue import Catalogue
from calibrant.report import markup
from calibrant.report.grid import Cell, Measure, Row, ScoreTable
from calibrant.report.markup import as_latex
from calibrant.runtime.text import printable
from calibrant.store.exports import delimited, table_bytes
from tests.files import frame
from tests.helpers import do_all_jobs, execute, in_browser, plan_of

NOTES = ["</script><img src=x onerror=alert(1)> $\\frac$ _a {b}", "猫 é\x9b2J\u202e"]
PLUGIN = """
import warnings
import numpy as np
from calibrant import register
from calibrant.metrics import GaussianMixture

@register("gp", "noted")
class Noted:
    def __init__(self, note=""):
        self.note = note

    def fit(self, X, y):
        warnings.warn(self.note + "\\x1b[2J")

    def predict_distribution(self, X):
        return GaussianMixture(np.ones((len(X), 1)), len(self.note), 20.0)

@register("metric", "NA", family="regression", title="=σ² | 50% <b>\\n\\n猫")
def constant(prediction, targets):
    return 1.0
"""


def table_of(*texts):
    cell = Cell("id", Measure("m", "M"), 1.0, "", ("run",))
    return ScoreTable("Caption", ["M"], [Row({"name": text}, [cell]) for text in texts])


def cells_of(content):
    return list(csv.reader(io.StringIO(content.decode(), newline="")))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A finished study, with awkward text wherever a user can put some."""
    folder = tmp_path_factory.mktemp("text") / "it's $HOME; é"
    folder.mkdir()
    (folder / "mine.py").write_text(PLUGIN)
    file = folder / "=a b&c.csv"
    pd.DataFrame({"<i>x": range(40), "$y$": [n**0.5 for n in range(40)]}).to_csv(file, index=False)
    tables = {"files": [{"file": str(file), "target": "$y$"}], "splits": [1]}
    tables["models"] = [{"name": "noted", "note": note} for note in NOTES]
    plan = plan_of(folder, {"description": NOTES[0], "tables": tables}, [folder / "mine.py"])
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")  # matplotlib's, when it draws a box instead
        do_all_jobs(plan)
    return plan


def test_the_report_shows_text_and_runs_none(study):
    with in_browser(study.layout.report) as page:
        assert NOTES[0] in page.inner_text("header")
        assert r"猫 é\x9b2J\u202e" in page.inner_text("main")
        assert page.locator("img:not([src^='data:']), main i, th b").count() == 0
        button = page.locator("[data-cell]").first
        button.evaluate("(button) => button.click()")
        command = shlex.split(page.inner_text("dialog code"))
        cell, file = button.get_attribute("data-cell"), os.path.relpath(study.file)
        assert command == ["calibrant", "explain", cell, "--study", file]


def test_explain_commands_no_terminal_and_quotes_its_command(study):
    table = pd.read_csv(study.layout.tables / "a_b_c.csv", keep_default_na=False)
    cell = table.query("metric == 'NA'")["cell"].iloc[-1]
    text = explanation(study, cell, str(study.file), study.file.parent)
    assert r"猫 é\x9b2J\u202e\x1b[2J" in text
    assert text.replace("\n", "").isprintable()
    options = ["--study", str(study.file), "--dir", str(study.file.parent)]
    assert shlex.split(text.splitlines()[-1]) == ["calibrant", "rerun", cell, *options]


def test_markdown_keeps_a_row_on_one_line(study):
    lines = (study.layout.tables / "a_b_c.md").read_text().splitlines()
    columns = [line.replace(r"\|", "").count("|") for line in lines if "|" in line]
    assert len(columns) == 2 + len(NOTES)
    assert len(set(columns)) == 1


def test_latex_of_any_character_compiles(study, tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    codes = [*range(0x400), *range(0x1E00, 0x2270), 0x732B, 0xDCE9, 0x1F600]
    starts = range(0, len(codes), 8)
    table = table_of(*("".join(map(chr, codes[start : start + 8])) for start in starts))
    body = (study.layout.tables / "a_b_c.tex").read_text() + markup.latex(table, "any")
    (tmp_path / "all.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    )
    execute("pdflatex", "-halt-on-error", "-interaction=batchmode", "all.tex", cwd=tmp_path)
    assert "Missing character" not in (tmp_path / "all.log").read_text(errors="replace")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Maroñas í", r"Maro\~nas {\'\i}"),
        ("σ ≤ 5%", r"\ensuremath{\sigma} \ensuremath{\leq} 5\%"),
        ("--a\n\nb", "-{}-a b"),
        ("猫", r"{\textbackslash}u732b"),
    ],
)
def test_latex_says_what_the_text_says(text, expected):
    assert as_latex(text) == expected


@pytest.mark.parametrize("text", ["=1", "+A1", "-2+3", "@name", "\t=1", "-a1"])
def test_a_name_is_no_formula_in_any_csv(text, tmp_path):
    table = pa.table({text: [text]})
    with pytest.warns(UserWarning, match="formula"):
        scores, applied = delimited(table, ","), table_bytes(tmp_path / "a.csv", "", table)
    assert cells_of(scores) == [["'" + text]] * 2
    is_id = text in ("+A1", "@name", "-a1")
    assert cells_of(applied) == [["'" + text], [text if is_id else "'" + text]]
    with pytest.warns(UserWarning, match="formula"):
        assert cells_of(markup.csv([table_of(text)]).encode())[1][1] == "'" + text


@pytest.mark.parametrize("text", ["-1", "+2.5e-3", "-", "a=b", "a\r=1", 'a\n"=1",'])
def test_other_text_is_written_as_it_is(text):
    assert cells_of(delimited(pa.table({text: [text]}), ",")) == [[text]] * 2


@given(st.text(st.characters(max_codepoint=0xA0) | st.characters(categories=["Cs", "L"])))
def test_printable_text_can_be_encoded_and_holds_no_command(text):
    shown = printable(text).encode().decode()
    assert " ".join(shown.split()).isprintable()
    assert shown == text or not text.isprintable()


def test_a_file_whose_name_is_not_utf8_gets_its_report(run, tmp_path):
    name = os.fsdecode(b"=caf\xe9\x1b.csv")
    frame(20).to_csv(tmp_path / name)
    run("score", name, "--out", "here")
    assert r"=caf\udce9\x1b.csv" in (tmp_path / "here/report.html").read_text()
    assert set(pd.read_csv("here/scores.csv")["dataset"]) == {r"'=caf\udce9\x1b.csv"}


@pytest.mark.parametrize("name", ["../up", "a/b", "{x}", "-rf", "_a", "a" * 151, "Boston"])
def test_a_name_that_is_unsafe_in_a_path_is_refused(name, tmp_path):
    plugin = tmp_path / "mine.py"
    plugin.write_text(f'@register("dataset", "{name}", family="regression")\ndef mine(): ...')
    with pytest.raises(InputError, match=r"cannot be a name|only in case"):
        Catalogue([plugin])
