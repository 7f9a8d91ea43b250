"""GP tables as arrays and lists, and the label file of VGGFace2."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file

from calibrant.data.user_tables import read_table
from calibrant.datasets.images.faces import _vgg_labels
from calibrant.deploy.apply import predicted_file
from calibrant.errors import InputError
from calibrant.metrics import Categorical
from calibrant.store.models import SavedGP
from tests.readers.helpers import written

X = np.random.default_rng(0).integers(-40, 40, (12, 3)) / 8
Y = np.arange(12) / 4
FRAME = pd.DataFrame(X, columns=["año", "b", "c"]).assign(y=Y)
CSV = FRAME.to_csv(index=False)
NAME = "file.npz"  # the suffix is never consulted


def halves(dtype):
    return {"X": torch.tensor(X, dtype=dtype), "y": torch.tensor(Y, dtype=dtype)}


WRITERS = {
    "npz": lambda: np.savez(NAME, X=X.astype(np.float16), y=Y[:, None], version=2),
    "safetensors": lambda: save_file(halves(torch.bfloat16), NAME),
    "torch": lambda: torch.save(halves(torch.bfloat16), NAME),
    "list column": lambda: pd.DataFrame({"x": list(X), "y": Y}).to_parquet(NAME),
    "text ids": lambda: FRAME.assign(ID=[f"r{k}" for k in range(12)]).to_csv(NAME),
    "spaces": lambda: written(FRAME.to_string(index=False), NAME),
    "gzipped Latin-1": lambda: written(gzip.compress(CSV.encode("latin-1")), NAME),
    "untidy": lambda: written(
        "\ufeffSales\r\n\r\n" + CSV.replace(",y", ", Y ").replace("\n", ",\r\n\r\n"), NAME
    ),
}


@pytest.mark.parametrize("form", WRITERS)
def test_every_form_gives_the_same_table(form):
    WRITERS[form]()
    table = read_table(NAME, target="y").table
    np.testing.assert_array_equal(table.inputs, X)
    np.testing.assert_array_equal(table.targets, Y)


@pytest.mark.parametrize("form", ["%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y %H:%M"])
def test_dates_with_one_meaning_become_days(form):
    days = pd.date_range("1970-01-01", periods=12)
    pd.DataFrame({"day": days, "y": Y}).to_csv(NAME, date_format=form)
    assert [*read_table(NAME, target="y").table.inputs[:, 0]] == [*range(12)]


def test_a_target_may_have_a_file_of_its_own():
    np.save("X", X)
    np.save("y", Y)
    table = read_table("X.npy", target="y.npy").table
    np.testing.assert_array_equal(np.c_[table.inputs, table.targets], np.c_[X, Y])
    assert table.sources == (Path("X.npy"), Path("y.npy"))
    np.save("y", Y[1:])
    with pytest.raises(InputError, match=r"y.npy has shape \(11,\)"):
        read_table("X.npy", target="y.npy")


def test_a_target_may_be_one_hot():
    labels = np.arange(12) % 3
    np.savez("a", X=X, y=np.eye(3)[labels])
    pd.get_dummies(FRAME.assign(y=np.array(list("pqr"))[labels])).to_csv("b")
    for name, classes in {"a.npz": ("0", "1", "2"), "b": ("p", "q", "r")}.items():
        table = read_table(name, target="y").table
        np.testing.assert_array_equal(np.c_[table.inputs, table.targets], np.c_[X, labels])
        assert table.classes == classes


def test_a_list_column_may_be_dropped_whole():
    FRAME.assign(extra=list(X)).to_parquet(NAME)
    np.testing.assert_array_equal(read_table(NAME, target="y", drop=["extra"]).table.inputs, X)


def test_apply_reads_a_list_column_and_keeps_it_as_a_list():
    class Softmax:
        classes_ = np.arange(3)
        predict_distribution = staticmethod(Categorical.from_logits)

    pd.DataFrame({"x": list(X), "y": Y}).to_parquet(NAME)
    saved = SavedGP(Softmax(), read_table(NAME, target="y").encoding)
    _, content = predicted_file(saved, Path(NAME), Path("out.parquet"), [], False)
    found = pd.read_parquet(written(content))
    np.testing.assert_array_equal(np.stack(found["x"]), X)
    np.testing.assert_array_equal(found["predicted"], X.argmax(axis=1))


@pytest.mark.parametrize(
    "text",
    [
        "n000001 m\nn000002 f\nn000003 f\n",
        "Genders\n\ngender;subject\nm;n000001\nf;n000002\nf;n000003\n",
        ",id,gender\n0,n000001,m\n1,n000002,f\n2,n000003,f\n",
        'Class_ID, Name, Flag, Label\nn000001, "A, B", 0, m\nn000002, "C", 1, f\nn000003, D, 1, f',
    ],
)
def test_the_faces_labels_may_be_in_any_column(text):
    assert _vgg_labels(written(text)) == {"n000001": "m", "n000002": "f", "n000003": "f"}


def test_two_columns_that_could_be_the_faces_labels_are_named():
    with pytest.raises(InputError, match="any of Flag, Gender could hold the labels"):
        _vgg_labels(written("Class_ID,Flag,Gender\nn000001,0,m\nn000002,1,f\n"))
