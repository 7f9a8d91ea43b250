import shutil

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import wilcoxon
from sklearn.metrics import log_loss

from calibrant.calibrators import TemperatureScaling
from calibrant.config.project import Config, study_file
from calibrant.data.predictions import Logits
from calibrant.errors import InputError
from calibrant.experiments.stages.calibrate import drawn
from calibrant.pipeline.score import Scorer
from calibrant.report.study.exhibits import write_figure
from calibrant.report.study.tables import exhibit_tables
from calibrant.studies.plan import Plan
from tests.files import npz, split_arrays
from tests.helpers import (
    CHECKOUT,
    check_in_browser,
    do_all_jobs,
    execute,
    in_process,
    plan_of,
)
from tests.studies.test_thesis import Invented, cells_of

RATIOS = {"a": 0.5, "b": 1.25, "c": 0.2, "d": 0.9, "e": 0.85, "f": 0.7}  # of sms to ts


def invented(folder, tasks="abcdef", **config):
    files = [
        {"file": str(folder / f"{n}.npz"), "task": t} for n, t in zip(RATIOS, tasks, strict=True)
    ]
    for name in RATIOS:
        (folder / f"{name}.npz").touch()
    calibrators = ["ts", "sms", "mfvilr", {"name": "mfvilr", "recipe": "thesis"}]
    plan = plan_of(folder, {"logits": {"files": files, "calibrators": calibrators}}, **config)

    def score(dataset, method, recipe, **_):
        factors = {"sms": RATIOS[dataset], "uncalibrated": 2}
        return ord(dataset) * (3 if recipe == "thesis" else factors.get(method, 1))

    return Invented(plan, score)


def test_wins_ratios_and_tests_follow_the_scores(tmp_path):
    scorer = invented(tmp_path)
    (table,) = exhibit_tables(scorer.plan.exhibits["leaderboard"], scorer)
    order = ["sms", "ts", "mfvilr", "uncalibrated", "mfvilr thesis"]
    assert [row.labels["method"] for row in table.rows] == order
    cells, logs = cells_of("leaderboard", scorer), np.log([*RATIOS.values()])
    assert cells["sms/wins"].value == pytest.approx((5 + 2 / 4) / 6)
    assert cells["ts/wins"].value == pytest.approx((5 * 2 / 4 + 3 / 4) / 6)  # a tie is no win
    assert [cells[f"{method}/wins"].is_best for method in ("sms", "ts")] == [True, False]
    assert cells["sms/nll-over-ts"].value == pytest.approx(np.exp(logs.mean()))
    assert cells["mfvilr-thesis/nll-over-ts"].interval == pytest.approx((3, 3))
    assert cells["sms/p-ts"].value == pytest.approx(4 * wilcoxon(logs, alternative="less").pvalue)
    assert cells_of("table-logits", scorer)["ts/below-sms"].value == 1
    assert cells_of("table-sets", scorer)["b/ts/nll"].is_best


def test_the_sets_of_one_task_count_as_one(tmp_path):
    cell = cells_of("leaderboard", invented(tmp_path, "aaaaaf"))["sms/p-ts"]
    assert cell.value == 1  # four methods, times a chance of 1/4


def test_a_failed_fit_loses_and_is_counted(tmp_path):
    scorer = invented(tmp_path)
    failed = next(key for key in scorer.plan.runs if key.startswith("a-sms"))
    scorer.states._states[failed] = "failed", "it diverged"
    values = scorer._values
    scorer._values = lambda result, *rest: {} if result.run.id == failed else values(result, *rest)
    cell = cells_of("leaderboard", scorer)["sms/wins"]
    assert cell.value == pytest.approx((4 + 2 / 4) / 6)
    assert cell.text.endswith("(1 of 6 failed)")


def test_the_baseline_is_the_users_choice(tmp_path):
    cells = cells_of("leaderboard", invented(tmp_path, baselines=["uncalibrated"]))
    assert cells["ts/nll-over-uncalibrated"].value == pytest.approx(0.5)
    with pytest.raises(InputError, match="Did you mean 'sms'"):
        invented(tmp_path, baselines=["smss"])


def test_before_any_run_it_says_so(tmp_path):
    plan = Plan(study_file("arena"), Config(results=tmp_path))
    assert len(plan.datasets) == 30
    assert not any(exhibit.is_of_the_thesis for exhibit in plan.exhibits.values())
    study = {"public": ["emotion4", "sst2_gpt2"], "draws": {"rows": [50]}}
    scorer = Scorer(plan_of(tmp_path, {"logits": study}))
    for name, exhibit in scorer.plan.exhibits.items():
        if exhibit.is_figure:
            assert all(path.stat().st_size for path in write_figure(exhibit, scorer))
        else:
            assert {cell.text for cell in cells_of(name, scorer).values()} == {"not run"}


def test_a_study_without_several_sets_has_none(thesis):
    assert "table-zoo" in thesis.exhibits
    assert "leaderboard" not in thesis.exhibits


def test_a_draw_keeps_groups_whole():
    rows = np.arange(60)
    val = Logits(rows, np.full(60, "val"), rows % 2, np.zeros((60, 2)), groups=rows % 12)
    first, second = (drawn(val, 20, repeat) for repeat in (0, 1))
    assert np.unique(first.groups, return_counts=True)[1].tolist() == [5] * 4
    assert set(first.groups) != set(second.groups)


def test_a_plugin_joins_by_one_line_and_the_table_is_fit_for_a_paper(tmp_path):
    arrays = {name: split_arrays(bias=bias) for bias, name in enumerate("abc")}
    files = [str(npz(tmp_path / f"{name}.npz", **own)) for name, own in arrays.items()]
    logits = {"files": files, "calibrators": ["ts"], "draws": {"rows": [40, 9999], "repeats": 2}}
    plugin = CHECKOUT / "examples/shrunk_temperature.py"
    (tmp_path / "config.yaml").write_text(f"plugins: [{plugin}]")
    do_all_jobs(plan := plan_of(tmp_path, {"logits": logits}, [plugin]))
    options = "--study", plan.file, "--dir", tmp_path
    in_process("verify", *options)
    folder = tmp_path / "results/tiny"
    assert "shrunk_ts" in check_in_browser(folder / "report.html")

    def nll(own, rows):
        fitted = TemperatureScaling().fit(own["val_logits"][rows], own["val_labels"][rows])
        return log_loss(own["test_labels"], fitted.predict_proba(own["test_logits"]))

    count = len(arrays["a"]["val_labels"])
    draws = [np.random.RandomState([40, n]).permutation(count).argsort()[:40] for n in (0, 1)]
    logs = [
        np.log(log_loss(own["test_labels"], softmax(own["test_logits"], axis=1)) / nll(own, rows))
        for own in arrays.values()
        for rows in draws
    ]
    text = in_process("explain", "table-rows/uncalibrated/nll-over-ts-40", *options).stdout
    assert float(text.split()[2]) == pytest.approx(np.exp(np.mean(logs)), rel=1e-5)

    latex = (folder / "tables/leaderboard.tex").read_text()
    assert latex.count(r"\begin{table}") == 1
    assert all(part in latex for part in (r"\textbf{", r"\caption{", r"\label{tab:leaderboard}"))
    if shutil.which("pdflatex"):
        for packages in ("", r"\usepackage{graphicx}"):
            paper = rf"\documentclass{{article}}{packages}\begin{{document}}{latex}\end{{document}}"
            (tmp_path / "paper.tex").write_text(paper)
            log = execute("pdflatex", "-halt-on-error", "paper.tex", cwd=tmp_path).stdout
        assert "Overfull" not in log
