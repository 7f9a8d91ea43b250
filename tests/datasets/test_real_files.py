"""The readers on the publishers' files, against the author's own tables and splits.

THESIS_DATA is a folder with `raw/` (the publishers' files), `applications/` (rainfall and the
substitutes) and `uci/` (the author's tables as NAME.npz, and his author_splits.npz).
"""

import os
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from calibrant.config.published import with_published
from calibrant.data.splits import table_split
from calibrant.metrics import rmse
from calibrant.registry import load
from tests.helpers import CHECKOUT

DATA = Path(os.environ.get("THESIS_DATA") or CHECKOUT.parent / "shared/data")
pytestmark = pytest.mark.skipif(
    not (DATA / "uci").is_dir(), reason="THESIS_DATA names no folder of the publishers' files"
)

# The author rounded concrete, and one target of energy.
TOLERANCES = {"concrete": 0.0501, "energy": 0.0041} | dict.fromkeys(
    [
        *["kin8nm", "naval", "power", "protein", "wine_red", "wine_white"],
        *["avila", "banknote", "heart", "movement", "activity"],
    ],
    1e-9,
)


@cache
def read(name, folder="raw"):
    return load("dataset", name)(data_dir=DATA / folder)


@pytest.mark.parametrize("name", TOLERANCES)
def test_a_reader_gives_the_authors_table_and_splits(name):
    table, authors = read(name), np.load(DATA / f"uci/{name}.npz")
    np.testing.assert_allclose(table.inputs, authors["X"], rtol=0, atol=TOLERANCES[name])
    np.testing.assert_allclose(table.targets, authors["y"], rtol=0, atol=TOLERANCES[name])
    assert table.targets.dtype == authors["y"].dtype
    assert len(table.classes) == (authors["y"].max() + 1 if authors["y"].dtype.kind == "i" else 0)
    np.testing.assert_array_equal(table.is_test, authors.get("is_test"))


def test_every_split_that_the_author_stored_is_ours():
    stored = dict(np.load(DATA / "uci/author_splits.npz"))
    names = [key.removesuffix("_test") for key in stored if key.endswith("_test")]
    assert len(names) == 11
    for name in names:
        for split in range(1, 21):
            train, test = table_split(read(name), split)
            np.testing.assert_array_equal(train, stored[f"{name}_train"][split - 1])
            np.testing.assert_array_equal(test, stored[f"{name}_test"][split - 1])


def test_boston_is_the_publishers_and_not_the_authors():
    table, bundled = read("boston"), load("dataset", "boston")()
    assert table.sources == (DATA / "raw/housing.data",)
    np.testing.assert_array_equal(table.inputs, bundled.inputs)
    np.testing.assert_array_equal(table.targets, bundled.targets)
    assert (np.abs(table.inputs - np.load(DATA / "uci/boston.npz")["X"]) > 1e-6).sum() == 191


def test_hearts_unscaled_columns_are_its_binary_ones():
    table = read("heart")
    assert table.unscaled == tuple(np.flatnonzero(np.isin(table.inputs, [0, 1]).all(axis=0)))


@pytest.mark.parametrize(
    ("name", "archive", "into"),
    [("avila", "avila.zip", ""), ("activity", "AReM_repacked.zip", "AReM")],
)
def test_an_unpacked_archive_reads_the_same(tmp_path, name, archive, into):
    with zipfile.ZipFile(DATA / "raw" / archive) as zipped:
        zipped.extractall(tmp_path / into)
    table = load("dataset", name)(data_dir=tmp_path)
    np.testing.assert_array_equal(table.inputs, read(name).inputs)
    np.testing.assert_array_equal(table.targets, read(name).targets)


@pytest.mark.parametrize(
    ("name", "shape", "lowest", "highest"),
    [
        ("rainfall", (467, 2), 0, 585),
        ("marylebone", (743, 1), 3, 75),
        ("airline_nyc2013", (273_853, 8), -86, 1272),
        ("year_subset", (6724, 12), 1922, 2011),
    ],
)
def test_rainfall_and_the_substitutes(name, shape, lowest, highest):
    table = read(name, "applications")
    assert (table.inputs.shape, table.inputs.dtype) == (shape, np.float64)
    assert (table.targets.min(), table.targets.max()) == (lowest, highest)


def test_vwgp_with_softplus_predicts_no_negative_rain():
    table = read("rainfall", "applications")
    train, test = table_split(table, 1)
    model = load("gp", "vwgp")(**with_published("rainfall", "vwgp", {"inducing": 30}))
    rain = model.fit(table.inputs[train], table.targets[train]).predict_distribution(
        table.inputs[test]
    )
    assert min(rain.quantiles(1e-9).min(), rain.sample(200).min()) >= 0
    assert rmse(rain, table.targets[test]) < 0.7 * table.targets[test].std()
