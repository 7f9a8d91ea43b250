"""Kept weights, and further test sets: shifts, a second folder, and unfamiliar images."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from scipy.special import log_softmax, softmax
from sklearn.metrics import log_loss, roc_auc_score

import calibrant
from calibrant.audit.explain import explanation
from calibrant.audit.verify import Verification
from calibrant.errors import InputError
from calibrant.metrics import Categorical, unfamiliar_auroc
from calibrant.pipeline.amend import runs_to_refit
from calibrant.pipeline.execute import do_job
from calibrant.pipeline.reuse import States
from calibrant.pipeline.score import Scorer
from calibrant.registry import load
from calibrant.registry.catalogue import Catalogue
from calibrant.report.study.evidence import Evidence
from calibrant.report.study.shift_figure import against_severity
from calibrant.store.records import read_record
from tests.helpers import computed_since, plan_of, scores_in, stamps
from tests.pipeline.test_networks import PLUGIN, output, runs_of, scored
from tools.quotes import cells_in

MORE = """
from calibrant.calibrators import Calibrator

@register("dataset", "stripes", family="images")
def stripes():
    pixels = np.random.default_rng(1).integers(256, size=(40, 1, 1, 24), dtype=np.uint8)
    return Images(pixels.repeat(20, 2), np.arange(40) % 5, np.arange(40) >= 20)

@register("shift", "negative")
def negative():
    return lambda pixels: 255 - pixels

@register("calibrator", "unsaved")
class Unsaved(Calibrator):
    def learn(self, held_out, train):
        self.map_ = lambda logits: logits / 2

    def recalibrate(self, logits):
        return self.map_(logits)
"""
NETWORKS = {
    "datasets": "shades",
    "plugins": [],
    "backbones": [{"name": "convnet4", "dropout": 0.2}],
    "validation": 30,
    "training": {"epochs": 3, "batch_size": 20, "learning_rate": 0.02, "crop": 14},
}
METHODS = {"seeds": "1-2", "calibrators": "ts", "ensembles": 2, "mc_dropout": 3}


def planned(folder, study=None, **block):
    (folder / "mine.py").write_text(PLUGIN + MORE)
    return plan_of(folder, {"networks": [NETWORKS | block]} | (study or {}), [folder / "mine.py"])


def write_folder(folder, pixels, labels):
    for row, (image, label) in enumerate(zip(pixels, labels, strict=True)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.transpose(1, 2, 0)).save(folder / f"{label}/{row:03}.png")


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    """Further test sets are added to a study that has run."""
    folder = tmp_path_factory.mktemp("shifts")
    plan = scored(planned(folder, **METHODS))
    do_job(plan, "tables")
    before, table = stamps(folder), (plan.layout.tables / "shades.csv").read_text()
    images = output(plan, runs_of(plan, "data")[0], "data.safetensors")
    kept = images.is_test & (images.labels > 0)  # so that the folder lacks the first class
    write_folder(folder / "again", images.pixels[kept], images.labels[kept])
    shifts = ["noise", "negative", {"folder": str(folder / "again"), "size": 16}]
    plan = planned(folder, **METHODS, shifts=shifts, unfamiliar=["stripes", "shades"])
    for name in plan.batches:
        do_job(plan, name)
    for name in ("score", "tables", "exhibit/figure-shifts"):
        do_job(plan, name)
    assert all(
        "-on-" in run or run in ("again", "stripes") for run in computed_since(folder, before)
    )
    assert (plan.layout.tables / "shades.csv").read_text() == table
    return plan


def logits_of(plan, method, shift=None, seed=1):
    wanted = {"method": method, "shift": shift, "seed": seed}
    (result,) = (r for r in plan.results if all(r.labels.get(k) == v for k, v in wanted.items()))
    return output(plan, result.run, result.file).of("test", "unfamiliar")


def nll_of(plan, method, shift, seed):
    own = logits_of(plan, method, shift, seed)
    return log_loss(own.labels, softmax(own.logits.astype(float), axis=1), labels=range(3))


def test_a_loaded_network_gives_the_runs_logits_on_any_images(plan):
    run = runs_of(plan, "train")[0]
    images = output(plan, run.parent, "data.safetensors")
    x = torch.tensor(images.pixels[images.is_test]) / 255
    network = calibrant.load_network(plan.layout.run(run.id))
    with torch.no_grad():
        for shift, shown in {None: x, "negative": 1 - x}.items():
            expected = logits_of(plan, "uncalibrated", shift).logits
            np.testing.assert_allclose(network(shown), expected, atol=1e-4)


def test_altered_weights_and_other_folders_are_refused(plan, tmp_path):
    first, second = (plan.layout.run(run.id) for run in runs_of(plan, "train"))
    copy = shutil.copytree(first, tmp_path / "copy")
    shutil.copy(second / "network.safetensors", copy)
    calibrator = plan.layout.run(runs_of(plan, "calibrate")[0].id)
    for folder, said in {
        copy: "not the file",
        calibrator: "kept no",
        tmp_path: "no record",
    }.items():
        with pytest.raises(InputError, match=said):
            calibrant.load_network(folder)


@pytest.mark.parametrize("shift", ["noise-3", "again", "stripes"])
def test_calibrators_and_ensembles_are_applied_unchanged(plan, shift):
    record = read_record(plan.layout.record(runs_of(plan, "calibrate")[0].id))
    members = [logits_of(plan, "uncalibrated", shift, seed).logits for seed in (1, 2)]
    scaled = log_softmax(members[0] / record.fitted["temperature"], axis=1)
    np.testing.assert_allclose(logits_of(plan, "ts", shift).logits, scaled, rtol=1e-4, atol=1e-5)
    mean = softmax(members, axis=2).mean(0)
    np.testing.assert_allclose(np.exp(logits_of(plan, "ensemble", shift).logits), mean, atol=1e-5)
    assert logits_of(plan, "mc_dropout", shift).logits.shape == members[0].shape


def test_a_second_folders_classes_are_matched_by_name(plan):
    clean, again = (logits_of(plan, "uncalibrated", shift) for shift in (None, "again"))
    order = np.argsort(clean.labels, kind="stable")[10:]
    np.testing.assert_array_equal(again.labels, clean.labels[order])
    np.testing.assert_allclose(again.logits, clean.logits[order], atol=1e-5)


def test_the_scores_and_cells_are_those_of_the_predictions(plan):
    cells, row = cells_in(plan.layout.root), "table-shifts/shades/convnet4/baseline/uncalibrated"
    plain, scaled = (
        np.mean([nll_of(plan, method, f"noise-{n}", seed) for n in "123" for seed in (1, 2)])
        for method in ("uncalibrated", "ts")
    )
    assert cells.at[f"{row}/noise/nll", "value"] == pytest.approx(plain)
    difference = cells.loc[f"{row}/noise/nll-difference"]
    assert difference["low"] < difference["value"] == pytest.approx(plain - scaled)

    scores = scores_in(plan.file.parent).query(
        "shift == 'stripes' and method == 'ts' and seed == 1"
    )
    own = logits_of(plan, "ts", "stripes")
    expected = roc_auc_score(own.splits == "unfamiliar", -own.logits.max(1))
    assert dict(zip(scores["metric"], scores["value"], strict=True)) == {
        "unfamiliar_auroc": pytest.approx(expected, abs=0.01)
    }
    assert len(own.labels) == 30 + 20


def test_the_figure_draws_the_seeds_that_have_run_and_names_no_other_line(plan):
    wider = METHODS | {"seeds": "1-3", "calibrators": ["ts", "vs"], "shifts": "noise"}
    (plan.file.parent / "wider").mkdir()
    shutil.copytree(plan.layout.root.parent, plan.file.parent / "wider/results")
    plan = planned(plan.file.parent / "wider", **wider)
    figure, _ = against_severity(Evidence(plan.exhibits["figure-shifts"], Scorer(plan)))
    names = [text.get_text() for text in figure.legends[0].get_texts()]
    assert "baseline + vs" not in names
    shifts = None, "noise-1", "noise-2", "noise-3"
    expected = [np.mean([nll_of(plan, "ts", shift, seed) for seed in (1, 2)]) for shift in shifts]
    line = figure.axes[2].lines[names.index("baseline + ts")]
    np.testing.assert_allclose(line.get_ydata(), expected, rtol=1e-6)


def test_a_crowded_figure_has_the_same_lines_in_two_rows(plan, monkeypatch):
    def panels():
        figure, _ = against_severity(Evidence(plan.exhibits["figure-shifts"], Scorer(plan)))
        return figure.axes[2::3]

    (whole,) = panels()
    monkeypatch.setattr("calibrant.report.study.shift_figure.MOST_LINES", 1)
    upper, lower = panels()
    assert upper.get_ylim() == lower.get_ylim() == pytest.approx(whole.get_ylim())
    assert {line.get_linestyle() for line in upper.lines} == {"-"}
    assert "-" not in {line.get_linestyle() for line in lower.lines}
    drawn = [sorted(tuple(line.get_ydata()) for line in a.lines) for a in (whole, upper, lower)]
    assert drawn[0] == sorted(drawn[1] + drawn[2])


def test_a_cell_is_explained_verified_and_rerun(plan):
    cell = "table-shifts/shades/convnet4/baseline/ts/negative/ece"
    text = explanation(plan, cell)
    assert "shift=negative()" in text
    assert "network.safetensors  sha256" in text
    assert list(Verification(plan).faults()) == []
    run_ids = cells_in(plan.layout.root).at[cell, "run_ids"].split()
    stages = [{run.stage for run in runs_to_refit(plan, run_ids, whole)} for whole in (False, True)]
    assert stages == [{"apply"}, {"train", "calibrate", "predict", "apply"}]


def test_weights_can_be_left_out_and_such_a_run_stays_valid(tmp_path):
    plan = scored(planned(tmp_path, {"keep_weights": False}, calibrators="unsaved"))
    assert not any(plan.layout.root.glob("runs/*/network.safetensors"))
    before = stamps(tmp_path)
    plan = scored(planned(tmp_path, shifts="negative"))
    assert computed_since(tmp_path, before) == ["shades-convnet4-baseline-seed1-on-negative"]
    assert "kept no network.safetensors. Make it again" in States(plan).why(
        *runs_of(plan, "predict")
    )

    shutil.rmtree(plan.layout.root)
    plan = scored(
        planned(tmp_path, {"keep_weights": False}, shifts="negative", calibrators="unsaved")
    )
    assert States(plan).of(*runs_of(plan, "predict")) == "done"
    assert "map_ is a function, which cannot be saved" in States(plan).why(*runs_of(plan, "apply"))


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ({"shifts": "nois"}, "shifts: unknown shift 'nois'. Did you mean 'noise'"),
        ({"shifts": [{"name": "blur", "severity": 4}]}, "severity"),
        ({"shifts": ["all", "jpeg"]}, "two test sets are called jpeg-1"),
        ({"shifts": [{"folder": "nowhere"}]}, "there is no folder nowhere"),
        ({"unfamiliar": "boston"}, "unfamiliar: the data set 'boston' is not for networks"),
    ],
)
def test_a_bad_test_set_is_refused_before_anything_runs(tmp_path, block, message):
    with pytest.raises(InputError, match=message):
        planned(tmp_path, **block)


def test_a_folder_with_another_class_is_refused_by_name(tmp_path):
    write_folder(tmp_path / "other", np.zeros((4, 3, 16, 16), np.uint8), [0, 0, "cat", "cat"])
    with pytest.raises(InputError, match=r"unknown class.* 'cat'.*Valid: 0, 1, 2"):
        scored(planned(tmp_path, shifts=[{"folder": str(tmp_path / "other")}]))


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", [entry.name for entry in Catalogue().entries("shift")])
def test_a_higher_severity_changes_an_image_more(name, channels):
    wave = (
        127 + 100 * torch.sin(torch.arange(32.0) / 3) * torch.cos(torch.arange(32.0) / 7)[:, None]
    )
    pixels = wave.byte().expand(8, channels, 32, 32).contiguous()
    shifted = (load("shift", name)(severity=severity)(pixels) for severity in (1, 2, 3))
    changes = pd.Series([0] + [(each.float() - pixels).abs().mean().item() for each in shifted])
    assert (changes.diff()[1:] > 0).all()


@pytest.mark.parametrize("weighted", [False, True])
def test_the_auroc_is_scikit_learns_with_ties_and_weights(weighted):
    random = np.random.default_rng(0)
    margins, is_unfamiliar = random.integers(5, size=60), random.integers(2, size=60)
    w = random.exponential(size=60) if weighted else None
    # At the larger scale every confidence rounds to 1.
    for scale in (1, 100):
        p = Categorical.from_logits(np.c_[scale * (1.0 + margins), np.zeros((60, 2))])
        expected = roc_auc_score(is_unfamiliar, -margins, sample_weight=w)
        assert unfamiliar_auroc(p, is_unfamiliar, sample_weight=w) == pytest.approx(expected)
