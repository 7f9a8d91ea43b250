"""Files that would get a score though it meant nothing, beside odd ones that deserve theirs."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.special import expit, softmax

import calibrant
from calibrant.data.costs import read_costs
from calibrant.errors import InputError
from tests.helpers import overconfident
from tests.readers.helpers import outputs, written

Z, Y = overconfident(400, classes=5)
Z = Z / 3
SORTED = -np.sort(-Z)
RANDOM = np.random.default_rng(1)
RARE = -RANDOM.gamma(10, 0.22, 50_000)  # the log-odds of an event that is never the likelier


def read(z, y, **options):
    np.savez("file.npz", logits=z, labels=y)
    return outputs("file.npz", **options)


@pytest.mark.parametrize(
    ("z", "y", "cause"),
    [
        (Z, Z.argmax(1), "seem to be predictions"),
        (Z[:, :2], Z[:, :2].argmax(1), "seem to be predictions"),
        (SORTED, Y, "sorted in every row"),
        (SORTED, RANDOM.binomial(4, 0.1, 400), "sorted in every row"),
        (np.sort(Z[:, :2]), Y % 2, "sorted in every row"),
        (np.c_[np.full(400, -9), Z], Y, "once you add 1"),
        (np.c_[Z, np.full(400, -9)], Y + 1, "once you subtract 1"),
        (Z, (Y + 1) % 5, "once you subtract 1"),
        (Z, np.roll(Y, 1), "shifted by one row"),
        (Z, softmax(Z, axis=1), "soft labels"),
        (Z, Z > 0, "seem to be predictions"),
    ],
)
def test_the_cause_is_named(z, y, cause):
    with pytest.raises(InputError, match=cause):
        read(z, y)


@pytest.mark.parametrize(
    ("z", "y"),
    [
        pytest.param(Z + 20 * np.eye(5)[Y], Y, id="perfect"),
        pytest.param(Z / 30 + np.eye(5)[Y], Y, id="perfect and timid"),
        pytest.param(Z, RANDOM.permutation(Y), id="guessing"),
        pytest.param(-Z, Y, id="worse than chance"),
        pytest.param(Z, (Z.argmax(1) + 1) % 5, id="always wrong"),
        pytest.param(Z[:, :3] / 9 + [4, 2, 0], RANDOM.binomial(2, 0.1, 400), id="rare classes"),
        pytest.param(np.c_[0 * RARE, RARE], RANDOM.random(len(RARE)) < expit(RARE), id="rare"),
        pytest.param(0 * Z, Y, id="constant"),
    ],
)
def test_a_model_that_is_only_good_or_bad_is_read(z, y):
    np.testing.assert_array_equal(read(z, y).truth, y)


def test_naming_the_labels_answers_the_question_if_they_can_be_right():
    places = (Z[range(400), Y, None] < Z).sum(axis=1)
    for z, y in (Z, Z.argmax(1)), (SORTED, places):
        np.testing.assert_array_equal(read(z, y, label="labels").truth, y)
    with pytest.raises(InputError, match="sorted in every row"):
        read(SORTED, Y, label="labels")
    with pytest.raises(InputError, match="once you add 1"):
        calibrant.compare(np.c_[np.full(400, -9), Z], Y)


def test_a_last_row_of_averages_is_named():
    table = pd.DataFrame(Z).add_prefix("logit_").assign(label=Y)
    table.loc["Average"] = table.mean().round()
    with pytest.raises(InputError, match=r"line 402.*'Average'"):
        outputs(written(table.to_csv()))


@pytest.mark.parametrize(
    ("cell", "is_read"),
    [
        (lambda z: {str(k): z[k] for k in (4, 0, 1, 2, 3)}, True),
        (lambda z: {"type": 1, "size": None, "indices": None, "values": z}, True),
        (lambda z: {"type": 0, "size": 5, "indices": [0], "values": z[:1]}, False),
        (lambda z: [{"label": k, "score": score} for k, score in enumerate(z)], False),
    ],
)
def test_nested_scores_are_read_or_their_type_is_named(cell, is_read):
    pq.write_table(pa.table({"label": Y, "logits": list(map(cell, Z.tolist()))}), "file")
    if is_read:
        np.testing.assert_array_equal(outputs("file").logits, Z)
    else:
        with pytest.raises(InputError, match=r"nested records, of the type .*struct"):
            outputs("file")


@pytest.mark.parametrize(
    "text",
    [
        "actual,paid,lost\npaid,0,1\nlost,8,0\n",
        "True \\ predicted,paid,lost,Total\nlost,8,0,8\npaid,0,1,1\n",
        "Predicted / actual,paid,lost\npaid,0,8\nlost,1,0\n",
        ",lend,refuse\nPaid,0,1\nLost,8,0\n",
    ],
)
def test_costs_are_read_either_way_up(text):
    assert read_costs(written(text), ("paid", "lost")).losses.tolist() == [[0, 8], [1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",paid,lost\npaid,0,1\nlost,8,0\n", "may be transposed"),
        ("action,paid,lost\nlend,0,8\nrefuse,1,0\nTotal,1,8\n", "line 4 is a row of totals"),
        ("actual,paid,lost\npaid,0,1\n", "Give one each"),
    ],
)
def test_costs_that_could_be_misread_are_asked_about(text, message):
    with pytest.raises(InputError, match=message):
        read_costs(written(text), ("paid", "lost"))


def test_new_rows_that_are_sorted_beside_a_list_of_their_classes_are_refused():
    names = np.array(list("abcde"))[np.argsort(-Z)].tolist()
    pq.write_table(pa.table({"logits": SORTED.tolist(), "labels": names}), "file")
    with pytest.raises(InputError, match="sorted in every row"):
        outputs("file", labelled=False)
