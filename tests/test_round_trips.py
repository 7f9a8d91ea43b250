"""Each stored format gives back what it was given, and refuses what it cannot vouch for."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpies
from safetensors import safe_open

import calibrant
from calibrant.calibrators import Isotonic, MatrixScaling, TemperatureScaling
from calibrant.data import Images, Table
from calibrant.errors import InputError
from calibrant.store.checksummed import ARRAY, checksummed_bytes, read_checksummed
from calibrant.store.files import atomic_file, lock, write_atomically
from calibrant.store.formats import METADATA_KEY, VERSIONS
from calibrant.store.outputs import read_output, write_output
from calibrant.store.parquet import read_parquet
from calibrant.store.records import read_record, write_record
from calibrant.store.scores import SCHEMA, write_scores
from tests.helpers import overconfident
from tests.test_store import READERS, SAMPLES

INTEGERS = st.integers(-(2**63), 2**63 - 1)
PLAIN = st.none() | st.booleans() | INTEGERS | st.floats() | st.text()
ARRAYS = numpies.arrays(
    st.sampled_from(["bool", "uint8", "int64", "float16", "float32", "float64"]),
    numpies.array_shapes(min_dims=0, min_side=0, max_side=3),
).map(np.transpose)
NAMES = st.lists(st.text(), min_size=2, max_size=4).map(tuple)


def nested(leaves):
    keys = st.text(max_size=3).filter(lambda key: key != ARRAY)
    values = st.recursive(
        leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=6
    )
    return st.dictionaries(keys, values, max_size=3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("stored")


def through(path, content):
    write_output(path, content)
    return read_output(path)


def restamped(sample, path, version):
    """Copy a sample as another version, by the libraries alone. Returns the header that it had."""
    if sample.suffix == ".json":
        header = json.loads(sample.read_text())
        path.write_text(json.dumps(header | {"format_version": version}))
    elif sample.suffix == ".parquet":
        table = pq.read_table(sample)
        header = json.loads(table.schema.metadata[METADATA_KEY.encode()])
        metadata = {METADATA_KEY: json.dumps(header | {"format_version": version})}
        pq.write_table(table.replace_schema_metadata(metadata), path)
    else:
        with safe_open(sample, "numpy") as file:
            header = json.loads(file.metadata()[METADATA_KEY])
        metadata = {METADATA_KEY: json.dumps(header | {"format_version": version})}
        safetensors.numpy.save_file(safetensors.numpy.load_file(sample), path, metadata)
    return header


@pytest.mark.parametrize("sample", READERS)
def test_a_newer_version_of_any_format_is_refused_by_name(folder, sample):
    name = sample.partition("-")[0]
    newer = VERSIONS[name] + 1
    header = restamped(SAMPLES / sample, folder / sample, newer)
    assert sample.startswith(f"{header['format']}-{header['format_version']}.")
    with pytest.raises(InputError, match=f"version {newer} of the {name} format.*Upgrade"):
        READERS[sample][0](folder / sample)


@given(nested(PLAIN | ARRAYS))
def test_a_state_comes_back_exactly(folder, state):
    """As in checkpoints, networks, memos and saved models."""
    write_atomically(folder / "state", checksummed_bytes("checkpoint", state))
    np.testing.assert_equal(read_checksummed(folder / "state", "checkpoint")[1], state)


@given(ARRAYS)
def test_an_array_keeps_its_type_and_shape(folder, array):
    found = through(folder / "network.safetensors", {"fc.weight": array})["fc.weight"]
    np.testing.assert_array_equal(found, array, strict=True)


def test_arrays_whose_names_would_be_the_same_stay_apart(folder):
    state = {"a/b": np.zeros(1), "a": {"b": np.ones(1)}}
    np.testing.assert_equal(through(folder / "network.safetensors", state), state)


@given(st.integers(2, 9), st.integers(1, 5), NAMES, st.booleans())
def test_data_sets_come_back_exactly(folder, rows, side, classes, has_groups):
    random, ids = np.random.default_rng(rows), np.arange(rows)
    shared = {"classes": classes, "groups": ids // 2 if has_groups else None, "is_test": ids == 1}
    pixels = random.integers(256, size=(side, 3, side, rows), dtype=np.uint8).T
    for data in (
        Images(pixels, ids % len(classes), **shared),
        Table(random.normal(size=(side, rows)).T, ids % len(classes), unscaled=(0,), **shared),
        Table(random.normal(size=(rows, side)), random.normal(size=rows), folds=2),
    ):
        np.testing.assert_equal(vars(through(folder / "data.safetensors", data)), vars(data))


@given(nested(PLAIN), st.none() | st.text(), INTEGERS)
def test_records_and_searches_come_back_exactly(folder, values, reason, seed):
    record = read_record(SAMPLES / "record-2.json")
    record = replace(record, settings=values, fitted=values, reason=reason, seed=seed)
    write_record(folder / "record.json", record)
    np.testing.assert_equal(vars(read_record(folder / "record.json")), vars(record))
    search = {"chosen": values}
    np.testing.assert_equal(through(folder / "search.json", search), search)


@given(st.lists(st.tuples(st.text(), st.none() | INTEGERS, st.none() | st.floats()), min_size=1))
def test_scores_and_curves_come_back_exactly(folder, cells):
    rows = [{"method": name, "seed": seed, "value": value} for name, seed, value in cells]
    write_scores(folder / "scores.parquet", rows)
    found = read_parquet(folder / "scores.parquet", "scores")[1].to_pylist()
    np.testing.assert_equal(found, [dict.fromkeys(SCHEMA.names) | row for row in rows])
    np.testing.assert_equal(through(folder / "curves.parquet", rows), rows)


@given(st.sampled_from([TemperatureScaling, MatrixScaling, Isotonic]), st.integers(2, 6))
def test_a_saved_calibrator_predicts_exactly_what_it_did(folder, method, classes):
    logits, labels = overconfident(200, seed=classes, classes=classes)
    calibrant.save(fit := method().fit(logits, labels), folder / "model")
    found = calibrant.load(folder / "model").predict_log_proba(logits)
    np.testing.assert_array_equal(found, fit.predict_log_proba(logits))


def with_each_byte_changed(path, content):
    for position, byte in enumerate(content):
        for flip in (1, 128):
            path.write_bytes(content[:position] + bytes([byte ^ flip]) + content[position + 1 :])
            yield position


@pytest.mark.parametrize("name", ["checkpoint", "calibrator", "memo"])
def test_a_sealed_file_with_any_byte_changed_is_refused_or_means_the_same(folder, name):
    sample, path = SAMPLES / f"{name}-1.safetensors", folder / "changed"
    expected, refusals = read_checksummed(sample, name), []
    for _ in with_each_byte_changed(path, sample.read_bytes()):
        try:
            np.testing.assert_equal(read_checksummed(path, name), expected)
        except InputError as error:
            refusals.append(str(error))
    assert len(refusals) > sample.stat().st_size
    assert all(refusal.startswith(str(path)) for refusal in refusals)


def test_a_parquet_file_with_a_changed_number_is_refused(folder):
    path, value = folder / "scores.parquet", np.float64(0.123456789)
    write_scores(path, [{"value": value}])
    content = path.read_bytes()
    path.write_bytes(content.replace(value.tobytes(), np.nextafter(value, 1).tobytes(), 1))
    with pytest.raises(InputError, match=r"cannot be read .*checksum"):
        read_parquet(path, "scores")


def test_a_write_removes_what_a_killed_writer_left_and_spares_a_living_one(tmp_path):
    path = tmp_path / "a [1].csv"
    (tmp_path / f".{path.name}.0123abcd.partial").write_text("half")
    with atomic_file(path) as slower:
        write_atomically(path, "sooner")
        slower.write(b"later")
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "later")]


def test_a_write_survives_two_others_that_take_it_for_a_leftover(tmp_path, monkeypatch):
    path, taken = tmp_path / "file", []

    def swept_before_it_is_locked(file, wait=False):
        if not taken:
            taken.append(Path(file.name))
            taken[0].unlink()
        return lock(file, wait=wait)

    monkeypatch.setattr("calibrant.store.files.lock", swept_before_it_is_locked)
    with atomic_file(path) as file:
        taken[0].unlink(missing_ok=True)  # by the second, which had opened it too
        file.write(b"whole")
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "whole")]


def test_many_writers_of_one_file_leave_it_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: write_atomically(tmp_path / "file", f"{n % 10}" * 999), range(400)))
    (path,) = tmp_path.iterdir()
    assert re.fullmatch(r"(\d)\1{998}", path.read_text())
