"""`status`, `plan`, `explain`, `verify`, `rerun` and `keep`, on the tiny study."""

import os
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from calibrant.audit.explain import explanation
from calibrant.audit.status import describe_plan, describe_status
from calibrant.audit.verify import Verification
from calibrant.errors import InputError
from calibrant.pipeline.amend import keep, runs_to_refit
from calibrant.pipeline.execute import do_job, summarise
from calibrant.store.files import checksum
from calibrant.store.records import read_record
from tests.helpers import (
    calibrant,
    check_in_browser,
    computed_since,
    do_all_jobs,
    edit,
    in_browser,
    in_process,
    plan_of,
    scores_in,
    stamps,
    tiny,
    write_study,
)

TS = "mnist5k/lenet5/mixup/ts/tuned/ece"
SVGP = "boston/m5/svgp/tuned/nll"
SHIFT = """
from calibrant import register
from calibrant.calibrators import Calibrator

@register("calibrator", "shrunk")
class Shrunk(Calibrator):
    def learn(self, held_out, train):
        pass

    def recalibrate(self, logits):
        return logits / 2
"""


def folder_of(folder, run):
    (path,) = (folder / "results/tiny/runs").glob(f"{run}-??????????")
    return path


def faults_in(folder, **options):
    return list(Verification(plan_of(folder, **options)).faults())


def words(text, start):
    return next(line for line in text.splitlines() if line.startswith(start)).split()


def test_explain_leads_from_the_value_to_the_raw_file_and_the_command(finished):
    plan = plan_of(finished)
    text = explanation(plan, TS)
    (score,) = scores_in(finished).query("loss == 'mixup' and method == 'ts' and metric == 'ece'")[
        "value"
    ]
    assert text.startswith(f"{TS} = {score!r}")
    assert f"test ece of ts = {score!r}" in text
    runs = [
        folder_of(finished, "mnist5k" + name)
        for name in ("-lenet5-mixup-seed1-ts", "-lenet5-mixup-seed1", "")
    ]
    assert [
        line.split(":")[0].strip() for line in text.splitlines() if line.endswith(": done")
    ] == [run.name for run in runs]
    (raw,) = read_record(runs[-1] / "record.json").sources
    assert f"raw file {raw}  sha256 {checksum(Path(raw))}" in text
    assert text.splitlines()[-1].startswith(f"  calibrant rerun {TS} --study ")
    with pytest.raises(InputError, match=f"Did you mean {SVGP}"):
        explanation(plan, "boston/m5/svgp/nll")


def test_verify_passes_on_a_copy_without_its_study_and_catches_one_changed_byte(tiny_run, tmp_path):
    copy = shutil.copytree(tiny_run[0] / "results/tiny", tmp_path / "else where")
    before = {path: path.stat().st_mtime_ns for path in copy.rglob("*")}
    cells = sum(len(pd.read_csv(path)) for path in copy.glob("tables/*.csv"))
    assert f"{cells} cells: all is as recorded" in in_process("verify", "--dir", copy).stdout
    assert before == {path: path.stat().st_mtime_ns for path in copy.rglob("*")}
    (path,) = copy.glob("runs/boston-svgp-m5-split2-*/svgp.parquet")
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    fault, _ = in_process("verify", "--dir", copy, status=1).stdout.splitlines()
    assert fault.split()[:2] == ["altered", f"{path.relative_to(copy)}:"]


@pytest.mark.parametrize("with_manifests", [True, False])
def test_verify_catches_one_edited_table_value(finished, with_manifests):
    tables = finished / "results/tiny/tables"
    value = pd.read_csv(tables / "boston.csv", index_col="cell", dtype=str).at[SVGP, "value"]
    edit(tables / "boston.csv", value, str(float(value) + 1e-6))
    edit(tables / "mnist5k.md", "| ts | tuned | ", "| ts | tuned | 1")
    if not with_manifests:
        shutil.rmtree(finished / "results/tiny/jobs")
    subjects = {fault.subject for fault in faults_in(finished)} - {"tables/boston.csv"}
    assert subjects == {f"cell {SVGP}", "tables/mnist5k.md"}


def test_verify_names_what_is_missing_or_altered_and_nothing_after_it(finished):
    gone, edited = (folder_of(finished, f"boston-{m}-m5-split1") for m in ("svgp", "tgp"))
    shutil.rmtree(gone)
    edit(edited / "record.json", '"device": "cpu"', '"device": "cuda"')
    assert [fault[:2] for fault in faults_in(finished)] == [
        ("missing", f"runs/{gone.name}/record.json"),
        ("altered", f"runs/{edited.name}/record.json"),
    ]


def test_rerun_refits_one_cells_runs_and_leaves_the_study_finished(finished):
    shutil.rmtree(folder_of(finished, "boston-tgp-m5-split1"))  # which it must not remake
    before = stamps(finished)
    output = calibrant("rerun", TS, "--study", "tiny.yaml", cwd=finished).stdout
    assert computed_since(finished, before) == ["mnist5k-lenet5-mixup-seed1-ts"]
    assert words(output, "  old")[1] == words(output, "  new")[1].rstrip(",")
    assert "1 of 2 not run" in (finished / "results/tiny/tables/boston.md").read_text()
    assert faults_in(finished) == []
    resumed = calibrant("run", "--study", "tiny.yaml", cwd=finished).stderr
    assert "(Rule: gp)" in resumed
    assert "(Rule: calibrate)" not in resumed


def test_rerun_retrains_the_network_only_when_asked(finished):
    plan = plan_of(finished)
    (ts,) = (run.id for run in plan.runs.values() if run.label.endswith("mixup-seed1-ts"))
    assert [run.stage for run in runs_to_refit(plan, [ts], True)] == ["train", "calibrate"]
    shutil.rmtree(folder_of(finished, "mnist5k-lenet5-mixup-seed1"))
    with pytest.raises(InputError, match="Add --network"):
        runs_to_refit(plan, [ts], False)


def test_a_plugin_joins_by_itself_and_can_be_kept_after_a_harmless_change(finished):
    plugin, before = finished / "mine.py", stamps(finished)
    plugin.write_text(SHIFT)
    assert words(describe_plan(plan_of(finished, plugins=[plugin]), False), "all")[1] == "2"
    do_all_jobs(plan_of(finished, plugins=[plugin]))
    assert [name.rpartition("-")[2] for name in computed_since(finished, before)] == ["shrunk"] * 2
    assert (
        "mnist5k/lenet5/mixup/shrunk/tuned/nll"
        in (finished / "results/tiny/report.html").read_text()
    )

    edit(plugin, "logits / 2", "0.5 * logits")
    plan = plan_of(finished, plugins=[plugin])
    assert "calibrate: its code has changed" in describe_plan(plan, False)
    assert words(describe_status(plan, False), "calibrate") == ["calibrate", "4", "0", "2", "0"]
    assert [fault.kind for fault in faults_in(finished, plugins=[plugin])] == ["stale"] * 2
    assert keep(plan, ["train"], "") == []
    kept = keep(plan, ["shrunk"], "the same, spelled otherwise")
    assert describe_plan(plan, False) == "Every run is up to date."
    assert faults_in(finished, plugins=[plugin]) == []
    assert read_record(plan.layout.record(kept[0].id)).kept[0]["note"].startswith("the same")
    assert "spelled otherwise" in explanation(plan, "mnist5k/lenet5/mixup/shrunk/tuned/nll")

    edit(plugin, "    def learn", "    masks: bool = False\n\n    def learn")
    edit(plugin, "class Shrunk", "@dataclass(kw_only=True)\nclass Halved")
    assert keep(plan_of(finished, plugins=[plugin]), [], "a changed default") == []


def test_verify_tells_a_table_that_is_out_of_date_from_an_edited_one(tmp_path):
    plan = plan_of(tmp_path, {"toy": {"hidden": 0, "steps": 8}, "exhibits": True})
    do_job(plan, "exhibit/table-toy")
    do_job(plan, "toy/toy-1")
    assert [fault[:2] for fault in faults_in(tmp_path)] == [("stale", "tables/table-toy.csv")]
    do_job(plan, "exhibit/table-toy")
    assert faults_in(tmp_path) == []
    edit(plan.layout.tables / "table-toy.csv", "hmc,ece,0.", "hmc,ece,1.")
    assert ("altered", "cell table-toy/0/16.0/hmc/ece") in [f[:2] for f in faults_in(tmp_path)]


def test_a_crashed_run_leaves_its_neighbours_and_a_report_that_shows_the_gap(finished):
    (finished / "mine.py").write_text(SHIFT.replace("pass", "raise KeyError('<b>oops')"))
    (finished / "config.yaml").write_text("study: tiny.yaml\nplugins: mine.py")
    study = tiny()
    study["networks"][0]["calibrators"] += ["shrunk", "vs"]
    write_study(finished, study)
    assert "The report of what did finish" in calibrant("run", cwd=finished, status=1).stderr
    statuses = scores_in(finished).groupby("method")["status"].first()
    assert statuses[["shrunk", "vs"]].tolist() == ["failed", "done"]
    text = check_in_browser(finished / "results/tiny/report.html")
    assert "shrunk\ttuned\tfailed" in text
    assert "KeyError: '<b>oops'" in text
    plan = plan_of(finished, plugins=[finished / "mine.py"])
    assert words(describe_status(plan, False), "all")[2] == "2"
    assert "it failed, and is tried again" in describe_plan(plan, False)


def test_a_report_can_be_made_before_anything_has_run(tmp_path):
    plan = plan_of(tmp_path, tiny())
    summarise(plan)
    assert set(scores_in(tmp_path)["status"]) == {"waiting"}
    assert "| svgp | tuned | not run |" in (plan.layout.tables / "boston.md").read_text()
    assert faults_in(tmp_path) == []


def test_the_report_sorts_and_a_cell_opens_its_provenance(tiny_run):
    with in_browser(tiny_run[0] / "results/tiny/report.html") as page:
        table = page.locator("#data-boston table").first
        table.get_by_role("button", name="RMSE").click()
        shown = table.locator("[data-cell$='/rmse']").all_inner_texts()
        assert shown == sorted(shown, key=lambda text: float(text.split()[0]))
        table.get_by_role("button", name="RMSE").click()
        assert table.locator("[data-cell$='/rmse']").all_inner_texts() == shown[::-1]
        page.click(f"[data-cell='{SVGP}']")
        for depth in (1, 2):
            page.locator("dialog " + "details " * depth + "> summary").first.click()
        (raw,) = read_record(folder_of(tiny_run[0], "boston") / "record.json").sources.values()
        page.get_by_text(raw).wait_for()
        assert f"calibrant rerun {SVGP}" in page.inner_text("dialog")


def test_a_cell_lists_its_runs_scores_and_its_command_can_be_taken(tiny_run):
    scores = scores_in(tiny_run[0]).query("method == 'svgp' and metric == 'nll' and inducing == 5")
    with in_browser(tiny_run[0] / "results/tiny/report.html") as page:
        page.click(f"[data-cell='{SVGP}']")
        shown = page.locator("dialog summary").all_inner_texts()
        assert shown == [f"{row.run_id} · {row.value:.3f}" for row in scores.itertuples()]

        _, *explain = shlex.split(page.locator("dialog code").first.inner_text())
        assert in_process(*explain, cwd=tiny_run[0]).stdout.startswith(f"{SVGP} = ")

        page.locator("dialog code").last.hover()
        page.mouse.down()
        page.mouse.move(1, 1)
        page.mouse.up()
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page.get_by_role("button", name="Copy").last.click()
        page.get_by_text("Copied").wait_for()
        assert page.evaluate("navigator.clipboard.readText()").startswith(f"calibrant rerun {SVGP}")
        page.mouse.click(1, 1)
        assert not page.is_visible("dialog")


def test_the_report_names_winners_and_marks_warnings_at_their_numbers(finished):
    (finished / "mine.py").write_text(SHIFT.replace("pass", "__import__('warnings').warn('Hm.')"))
    study = tiny()
    study["networks"][0]["calibrators"] = ["shrunk"]
    plan = plan_of(finished, study, [finished / "mine.py"])
    do_all_jobs(plan)
    nll = scores_in(finished).query("dataset == 'boston' and metric == 'nll'")
    with in_browser(plan.layout.report) as page:
        best = nll.groupby(["method", "inducing"])["value"].mean().idxmin()[0]
        assert f" models, {best} " in page.inner_text("#data-boston .verdict b")
        marked = page.locator("#data-mnist5k td.warned button")
        cells = marked.evaluate_all("buttons => buttons.map(button => button.dataset.cell)")
        assert {cell.split("/")[3] for cell in cells} == {"shrunk"}


def test_on_a_phone_the_names_stay_in_view_and_a_figure_grows(tiny_run):
    with in_browser(tiny_run[0] / "results/tiny/report.html") as page:
        page.set_viewport_size({"width": 390, "height": 800})
        table = page.locator("#data-mnist5k .scrolls").first
        assert table.evaluate("table => (table.scrollLeft = 9999, table.scrollLeft)") > 100
        assert table.locator("td.names").first.bounding_box()["x"] >= 0
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        image = page.locator("img").first
        image.click()
        assert image.bounding_box()["width"] > 390
        page.keyboard.press("ArrowRight")
        page.wait_for_function("document.querySelector('figure label').scrollLeft > 0")
        losses = table.locator("td.names").evaluate_all("all => all.map(td => td.dataset.also)")
        assert set(losses) == {"baseline", "mixup"}

        page.set_viewport_size({"width": 390, "height": 300})
        page.click(f"[data-cell='{SVGP}']")
        assert page.locator("dialog").evaluate("own => (own.scrollTop = 999, own.scrollTop)") > 50
        assert page.get_by_role("button", name="Close").bounding_box()["y"] > 0


def test_the_plan_of_the_thesis_has_its_costs_and_the_files_to_supply(
    thesis, monkeypatch, tmp_path
):
    monkeypatch.setenv("CALIBRANT_CACHE", str(tmp_path))
    text = describe_plan(thesis, False)
    runs, gpu_hours, *_ = (float(word.replace(",", "")) for word in words(text, "all")[1:])
    on_gpu = [
        needs for needs in map(thesis.resources, thesis.runs.values()) if needs.device == "cuda"
    ]
    assert runs == len(thesis.runs)
    limits = sum(needs.minutes for needs in on_gpu) / 60
    assert 3 * gpu_hours == pytest.approx(limits, rel=0.05)
    assert "cars: cars_train.tgz, TO SUPPLY BY HAND" in text


def test_an_installed_packages_entry_point_joins_and_is_watched(tmp_path):
    site = tmp_path / "site"
    for name, text in {
        "theirs/__init__.py": "import torch",
        "theirs/methods.py": "from theirs.numbers import TWO\n" + SHIFT.replace("/ 2", "/ TWO"),
        "theirs/numbers.py": "TWO = 2",
        "theirs-1.dist-info/METADATA": "Name: theirs\nVersion: 1",
        "theirs-1.dist-info/entry_points.txt": "[calibrant.plugins]\nany = theirs.methods",
    }.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)
    (tmp_path / "rows.csv").write_text("label,logit_0,logit_1\n" + "0,2,0\n1,1,0\n1,0,3\n" * 9)
    write_study(tmp_path, {"logits": {"files": "rows.csv", "calibrators": "ts"}})
    options = {"cwd": tmp_path, "env": {"PYTHONPATH": os.fspath(site)}}
    calibrant("run", "--study", "tiny.yaml", "--", "--until", "score", **options)
    assert set(scores_in(tmp_path)["method"]) == {"uncalibrated", "ts", "shrunk"}
    edit(site / "theirs/numbers.py", "2", "3")
    assert "rows-shrunk" in calibrant("status", **options).stdout.partition("Stale:")[2]
    assert "Kept 1 runs" in calibrant("keep", **options).stdout
    planned = calibrant("run", "--study", "tiny.yaml", "--", "-n", **options).stdout
    assert ("rule score:" in planned, "rule calibrate:" in planned) == (True, False)
