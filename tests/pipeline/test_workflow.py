"""The tiny study, through Snakemake."""

import hashlib
import json
import shutil

import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss

from tests.helpers import (
    calibrant,
    check_in_browser,
    computed_since,
    copy_checkout,
    edit,
    scores_in,
    snakemake,
    stamps,
)


def test_every_method_is_scored_and_shows_progress(tiny_run):
    folder, output = tiny_run
    scores = scores_in(folder)
    assert scores["value"].notna().all()
    assert scores.groupby("method")["metric"].count().to_dict() == {
        **dict.fromkeys(["uncalibrated", "ts", "mfvilr"], 2 * 17),
        **dict.fromkeys(["svgp", "tgp", "petgp", "batgp"], 2 * 9),
    }
    assert set(scores["recipe"]) == {"tuned"}
    assert "[gp/boston-svgp-m5-1] run 2 of 2" in output
    assert "(100%) done" in output


def test_a_score_follows_from_the_stored_logits(tiny_run):
    folder, _ = tiny_run
    for score in scores_in(folder).query("metric == 'nll' and dataset == 'mnist5k'").itertuples():
        stored = pd.read_parquet(folder / "results/tiny/runs" / score.run_id / "logits.parquet")
        test = stored.query("split == 'test'")
        probabilities = softmax(test.filter(like="logit_").to_numpy(float), axis=1)
        assert len(test) == 1000
        assert score.value == pytest.approx(log_loss(test["label"], probabilities))


def test_petgp_and_batgp_are_two_predictions_of_one_run(tiny_run):
    scores = scores_in(tiny_run[0]).query("metric == 'nll' and split == 1").set_index("method")
    assert scores.loc["petgp", "run_id"] == scores.loc["batgp", "run_id"]
    assert scores.loc["petgp", "value"] != scores.loc["batgp", "value"]


def test_records_lead_from_each_output_back_to_the_raw_file(tiny_run):
    runs = tiny_run[0] / "results/tiny/runs"
    records = [json.loads(path.read_text()) for path in runs.glob("*/record.json")]
    assert len(records) == 2 + 2 + 4 + 6
    for record in records:
        files = record["inputs"] | {
            f"{record['run_id']}/{n}": c for n, c in record["outputs"].items()
        }
        for name, checksum in files.items():
            assert hashlib.sha256((runs / name).read_bytes()).hexdigest() == checksum
        assert len(record["sources" if record["stage"] == "data" else "inputs"]) == 1
        assert (record["status"], record["device"]) == ("done", "cpu")
        assert record["environment"]["versions"]["torch"]
        assert record["environment"]["threads"] == "1"


def test_a_second_run_does_no_job(tiny_run):
    folder, _ = tiny_run
    process = calibrant(
        "run", "--study", folder / "../" / folder.name / "tiny.yaml", "--dir", folder
    )
    assert "Nothing to be done" in process.stderr


def test_the_report_loads_cleanly_in_a_browser(tiny_run):
    text = check_in_browser(tiny_run[0] / "results/tiny/report.html")
    assert "<script>alert(1)</script> & $5" in text
    assert "mnist5k: classification" in text
    assert "boston: regression" in text


def test_changed_and_deleted_runs_are_remade_without_snakemakes_metadata(finished):
    before, expected = stamps(finished), scores_in(finished)
    (deleted,) = (finished / "results/tiny/runs").glob("boston-svgp-m5-split2-*")
    shutil.rmtree(deleted)
    edit(finished / "tiny.yaml", "draws: 10", "draws: 11")
    calibrant("run", "--study", "tiny.yaml", "--", "--until", "score", cwd=finished)
    assert computed_since(finished, before) == [
        "boston-svgp-m5-split2",
        "mnist5k-lenet5-baseline-seed1-mfvilr",
        "mnist5k-lenet5-mixup-seed1-mfvilr",
    ]
    # The remade run had a job to itself this time, and gives the same numbers.
    unchanged = "method != 'mfvilr'"
    pd.testing.assert_frame_equal(
        scores_in(finished).query(unchanged), expected.query(unchanged), check_exact=True
    )


def test_an_edit_to_a_calibrator_and_a_plot_retrains_no_network(finished):
    env, before = copy_checkout(finished), stamps(finished)
    old_scores = scores_in(finished)
    edit(finished / "src/calibrant/calibrators/residual.py", "= 0.3", "= 0.2")
    edit(finished / "src/calibrant/report/style.py", "#0072b2", "#0072b3")
    edit(finished / "src/calibrant/training/loop.py", "network.train()", "network.train()  # hm")
    process = snakemake("all", "--cores", "2", "--config", "study=tiny.yaml", cwd=finished, env=env)
    assert "rule train:" not in process.stderr
    assert "rule figures:" in process.stderr
    assert [name.rpartition("-")[2] for name in computed_since(finished, before)] == ["mfvilr"] * 2
    assert set(old_scores["method"][old_scores["value"] != scores_in(finished)["value"]]) == {
        "mfvilr"
    }
