"""Times and memory from counted operations, and the plans that rest on them."""

import re
from dataclasses import replace

import pytest

from calibrant.audit.costs import costs_of
from calibrant.audit.status import describe_plan, describe_status
from calibrant.calibrators import bayesian, ensemble
from calibrant.config.cluster import minutes_of
from calibrant.config.project import Config, study_file
from calibrant.pipeline.estimates import Estimates
from calibrant.pipeline.locking import job_lock, study_lock
from calibrant.pipeline.reuse import States
from calibrant.registry.catalogue import Catalogue
from calibrant.store.checkpoints import CheckpointFile
from calibrant.store.records import read_record, write_record
from calibrant.studies import work
from calibrant.studies.plan import Plan
from calibrant.thesis.claims import CLAIMS
from calibrant.thesis.verdicts import FEWEST_DATASETS
from tests.files import npz, split_arrays
from tests.helpers import CHECKOUT, plan_of
from tools.count_operations import counted

CATALOGUE = Catalogue()


@pytest.mark.parametrize(
    ("name", "side", "multiply_adds"),  # as torchvision publishes them
    [("resnet18", 224, 1.81e9), ("resnet50", 224, 4.09e9), ("densenet121", 224, 2.83e9)],
)
def test_the_counts_are_the_published_ones(name, side, multiply_adds):
    assert work.forward_pass(name, side)[0] == pytest.approx(2 * multiply_adds, rel=0.01)


def test_every_backbone_is_counted_as_it_now_is():
    assert all(work.forward_pass(entry.name, 32) for entry in CATALOGUE.entries("backbone"))
    for name in ("resnet7", "wrn16_4"):
        mflop, kilobytes, tensors, weights = counted(CATALOGUE, name, 32)
        assert work.forward_pass(name, 32) == (1e6 * mflop, 1e3 * kilobytes, tensors, 1e3 * weights)


def test_the_calibrators_are_counted_with_their_own_defaults():
    own = {name: CATALOGUE.find("calibrator", name).load() for name in work.NEURAL}
    for name, (hidden, samples, epochs) in work.NEURAL.items():
        is_bayesian = own[name].__module__ == bayesian.__name__
        settings = own[name].PUBLISHED if is_bayesian else ensemble.THESIS
        assert (hidden, epochs) == (settings.hidden, sum(n for n, _ in settings.stages))
        assert samples == (settings.samples if is_bayesian else 2 * own[name].members)


def test_a_time_limit_follows_the_work_and_the_card_unless_it_is_given(tmp_path):
    def minutes(loss="baseline", given=None, **config):
        block = {"datasets": "cifar10", "backbones": "wrn28_10", "losses": loss}
        resources = {"train": {"device": "cuda"} | (given or {})}
        plan = plan_of(tmp_path, {"networks": block, "resources": resources}, **config)
        return plan.resources(plan.results[0].run).minutes

    arithmetic = 200 * 50_000 * 3 * 11.9e9 / 20e12 / 60
    assert 3 * arithmetic < minutes() < 3.2 * arithmetic
    assert minutes("arc_mixup") / minutes() == pytest.approx(3, rel=0.01)
    assert minutes(gpu_tflops=10) / minutes() == pytest.approx(2, rel=0.05)
    assert minutes(given={"minutes": 7}) == 7


def test_a_job_asks_for_the_memory_of_its_last_fallback(thesis):
    labels = {f"{name}-densenet121-arc_mixup-seed1" for name in ("cars", "cifar10")}
    small, large = list(
        {r.label: thesis.resources(r) for r in thesis.runs.values() if r.label in labels}.values()
    )
    activations = 3 * 128 * work.forward_pass("densenet121", 224).saved_bytes / 2
    assert small.memory_mb < 20_000 < activations / 1e6 < large.memory_mb


def test_the_plan_says_how_much_disk_the_weights_take(tmp_path):
    block = {"datasets": "cifar10", "backbones": "resnet18", "seeds": "1-10"}
    kept, dropped = (
        describe_plan(plan_of(tmp_path, {"networks": block, "keep_weights": keep}), False)
        for keep in (True, False)
    )
    assert f"weights take {10 * 4 * 11.17e6 / 1e9:.2f} GB" in kept  # its published parameters
    assert "weights take" not in dropped


def test_a_target_needs_its_own_jobs_alone(thesis):
    runs = [run for job in thesis.jobs_for(["table_3_1"]) for run in job.runs]
    assert {run.stage for run in runs} == {"data", "weights", "train"}
    assert {run.origin.label for run in runs if run.stage == "train"} == {
        "cifar10", "cifar100", "svhn", "birds", "cars"
    }  # fmt: skip
    with pytest.raises(ValueError, match="table_3_1"):
        thesis.jobs_for(["table_31"])


def test_the_short_study_can_decide_every_claim_within_100_gpu_hours(tmp_path):
    plan = Plan(study_file("thesis-short"), Config(results=tmp_path))
    costs = costs_of(list(plan.runs.values()), States(plan))
    assert 0 < sum(cost.gpu_hours for cost in costs.values()) < 100
    for test in (test for claim in CLAIMS for test in claim.tests):
        column, datasets = "loss" if test.part == "chapter3" else "method", []
        for rival, _, count in (name.partition(" at ") for name in (test.first, test.second)):
            own = [r.labels for r in plan.parts[test.part] if r.labels[column] == rival]
            datasets.append({r["dataset"] for r in own if not count or r["inducing"] == int(count)})
        assert len(datasets[0] & datasets[1]) >= FEWEST_DATASETS


def finish(plan, run, seconds, peak):
    """As if that run had taken so long, and so much memory."""
    sample = read_record(CHECKOUT / "tests/formats/record-2.json")
    measured = {"seconds": seconds, "environment": {"peak_memory_mb": peak}, "device": "cpu"}
    write_record(plan.layout.record(run.id), replace(sample, status="done", **measured))


@pytest.mark.parametrize(
    ("stated", "expected"),
    [({}, (3 * 4 * 5 + 10, 1.5 * 800 + 1000)), ({"minutes": 7, "memory_mb": 99}, (4 * 7, 99))],
)
def test_requests_learn_from_runs_of_their_kind_unless_they_are_stated(tmp_path, stated, expected):
    block = {"datasets": "boston", "models": ["svgp", "tgp"], "inducing": 5, "splits": "1-4"}
    plan = plan_of(tmp_path, {"gps": block, "resources": {"gp": stated}})
    svgp, tgp = (plan.jobs[f"gp/boston-{model}-m5-1"] for model in ("svgp", "tgp"))
    finish(plan, svgp.runs[0], 200, 800)
    finish(plan, svgp.runs[1], 400, 700)
    estimates = Estimates(plan).learn(plan.runs.values())
    assert estimates.request(svgp) == expected
    assert estimates.request(tgp) == (tgp.resources.minutes, tgp.resources.memory_mb)
    assert estimates.seconds(svgp.runs[3]) == 300


def test_a_time_limit_is_never_given_as_an_estimate(tmp_path):
    file = npz(tmp_path / "a.npz", **split_arrays())
    plan = plan_of(tmp_path, {"logits": {"files": str(file), "calibrators": "ts"}})
    text = describe_plan(plan, False)
    assert re.search(r"\nall +2 +\? +\? +0.0 +2\n", text)
    assert "only time limits, which come to 20 minutes" in text
    assert "Left:" not in describe_status(plan, False)


def test_status_shows_the_running_jobs_and_the_time_that_is_left(tmp_path):
    block = {"datasets": "boston", "models": "svgp", "inducing": 5, "splits": "1-5"}
    plan = plan_of(tmp_path, {"gps": block, "resources": {"gp": {"minutes": 120}}})
    first, *others = (job for job in plan.batches.values() if job.needs)
    finish(plan, first.runs[0], 3 * 3600, 500)  # with other code, so that it too is left to do
    assert "Left: about 15 hours, with jobs running 1 at a time" in describe_status(plan, False)
    saved = CheckpointFile(plan.layout.checkpoint(others[0].runs[0].id), "key", 1)
    saved.earlier_seconds = 3600
    saved.save({})
    with study_lock(plan.layout), job_lock(plan.layout, first.name):
        with job_lock(plan.layout, others[0].name):
            text = describe_status(plan, False)
        assert f"Running:\n  {first.name}\n  {others[0].name}\n\n" in text
        assert "Left: about 7 hours, with jobs running 2 at a time" in text
        assert "No Snakemake" not in text


def test_slurms_times_are_read_as_slurm_reads_them():
    times = {
        "90": 90,
        "90:30": 91,
        "4:00:00": 240,
        "2-12": 3600,
        "1-0:30": 1470,
        "1-00:00:00": 1440,
    }
    assert {time: minutes_of(time) for time in times} == times
    assert minutes_of("infinite") is minutes_of("4h") is None
