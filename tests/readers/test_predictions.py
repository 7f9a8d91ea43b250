"""Predictions as arrays, as lists, and with labels in other forms."""

import argparse
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from safetensors.torch import save_file
from scipy.special import softmax

from calibrant.data.predicted import Columns
from calibrant.data.user_predictions import read_partition
from calibrant.errors import InputError
from tests.readers.helpers import outputs, written

# Eighths, which every precision holds exactly.
Z = np.random.default_rng(0).integers(-40, 40, (9, 3)) / 8
Z[0, 2] = -np.inf
Y = np.arange(9) % 3
PETS = np.array(["dog", "cat", "eel"])
SCORES = pd.DataFrame(Z).add_prefix("logit_")


def tensors(dtype=torch.float32):
    return {"logits": torch.tensor(Z, dtype=dtype), "labels": torch.tensor(Y)}


def lists(kind, labels=Y):
    return pa.table({"logits": pa.array(Z.tolist(), kind), "label": labels})


def bare_bfloat16():
    return tensors(torch.bfloat16)["logits"].view(torch.int16).numpy().view("V2")


WRITERS = {
    "float16 npz": lambda f: np.savez(f, logits=Z.astype(np.float16), labels=Y.astype(float)),
    "JAX's bfloat16 npz": lambda f: np.savez(f, logits=bare_bfloat16(), labels=Y[:, None]),
    "big-endian columns first": lambda f: np.savez(f, logits=Z.astype(">f4", order="F"), labels=Y),
    "other spellings": lambda f: np.savez_compressed(f, Logits=Z, label=Y),
    "splits last": lambda f: np.savez(
        f, logits_val=Z[:4], labels_val=Y[:4], logits_test=Z[4:], labels_test=Y[4:]
    ),
    "safetensors": lambda f: save_file(tensors(), f),
    "float16 safetensors": lambda f: save_file(tensors(torch.float16), f),
    "bfloat16 safetensors": lambda f: save_file(tensors(torch.bfloat16), f),
    "bfloat16 torch": lambda f: torch.save(tensors(torch.bfloat16) | {"epoch": 3}, f),
    "old torch": lambda f: torch.save(tensors(), f, _use_new_zipfile_serialization=False),
    "torch with a gradient and a list": lambda f: torch.save(
        {"logits": tensors()["logits"].requires_grad_(), "labels": Y.tolist()}, f
    ),
    "nested torch": lambda f: torch.save({"test": tensors()}, f),
    "list column": lambda f: pq.write_table(lists(pa.list_(pa.float32())), f, row_group_size=4),
    "fixed list column": lambda f: pq.write_table(lists(pa.list_(pa.float64(), 3)), f),
    "one-hot list": lambda f: pq.write_table(lists(None, np.eye(3)[Y].tolist()), f),
    "float16 Parquet": lambda f: SCORES.astype("float16").assign(label=Y).to_parquet(f),
    "one-hot columns": lambda f: pd.get_dummies(SCORES.assign(label=Y), columns=["label"]).to_csv(
        f
    ),
    "ids and dates": lambda f: SCORES.assign(
        id=Y + 7, day=pd.date_range("2024-01-01", periods=9), label=Y
    ).to_csv(f),
}


@pytest.mark.parametrize("form", WRITERS)
def test_every_form_gives_the_same_rows(form):
    WRITERS[form]("file.npz")  # the suffix is never consulted
    found = outputs("file.npz")
    assert found.logits.dtype == np.float64
    np.testing.assert_array_equal(found.logits, Z)
    np.testing.assert_array_equal(found.labels, Y)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_probabilities_in_half_precision_may_be_zero(dtype):
    p = softmax(Z, axis=1)
    save_file({"probs": torch.tensor(p, dtype=dtype), "labels": torch.tensor(Y)}, "file")
    found = np.exp(outputs("file").logits)
    np.testing.assert_allclose(found, p, rtol=0.01, atol=1e-6)
    assert found[0, 2] == 0


def test_a_tuple_of_tensors_is_named_by_position():
    torch.save(tuple(tensors().values()), "file")
    with pytest.raises(InputError, match=r"only: 0, 1\. .* --logits"):
        outputs("file")
    np.testing.assert_array_equal(outputs("file", logits="0", label="1").logits, Z)


def test_a_pair_of_npy_files_is_found_by_name_or_by_option():
    for name, array in {"val_logits": Z, "val_labels": Y, "z": Z, "y": Y[::-1]}.items():
        np.save(name, array)
    by_name, by_option = outputs("val_logits.npy"), outputs("z.npy", logits="*", label="y.npy")
    assert ([*by_name.labels], [*by_option.labels]) == ([*Y], [*Y[::-1]])
    assert by_name.companions == (Path("val_labels.npy"),)
    np.testing.assert_array_equal(outputs("z.npy", labelled=False, logits="*").logits, Z)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("problem.npy", {"label": "y.npy"}, "does not say what it holds"),
        ("logits.npy", {}, "Name their file with --label"),
        ("logits.npy", {"label": "short.npy"}, "9 rows but short.npy has 8"),
        ("logits.npy", {"label": "lost.npy"}, "lost.npy: it cannot be read"),
        ("probs.npy", {"label": "y.npy"}, "if they are logits"),
    ],
)
def test_a_faulty_pair_is_refused(name, options, message):
    for file, array in {name: Z[1:] if "probs" in name else Z, "y": Y, "short": Y[1:]}.items():
        np.save(file, array)
    with pytest.raises(InputError, match=message):
        outputs(name, **options)


def test_one_file_of_labels_cannot_serve_two_of_scores():
    for name, array in {"a_logits": Z, "b_logits": Z + 1, "y": Y}.items():
        np.save(name, array)
    with pytest.raises(InputError, match=r"y\.npy cannot describe both"):
        read_partition(Path("a_logits.npy"), Path("b_logits.npy"), None, Columns(label="y.npy"), 0)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


@pytest.mark.parametrize(
    "write",
    [
        lambda f: pickle.dump(Trap(), f),
        lambda f: pickle.dump(Trap(), f, protocol=2),
        lambda f: SCORES.to_pickle(f),
        lambda f: np.save(f, {"logits": Trap()}),
        lambda f: torch.save({"logits": Trap()}, f),
        lambda f: torch.save(tensors() | {"options": argparse.Namespace()}, f),
    ],
)
def test_other_pickles_are_refused_unopened_with_how_to_convert(write):
    with Path("file").open("wb") as file:
        write(file)
    with pytest.raises(InputError, match=r"Pickles are never opened.* numpy\.savez"):
        outputs("file")
    assert not Path("sprung").exists()


@pytest.mark.parametrize("cell", [[], None])
def test_an_empty_list_is_refused_by_its_row(cell):
    pq.write_table(pa.table({"logits": [[1.0, 2.0], cell], "label": [0, 1]}), "file")
    with pytest.raises(InputError, match="row 1, column 'logits': expected a list"):
        outputs("file")


def test_labels_that_are_not_quite_one_hot_are_refused():
    with pytest.raises(InputError, match="line 3: label_0, label_1 are not one-hot"):
        outputs(written("logit_0,logit_1,label_0,label_1\n1,2,0,1\n1,2,1,1\n"))


@pytest.mark.parametrize("prefix", ["", "Iris-"])
def test_columns_named_after_classes_need_only_their_kind(prefix):
    names = np.char.add(prefix, PETS)
    pd.DataFrame(Z, columns=names).assign(label=names[Y], split="test").to_csv("file")
    with pytest.raises(InputError, match=r"named after classes .* --logits or --probs"):
        outputs("file")
    for given in ("*", ",".join(names)):
        found = outputs("file", logits=given)
        np.testing.assert_array_equal(found.logits, Z)
        np.testing.assert_array_equal(found.labels, Y)


def test_classes_are_matched_to_a_models_in_any_case_and_order():
    found = outputs(written("LABEL,LOGIT_DOG,LOGIT_CAT\ncat,1,2\n")).aligned(("cat", "dog"), "it")
    assert (found.classes, found.logits.tolist(), [*found.labels]) == (
        ("cat", "dog"),
        [[2, 1]],
        [0],
    )


def test_a_single_score_may_be_named_after_one_of_two_text_labels():
    found = outputs(written("label,prob_spam\nSpam,0.9\nham,0.2\n"), binary=True)
    assert (found.classes, [*found.labels]) == (("ham", "spam"), [1, 0])
    with pytest.raises(InputError, match="Call it after its class"):
        outputs(written("label,prob\nspam,0.9\nham,0.2\n"), binary=True)


def test_a_line_may_be_longer_than_pythons_longest_cell():
    z = np.random.default_rng(0).normal(size=(2, 8000))
    header = ",".join(f"logit_{k}" for k in range(8000))
    np.savetxt("file", np.c_[[0, 1], z], delimiter=",", header=f"label,{header}")
    np.testing.assert_array_equal(outputs("file").logits, z)
