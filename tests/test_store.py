import json
import os

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import calibrant
from calibrant.data.predictions import Logits, Mixtures, on_rows
from calibrant.errors import InputError
from calibrant.metrics import GaussianMixture, nll
from calibrant.registry.catalogue import Catalogue
from calibrant.store import formats
from calibrant.store.checksummed import read_checksummed
from calibrant.store.datasets import read_dataset
from calibrant.store.files import write_atomically
from calibrant.store.parquet import read_parquet, write_parquet
from calibrant.store.predictions import read_predictions, write_predictions
from calibrant.store.records import read_record
from calibrant.store.scores import read_scores
from tests.helpers import CHECKOUT

# Files as released versions wrote them. Add to them, and never write them again.
SAMPLES = CHECKOUT / "tests/formats"
READERS = {
    "images-1.safetensors": (read_dataset, lambda data: data.pixels.sum(), 66),
    "images-2.safetensors": (read_dataset, lambda data: len(data.classes) + data.groups[2], 9),
    "table-1.safetensors": (read_dataset, lambda data: data.inputs[1, 0] + data.targets[1], 9),
    "table-2.safetensors": (read_dataset, lambda data: len(data.classes) + data.groups[2], 9),
    "table-3.safetensors": (read_dataset, lambda data: data.times[1] + data.targets[1], 9),
    "warped-1.parquet": (read_predictions, lambda warped: nll(*on_rows(warped)[:2]), 0.9189),
    "ranged-1.parquet": (read_predictions, lambda ranged: nll(*on_rows(ranged)[:2]), np.log(2)),
    "gp-1.safetensors": (calibrant.load, lambda fit: fit.predict([[2.0]])[0].round(1), 4),
    "gp-2.safetensors": (calibrant.load, lambda fit: fit.predict([[np.nan]])[0].round(), 4),
    "gp-3.safetensors": (calibrant.load, lambda fit: fit.predict([[np.nan, 1]])[0].round(), 9),
    "recalibrator-1.safetensors": (calibrant.load, lambda fit: fit.scale_, 2),
    "logits-1.parquet": (read_predictions, lambda logits: nll(*on_rows(logits)[:2]), np.log(2)),
    "logits-2.parquet": (read_predictions, lambda logits: logits.of("test").groups.sum(), 7),
    "folder-1.json": (lambda path: formats.read_json(path, "folder"), lambda f: len(f["files"]), 1),
    "mixtures-1.parquet": (read_predictions, lambda mixtures: nll(*on_rows(mixtures)[:2]), 1.6118),
    "scores-1.parquet": (
        read_scores,
        lambda scores: scores["value"][scores["shift"].isna()][0],
        2.5,
    ),
    "scores-2.parquet": (
        read_scores,
        lambda scores: scores["value"][scores["shift"].notna()][1],
        3,
    ),
    "record-1.json": (read_record, lambda record: record.fitted["temperature"], 1.5),
    "record-2.json": (read_record, lambda record: len(record.kept[0]["note"]), 8),
    "memo-1.safetensors": (
        lambda path: read_checksummed(path, "memo")[1],
        lambda m: sum(m.values()),
        0.5,
    ),
    "comparison-1.parquet": (read_scores, lambda scores: scores["high"][0], 0.9),
    "probabilities-1.parquet": (
        lambda path: read_parquet(path, "probabilities")[1],
        lambda table: table["prob_dog"][0].as_py(),
        0.75,
    ),
    "quantiles-1.parquet": (
        lambda path: read_parquet(path, "quantiles")[1],
        lambda table: table["quantile_0.975"][0].as_py(),
        1.96,
    ),
    "calibrator-1.safetensors": (calibrant.load, lambda fit: fit.temperature_, 4 / np.log(3)),
    "calibrator-4.safetensors": (calibrant.load_decider, lambda fit: len({*fit.sets.groups}), 3),
    "calibrator-3.safetensors": (
        calibrant.load,
        lambda fit: fit.predict_proba([[1, 0, -2]])[0, 0],
        0.2954,
    ),
    "calibrator-2.safetensors": (
        calibrant.load,
        lambda fit: fit.predict_proba([[400, 0]])[0, 0],
        0.7,
    ),
    "network-1.safetensors": (
        lambda path: read_checksummed(path, "network")[1],
        lambda weights: weights["fc.weight"].sum() + weights["bn.num_batches_tracked"],
        7,
    ),
    "checkpoint-1.safetensors": (
        lambda path: read_checksummed(path, "checkpoint")[1]["state"],
        lambda state: state["network"]["weight"].sum() + state["steps"],
        8,
    ),
    "curves-1.parquet": (
        lambda path: read_parquet(path, "curves")[1],
        lambda table: table["loss"][0].as_py(),
        2.5,
    ),
    "search-1.json": (
        lambda path: formats.read_json(path, "search"),
        lambda search: search["chosen"]["beta"],
        2,
    ),
    "manifest-1.json": (
        lambda path: formats.read_json(path, "manifest"),
        lambda manifest: manifest["files"]["scores.parquet"]["bytes"],
        4,
    ),
}


def test_every_format_version_has_a_sample():
    expected = {
        f"{name}-{v + 1}" for name, latest in formats.VERSIONS.items() for v in range(latest)
    }
    assert {name.partition(".")[0] for name in READERS} == expected


@pytest.mark.parametrize("name", READERS)
def test_released_files_still_open(name):
    read, value, expected = READERS[name]
    assert value(read(SAMPLES / name)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("share", [0, 0.5, 0.97])
def test_a_truncated_file_is_refused(tmp_path, name, share):
    content = (SAMPLES / name).read_bytes()
    (tmp_path / name).write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match=f"(?s){name} cannot be read .* (Delete it|copy it whole)"):
        READERS[name][0](tmp_path / name)


def test_released_calibrators_still_predict_what_they_did():
    """A fit is weights on features, so a change to a method's features breaks its saved files."""
    folder = SAMPLES / "calibrators-1"
    sample = json.loads((folder / "predictions.json").read_text())
    methods = {entry.name for entry in Catalogue().entries("calibrator")}
    assert {name.partition("-")[0] for name in sample["log_probs"]} == methods
    for name, expected in sample["log_probs"].items():
        found = calibrant.load(folder / f"{name}.safetensors").predict_log_proba(sample["logits"])
        np.testing.assert_allclose(found, expected, atol=1e-7, err_msg=name)


def test_released_gps_still_predict_what_they_did():
    folder = SAMPLES / "gps-1"
    sample = json.loads((folder / "predictions.json").read_text())
    models = {entry.name for entry in Catalogue().entries("gp")}
    assert {name.partition("-")[0] for name in sample["log_densities"]} == models
    for name, expected in sample["log_densities"].items():
        found = calibrant.load(folder / f"{name}.safetensors").predict_distribution(
            sample["inputs"]
        )
        np.testing.assert_allclose(found.log_density([1, 1]), expected, atol=1e-4, err_msg=name)


def test_a_newer_version_is_refused_by_name(tmp_path, monkeypatch):
    with monkeypatch.context() as future:
        future.setitem(formats.VERSIONS, "logits", 99)
        write_parquet(tmp_path / "new.parquet", "logits", pa.table({"a": [1]}))
    with pytest.raises(InputError, match="version 99 of the logits format"):
        read_predictions(tmp_path / "new.parquet")


@given(st.integers(1, 20), st.integers(2, 25), st.sampled_from([np.float32, np.float64]))
def test_predictions_come_back_exactly(tmp_path_factory, rows, columns, dtype):
    random = np.random.default_rng(rows)
    values, ids = random.normal(size=(rows, columns)).astype(dtype), random.permutation(rows)
    path = tmp_path_factory.mktemp("predictions") / "file.parquet"

    logits = Logits(ids, random.choice(["train", "val", "test"], rows), ids % columns, values)
    write_predictions(path, logits)
    np.testing.assert_equal(vars(read_predictions(path)), vars(logits))

    mixture = GaussianMixture(np.full(columns, 1 / columns), values, np.exp(values))
    write_predictions(path, Mixtures(ids, ids / 3, mixture))
    np.testing.assert_equal(vars(read_predictions(path).distribution), vars(mixture))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    write_atomically(tmp_path / "file", "old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_atomically(tmp_path / "file", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
