"""The tables that a study asks for, and how any table is set for a paper."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from calibrant.errors import InputError
from calibrant.report.grid import Cell, Measure, Row, ScoreTable, with_winners
from calibrant.report.paper import for_a_paper
from calibrant.report.style import marker, markers
from tests.helpers import do_all_jobs, execute, in_process, plan_of, scores_in, tiny

BEFORE_AND_AFTER = {
    "name": "ts",
    "title": "Before and after",
    "rows": ["loss"],
    "columns": ["method"],
    "metrics": ["ece", "nll"],
    "where": {"method": ["uncalibrated", "ts"]},
    "baseline": {"loss": "baseline"},
}
OF_GPS = {"name": "gps", "where": {"dataset": "boston"}, "baseline": {"method": "svgp"}}
GAINS = {"name": "gains", "where": {"dataset": "mnist5k"}, "baseline": {"method": "uncalibrated"}}


@pytest.fixture(scope="module")
def folder(tiny_run, tmp_path_factory):
    """The tiny study, with a second seed, a second mixup and three tables."""
    copy = tmp_path_factory.mktemp("asked") / "copy"
    shutil.copytree(tiny_run[0], copy, ignore=shutil.ignore_patterns(".snakemake"))
    study = tiny() | {"score_tables": [BEFORE_AND_AFTER, OF_GPS, GAINS]}
    first = study["networks"][0]
    first |= {"seeds": [1, 2], "calibrators": ["ts"]}
    study["networks"].append(first | {"losses": [{"name": "mixup", "alpha": 0.3}], "seeds": [1]})
    do_all_jobs(plan_of(copy, study), until="tables")
    return copy


def cells_of(folder, name):
    return pd.read_csv(folder / f"results/tiny/tables/table-{name}.csv", index_col="cell")


def test_before_and_after_stand_side_by_side_and_are_paired_by_seed(folder):
    cells, scores = cells_of(folder, "ts"), scores_in(folder).query("metric == 'ece'")
    assert cells["metric"].tolist()[:6] == ["ece", "ece", "nll", "nll", "ece", "ece"]
    usual = scores[~scores["settings"].str.contains('"loss.alpha": 0.3')].query("method == 'ts'")
    by_seed = usual.pivot_table("value", "seed", "loss")
    own = cells.query("loss == 'mixup' and setup == 'loss.alpha=1.0'")
    mean, difference = (own.filter(regex=f"/ts/ece{end}$", axis=0) for end in ("", "-difference"))
    assert mean["value"].item() == pytest.approx(by_seed["mixup"].mean())
    differences = by_seed["mixup"] - by_seed["baseline"]
    assert difference["value"].item() == pytest.approx(differences.mean())
    assert difference["low"].item() < differences.mean() < difference["high"].item()


def test_a_lone_seed_meets_its_own_network_or_else_each_of_the_baselines(folder):
    def lone(name):
        cells = cells_of(folder, name).query("setup == 'loss.alpha=0.3'")
        return cells.filter(like="ts/nll-difference", axis=0).squeeze()

    nll = scores_in(folder).query("metric == 'nll'")
    own = nll[nll["settings"].str.contains('"loss.alpha": 0.3')].set_index("method")["value"]
    gain, lead = lone("gains"), lone("ts")
    assert gain["runs"] == 2
    assert gain["low"] < gain["value"] == pytest.approx(own["ts"] - own["uncalibrated"])
    baselines = nll.query("loss == 'baseline' and method == 'ts'")["value"]
    assert lead["runs"] == 3
    assert lead["value"] == pytest.approx(own["ts"] - baselines.mean())
    # One seed less the mean of two has 1 + 1/2 times the variance of a seed.
    assert lead["high"] - lead["value"] > 1.96 * np.sqrt(1.5 * baselines.var())


def test_models_are_paired_by_split_and_never_averaged_together(folder):
    cells = cells_of(folder, "gps")
    nll = scores_in(folder).query("metric == 'nll' and dataset == 'boston'")
    by_split = nll.pivot_table("value", "split", "method")
    assert cells["value"]["table-gps/tgp/nll"] == pytest.approx(by_split["tgp"].mean())
    d = by_split["tgp"] - by_split["svgp"]
    half = stats.t.ppf(0.975, 1) * np.sqrt(d.var() * (1 / 2 + 1 / 9))
    found = cells.loc["table-gps/tgp/nll-difference", ["low", "high"]]
    assert found.tolist() == pytest.approx([d.mean() - half, d.mean() + half])
    assert "table-gps/svgp/nll-difference" not in cells.index


def test_its_cells_are_explained_and_verified(folder):
    options, cell = ("--study", folder / "tiny.yaml"), "table-gps/tgp/nll-difference"
    text = in_process("explain", cell, *options, cwd=folder).stdout
    assert float(text.split()[2]) == pytest.approx(cells_of(folder, "gps")["value"][cell], 1e-4)
    in_process("verify", *options, cwd=folder)


def test_every_table_is_one_float_with_a_label_of_its_own(folder, tmp_path):
    texts = {p.stem: p.read_text() for p in (folder / "results/tiny/tables").rglob("*.tex")}
    for name, text in texts.items():
        assert text.count(r"\begin{table}") == 1
        assert re.findall(r"\\label{(.*?)}", text) == [f"tab:{name}"]
    main = texts["mnist5k"]
    assert all(part in main for part in (r"\textbf{", "Backbone: lenet5.", "(alpha = 0.3)"))
    assert "Temperature scaling" in main
    assert "Backbone &" not in main
    if shutil.which("pdflatex"):
        start = r"\documentclass{article}\usepackage{graphicx}\begin{document}"
        body = "\\clearpage".join(texts.values())
        (tmp_path / "paper.tex").write_text(rf"{start}{body}\end{{document}}")
        log = execute("pdflatex", "-halt-on-error", "paper.tex", cwd=tmp_path).stdout
        assert "Overfull" not in log
        assert "multiply defined" not in log


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"where": {"method": "tss"}}, "Did you mean 'ts'"),
        ({"baseline": {"method": "mfvilr"}}, "mfvilr"),
        ({"metrics": ["rmse"]}, "rmse"),
        ({"rows": ["method"]}, "named twice"),
        ({"rows": ["seed"]}, "rows"),
        ({"name": "shifts"}, "another table is called"),
        ({"name": "../x"}, "name"),
        ({"where": {"method": "ts", "dataset": "boston"}}, "no result has all"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_runs(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        plan_of(tmp_path, tiny() | {"score_tables": [BEFORE_AND_AFTER | change]})


def test_the_winner_is_the_best_whole_cell_of_its_data_set():
    def row(dataset, value, failed=0):
        measures = [Measure("", "", sign=sign) for sign in (1, -1, 0)]
        cells = [Cell(f"{dataset}{value}{m.sign}", m, value, "", (), failed) for m in measures]
        return Row({"dataset": dataset}, cells)

    rows = [row("a", 1), row("a", 2), row("a", 3, failed=1), row("b", 9), row("b", 8), row("c", 0)]
    table = with_winners(ScoreTable("", ["", "", ""], rows))
    bold = {cell.id for _, cell in table.cells if cell.is_best}
    assert bold == {"a21", "a1-1", "b91", "b8-1"}


def test_a_setting_stands_beside_the_title_of_its_method():
    labels = [
        {"backbone": "a", "loss": "gap", "setup": f"loss.bins=[1, 2], loss.margin={n}, seen=1"}
        for n in (3, 6)
    ]
    rows = [Row(own, [], {"runs": 3}) for own in labels]
    table = for_a_paper(ScoreTable("Scores.", [], rows), {"gap": "Logit gap"})
    assert table.caption == "Scores. Backbone: a. Setup: seen = 1. Runs: 3."
    assert table.rows[1].labels == {"loss": "Logit gap (bins = [1, 2], margin = 6)"}


def test_a_method_keeps_its_marker_whatever_stands_beside_it():
    found = markers({"mine": "mine", "ts, tuned": "ts", "ts, thesis": "ts"})
    assert [found["mine"], found["ts, tuned"]] == [marker("mine"), marker("ts")]
    assert found["ts, thesis"] != found["ts, tuned"]
