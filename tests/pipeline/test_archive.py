"""An archive that grows in slices, and the cells that can be made again from it."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from calibrant.audit.explain import explanation
from calibrant.audit.recompute import recompute
from calibrant.errors import InputError
from calibrant.pipeline.execute import do_job
from calibrant.report.study.exhibits import write_exhibit
from calibrant.store.outputs import read_output
from calibrant.store.records import read_record
from calibrant.store.scores import read_scores
from calibrant.studies.stored_study import archived_plan
from tests.files import npz, split_arrays
from tests.helpers import CHECKOUT, edit, in_process, plan_of
from tools.quotes import cells_in
from tools.reference import lacking, publish

SVGP = "boston/m5/svgp/tuned/nll"
TABLES = ["claims", "table-3.1", "table-4.5", "table-confidence"]
BRIEFLY = {"stages": [[3, 0.05]], "draws": 5, "hidden": [8], "max_accuracy_loss": 1}
NETWORKS = {
    "datasets": "mnist5k",
    "backbones": "lenet5",
    "seeds": "1-2",
    "training": {"epochs": 1, "batch_size": 64, "learning_rate": 0.05, "crop": 14},
    "validation": 1000,
}
CALIBRATORS = [
    {"name": "ts", "recipe": "thesis"},
    {"name": "mfvilr", "recipe": "thesis", "samples": 1, **BRIEFLY},
    {"name": "mfvilr", **BRIEFLY},
]
STUDY = {
    "exhibits": True,
    "networks": [
        NETWORKS | {"part": "chapter3", "losses": ["baseline", "mixup"]},
        NETWORKS | {"part": "chapter4", "calibrators": CALIBRATORS},
    ],
}


def without(plan, folder, *patterns):
    """The same results in `folder`, as if some runs had not been done."""
    shutil.copytree(plan.file.parent, folder, ignore=shutil.ignore_patterns(*patterns))
    return plan_of(folder)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    plan = plan_of(tmp_path_factory.mktemp("whole"), STUDY)
    for name in plan.batches:
        do_job(plan, name)
    for name in TABLES:
        write_exhibit(plan, name)
    return plan


@pytest.fixture(scope="module")
def archive(whole, tmp_path_factory):
    """Of two slices, of which the first has gone when the second comes."""
    folder = tmp_path_factory.mktemp("clone")
    archive = folder / "results/reference"
    publish(without(whole, folder / "first", "*-mixup-*"), archive)
    shutil.rmtree(folder / "first")
    left = lacking(plan_of(folder / "elsewhere", STUDY), archive)
    assert [run.label for run in left] == [
        "mnist5k",
        *(f"mnist5k-lenet5-mixup-seed{n}" for n in "12"),
    ]
    publish(without(whole, folder / "second", "*-baseline-*"), archive)
    shutil.rmtree(folder / "second")
    return archive


def test_slices_give_the_cells_of_the_whole_study(whole, archive):
    expected = cells_in(whole.layout.root)
    pd.testing.assert_frame_equal(
        cells_in(archive).loc[expected.index, expected.columns], expected, check_dtype=False
    )
    mixup = expected.loc["claims/mixup/all/ece"]
    assert mixup["verdict"].endswith(" on mnist5k")
    assert mixup["low"] < mixup["value"] < mixup["high"]
    assert lacking(plan_of(archive.parents[1] / "elsewhere"), archive) == []


def test_the_analysis_of_confidence_is_that_of_the_rows(whole):
    def probs(method):
        return np.array(
            [
                softmax(read_output(whole.layout.run(r.run.id) / r.file).of("test").logits, axis=1)
                for r in whole.parts["chapter4"]
                if r.labels["method"] == method
                and (method == "uncalibrated" or r.labels["recipe"] == "thesis")
            ]
        )

    network = whole.parts["chapter4"][0]
    labels = read_output(whole.layout.run(network.run.id) / network.file).of("test").labels
    bnn, given, ts = map(probs, ("mfvilr", "uncalibrated", "ts"))
    chosen = (bnn.argmax(2) != given.argmax(2)) & (bnn.argmax(2) != labels)  # (networks, N)
    cells = cells_in(whole.layout.root)["value"].filter(like="/changed/wrong/")
    means = [given.argmax(2) == labels, given.max(2), ts.max(2), bnn.max(2)]
    expected = [chosen.mean(), *(each.mean(1, where=chosen).mean() for each in means)]
    assert list(cells) == pytest.approx(expected)


@pytest.mark.parametrize(
    "cell",
    ["table-3.1/mnist5k/mixup/ece", "claims/mixup/all/ece", "table-4.5/mnist5k/mfvilr-tuned/nll"],
)
def test_a_cell_is_made_again_from_the_kept_logits(archive, cell):
    before = contents(archive)
    old, new = recompute(archive, cell, archive.parents[1], with_networks=False)
    assert new.value == pytest.approx(old, rel=1e-12)
    assert contents(archive) == before


def test_a_plug_in_gets_its_cell_and_the_thesis_recipe_is_refused(archive, tmp_path):
    (tmp_path / "config.yaml").write_text(f"plugins: {CHECKOUT / 'examples/bias_corrected.py'}")
    old, new = recompute(archive, "table-4.5/mnist5k/bcts/nll", tmp_path, with_networks=False)
    assert np.isnan(old)
    assert new.value == pytest.approx(
        cells_in(archive).at["table-4.5/mnist5k/ts/nll", "value"], rel=0.2
    )
    with pytest.raises(InputError, match=r"training rows.* --study tiny --network$"):
        recompute(archive, "table-4.5/mnist5k/mfvilr/nll", tmp_path, with_networks=False)


def test_an_altered_logit_shows(archive, tmp_path):
    copy = shutil.copytree(archive, tmp_path / "reference")
    first, second = copy.glob("runs/*-mixup-*/held-out.parquet")
    shutil.copy(first, second)
    with pytest.raises(InputError, match="not the file that its run wrote"):
        recompute(copy, "table-3.1/mnist5k/mixup/ece", tmp_path, with_networks=False)


def test_another_study_joins_and_is_explained_without_predictions(finished, archive, tmp_path):
    clone = tmp_path / "clone"
    published = shutil.copytree(archive, clone / "results/reference")
    (published / "study/tiny/tiny.yaml").rename(published / "study/tiny/earlier.yaml")
    (published / "study/tiny").rename(published / "study/earlier")
    (record,) = finished.glob("results/tiny/runs/boston-svgp-m5-split1-*/record.json")
    edit(record, read_record(record).code_hash, "0" * 64)
    publish(plan_of(finished), published)
    (clone / "config.yaml").touch()
    assert {path.name for path in published.glob("runs/boston*/*")} == {"record.json"}
    assert (published / "tables/claims.csv").read_text() == (
        archive / "tables/claims.csv"
    ).read_text()
    files = contents(published)

    text = in_process("explain", SVGP, "--study", "reference", cwd=clone).stdout
    warning, *at_home = explanation(plan_of(finished), SVGP).splitlines()
    assert warning.startswith("STALE")
    assert text.splitlines()[:3] == at_home[:3]
    assert (text.count(": done\n"), text.count("It has changed since.")) == (3, 1)
    assert text.endswith(f"calibrant rerun {SVGP} --study tiny\n")
    assert "/" not in next(line for line in text.splitlines() if "raw file" in line)
    thesis_recipe = explanation(archived_plan(published), "table-4.5/mnist5k/mfvilr/nll")
    assert thesis_recipe.endswith("--study earlier --network")
    for command in (["report"], ["verify"], ["keep"], ["rerun", SVGP]):
        assert "is an archive" in in_process(*command, "--dir", published, status=2).stderr
    assert contents(published) == files


def test_a_network_waits_for_its_calibrators(whole, tmp_path):
    with pytest.raises(SystemExit, match=r"Nothing in .* is finished"):
        publish(without(whole, tmp_path / "part", "*-mixup-*", "*-ts-*"), tmp_path / "archive")


def test_a_slice_keeps_the_files_of_logits_that_it_lacks(tmp_path):
    archive = tmp_path / "reference"
    for name in ("first", "second"):
        npz(file := tmp_path / f"{name}.npz", **split_arrays())
        plan = plan_of(tmp_path / name, {"logits": {"calibrators": "ts"}}, logits=[file])
        for job in plan.batches:
            do_job(plan, job)
        publish(plan, archive)
        file.unlink()
    scores = read_scores(archive / "scores.parquet")
    assert set(scores.query("method == 'ts' and status == 'done'")["dataset"]) == {
        "first",
        "second",
    }


def test_a_file_of_logits_joins_the_networks_of_its_data_set(tmp_path):
    npz(tmp_path / "theirs.npz", **split_arrays())
    file = {"file": str(tmp_path / "theirs.npz"), "network_of": "mnist5k"}
    plan = plan_of(tmp_path, STUDY | {"logits": {"files": [file], "calibrators": "ts"}})
    joined = [r.labels for r in plan.parts["chapter4"] if r.run.origin.stage == "read"]
    assert [(own["dataset"], own["backbone"]) for own in joined] == [("mnist5k", "theirs")] * 2
    assert "logits" not in plan.parts
