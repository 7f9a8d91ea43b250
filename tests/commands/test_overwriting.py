"""No command replaces an input, a file that it did not write, or the results of other data."""

from pathlib import Path

import numpy as np
import pytest

from tests.files import frame
from tests.helpers import overconfident

QUICKLY = "--methods", "ts"
GP = "--models", "svgp", "--inducing", 2, "--set", "epochs=1"


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refused(run, *arguments):
    before, (line,) = contents(), run(*arguments, status=2).err.splitlines()
    assert contents() == before
    return line


@pytest.mark.parametrize(
    "arguments",
    [
        ["fit", "z_logits.npy", "--label", "y.npy", "--method", "ts", "--out", "y.npy"],
        ["fit", "z_logits.npy", "--method", "ts", "--out", "z_labels.npy"],
        ["fit", "z_logits.npy", "--group", "y.npy", "--method", "ts", "--out", "link"],
        ["gp", "z_logits.npy", "--target", "y.npy", *GP, "--save", "y.npy"],
    ],
)
def test_a_companion_file_is_an_input(run, arguments):
    z, y = overconfident(100)
    for name, array in {"z_logits": z, "z_labels": y, "y": y}.items():
        np.save(name, array)
    Path("link").symlink_to("y.npy")
    assert "also an input" in refused(run, *arguments)


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["score", "a.csv"], "scores.csv"),
        (["score", "a.csv"], "report.html"),
        (["compare", "a.csv", *QUICKLY], "calibrator.safetensors"),
        (["gp", "a.csv", "--target", "logit_0", *GP], "scores.parquet"),
        (["toy"], "scores.csv"),
    ],
)
def test_a_file_of_the_users_stays(run, arguments, name):
    frame().to_csv("a.csv", index=False)
    Path(name).write_text("mine")
    assert f"{name} is not a file that this command left" in refused(run, *arguments, "--out", ".")


def test_a_folder_that_we_named_keeps_the_results_of_other_data(run):
    for seed, folder in enumerate(map(Path, "ab")):
        folder.mkdir()
        frame(seed=seed).to_csv(folder / "outputs.csv", index=False)
    results = Path("results/compare-outputs")
    run("compare", "a/outputs.csv", *QUICKLY)
    (results / "figures/draws.png").write_text("mine")
    run("compare", "a/outputs.csv", *QUICKLY, "--seed", 1)
    assert "results of other data" in refused(run, "compare", "b/outputs.csv", *QUICKLY)

    first = (results / "calibrator.safetensors").read_bytes()
    run("compare", "b/outputs.csv", *QUICKLY, "--out", results)
    assert (results / "calibrator.safetensors").read_bytes() != first
    assert (results / "figures/draws.png").read_text() == "mine"
    (results / "scores.csv").write_text("edited")
    assert "would be lost" in refused(run, "compare", "b/outputs.csv", *QUICKLY)
