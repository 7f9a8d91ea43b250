"""What `make rehearse` must achieve."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.helpers import CHECKOUT, calibrant, check_in_browser, execute, snakemake

pytestmark = pytest.mark.rehearsal

RESULTS = CHECKOUT / "results/rehearsal"
TABLES = "3.1 3.2 3.3 4.1 4.2 4.3 4.4 4.5 4.6 A.1 A.2 toy power zoo confidence shifts"
FIGURES = "2.1 2.2 2.3 3.1 4.2 4.3 4.4 draws shifts 5.1 5.3 5.4 " + " ".join(
    f"5.{n}" for n in range(6, 17)
)


@pytest.mark.parametrize("name", ["claims", "ranks", *(f"table-{n}" for n in TABLES.split())])
def test_every_table_is_full_and_stamped(name):
    cells = pd.read_csv(RESULTS / f"tables/{name}.csv", index_col="cell")
    measured = cells[cells["runs"] > 0]
    assert len(measured) >= max(8, len(cells) - 1)
    # A BNN may change no class of so few test rows. Then there are none to take a mean over.
    empty = measured.query("metric == 'rows' and value == 0").index.str.removesuffix("rows")
    assert measured["value"][~measured.index.str.startswith(tuple(empty))].notna().all()
    assert cells.index.is_unique
    assert set(cells["source"]) == {"rehearsal"}
    assert cells["difference"].isna().all()
    # Table 4.3's published figures are by backbone, and a rehearsal has other backbones.
    is_ours_alone = name in ("claims", "ranks") or name.endswith(
        ("zoo", "4.3", "confidence", "shifts")
    )
    assert cells["published"].notna().any() != is_ours_alone
    assert all("REHEARSAL" in (RESULTS / f"tables/{name}.{s}").read_text() for s in ("md", "tex"))


@pytest.mark.parametrize("number", FIGURES.split())
def test_every_figure_is_drawn(number):
    with Image.open(RESULTS / f"figures/figure-{number}.png") as image:
        assert len(image.info["Description"]) > 80
        assert "Of its" not in image.info["Description"]
        assert min(image.size) > 300
        assert (np.asarray(image.convert("L")) < 200).mean() > 0.01
    assert (RESULTS / f"figures/figure-{number}.pdf").read_bytes().startswith(b"%PDF")


def test_its_latex_compiles_as_it_is(tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    body = "\\clearpage\n".join(path.read_text() for path in RESULTS.glob("tables/**/*.tex"))
    (tmp_path / "all.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    )
    assert "Output written" in execute("pdflatex", "-halt-on-error", "all.tex", cwd=tmp_path).stdout


def test_its_report_loads_cleanly_and_begins_with_the_verdicts():
    text = check_in_browser(RESULTS / "report.html")
    assert text.startswith("REHEARSAL")
    assert "0\nfailed" in text
    assert text.index("Mixup worsens calibration") < text.index(
        "Table 3.1", text.index("Reading the scores")
    )


def test_it_verifies():
    assert "all is as recorded" in calibrant("verify", "--study", "rehearsal", cwd=CHECKOUT).stdout


def test_a_target_builds_only_what_it_needs(tmp_path):
    where = "--snakefile", CHECKOUT / "Snakefile", "--config", "study=rehearsal"
    snakemake("table_3_3", "--cores", "2", *where, cwd=tmp_path)
    made = tmp_path / "results/rehearsal"
    assert {path.stem for path in made.glob("[tf]*/*")} == {"table-3.3"}
    assert (made / "tables/table-3.3.csv").read_text() == (
        RESULTS / "tables/table-3.3.csv"
    ).read_text()
    assert ["arc_validation" in path.name for path in made.glob("runs/*-seed1-*")] == [True] * 15
