import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from calibrant.data.encoding import Encoding
from calibrant.data.user_tables import read_rows, read_table
from calibrant.errors import InputError

ROWS = 24
COUNT = np.arange(ROWS)
PLAIN = pd.DataFrame(
    {
        "size": COUNT / 4 + 0.125,
        "colour": np.resize(["red", "green", "blue"], ROWS),
        "sold": COUNT % 2 == 1,
        "day": pd.date_range("1970-01-03", periods=ROWS),
        "y": COUNT**2 / 8,
    }
)
INPUTS = np.c_[PLAIN["size"], np.eye(3)[2 - COUNT % 3], COUNT % 2, COUNT + 2]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(frame, **options):
    frame.to_csv("a.csv", index=False)
    return read_table("a.csv", **{"target": "y"} | options)


def with_cell(column, value, frame=PLAIN):
    changed = frame.astype({column: object})
    changed.loc[3, column] = value
    return changed


@pytest.mark.parametrize(
    "write",
    [
        lambda: PLAIN.to_csv("a"),
        lambda: PLAIN.to_csv("a", sep=";", decimal=",", encoding="utf-16"),
        lambda: PLAIN.reset_index(names="Unnamed: 0").to_csv("a", sep="\t"),
        lambda: PLAIN.set_axis(COUNT[::-1] ** 2).astype({"colour": "category"}).to_parquet("a"),
        lambda: PLAIN.assign(shopId=COUNT + 900, country="ES").to_excel("a", engine="openpyxl"),
    ],
)
def test_every_format_gives_the_same_inputs_without_ids_or_constants(write):
    write()
    found = read_table("a", target="y")
    np.testing.assert_array_equal(found.table.inputs, INPUTS)
    np.testing.assert_array_equal(found.table.targets, PLAIN["y"])
    assert found.table.unscaled == (1, 2, 3, 4)
    assert any(note.startswith("Left out as row ids") for note in found.notes)


@pytest.mark.parametrize(
    ("values", "options", "classes"),
    [
        ([3, 5, 8], {}, ()),
        ([10, 9, 2], {"task": "classification"}, ("2", "9", "10")),
        ([1.0, -1.0], {}, ("-1", "1")),
        ([0, 1], {"task": "regression"}, ()),
        ([True, False], {}, ("False", "True")),
        (["dog", "cat", "None"], {}, ("None", "cat", "dog")),
        (["NA", "EU"], {"categorical": ["y"]}, ("EU", "NA")),
    ],
)
def test_the_task_is_inferred_or_forced(values, options, classes):
    y = np.resize(values, ROWS)
    found = read(PLAIN.assign(y=y), **options)
    assert found.table.classes == classes
    assert found.notes[0].startswith("Classification" if classes else "Regression")
    named = np.array(classes)[found.table.targets] if classes else found.table.targets
    assert [str(v).removesuffix(".0") for v in named] == [str(v).removesuffix(".0") for v in y]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (PLAIN, {"target": "sise"}, "no column 'sise' for --target.* Did you mean 'size'"),
        (PLAIN, {"target": None}, "--target. It has 'size'"),
        (PLAIN, {"drop": ["y"]}, "'y' is the target"),
        (PLAIN, {"target": "day"}, "'day' holds dates"),
        (PLAIN, {"target": "colour", "task": "regression"}, "line 2, column 'colour'"),
        (PLAIN.assign(y=np.nan), {}, "'y' has no value.* name another"),
        (PLAIN.assign(shop=""), {"group": "shop"}, "'shop' has no value.* name another"),
        (with_cell("size", "inf"), {}, "line 5, column 'size'.* 'inf'"),
        (with_cell("day", ""), {}, "line 5, column 'day'"),
        (PLAIN.assign(blank=np.nan), {}, "'blank' has no value.* --drop"),
        (with_cell("y", -np.inf), {}, "line 5, column 'y'.* '-inf'"),
        (with_cell("size", "big"), {"drop_missing": True}, "line 5, column 'size'.* 'big'"),
        (with_cell("y", "oops", PLAIN.assign(y=COUNT % 2)), {}, "line 5, column 'y'.* 'oops'"),
        (with_cell("colour", ""), {"group": "colour"}, "line 5, column 'colour'"),
        (PLAIN.assign(day="01/02/2024"), {}, "line 2, column 'day'.* 2024-12-31"),
        (PLAIN.assign(fee=np.resize(["$1,200", "$35"], ROWS)), {}, "line 2, column 'fee'"),
        (PLAIN.assign(name=[f"n{k}" for k in COUNT]), {}, "'name' has 24 different.* --drop"),
        (PLAIN.assign(blank=np.nan), {"drop_missing": True}, "'blank' has no value.* --drop"),
        (PLAIN.assign(y=1), {}, "'y' never varies"),
        (PLAIN[["y"]].assign(x=2), {}, "no column is left"),
        (PLAIN.assign(shop="a"), {"group": "shop"}, "'shop' has one group"),
    ],
)
def test_what_cannot_be_used_is_refused_by_its_place(frame, options, message):
    with pytest.raises(InputError, match=f"^a.csv: .*{message}"):
        read(frame, **options)


@pytest.mark.parametrize("gap", ["", "NA", "?", np.nan])
@pytest.mark.parametrize(("column", "inputs"), [("size", 1), ("colour", 3), ("day", 1)])
def test_a_missing_input_is_nan_and_is_counted(column, inputs, gap):
    found = read(with_cell(column, gap), time="none")
    is_gap = np.isnan(found.table.inputs)
    assert is_gap.sum() == is_gap[3].sum() == inputs
    np.testing.assert_array_equal(np.asarray(found.table.inputs)[~is_gap], INPUTS[~is_gap])
    assert f"1 of the 24 rows lack a value of '{column}'" in found.notes[0]


@pytest.mark.parametrize("gap", ["", "NA", np.nan])
def test_a_row_without_a_target_is_left_out_with_a_note(gap):
    found = read(with_cell("y", gap))
    np.testing.assert_array_equal(found.table.inputs, np.delete(INPUTS, 3, axis=0))
    assert "1 of the 24 rows for having no target, the first at line 5" in found.notes[0]


def test_rows_with_gaps_are_dropped_on_request_and_counted():
    frame = with_cell("colour", "violet", with_cell("size", "N/A"))
    frame.loc[7, "y"] = np.inf
    found = read(frame, drop_missing=True)
    np.testing.assert_array_equal(found.table.inputs, np.delete(INPUTS, [3, 7], axis=0))
    assert "Dropped 2 of the 24 rows" in found.notes[0]


def test_a_stored_encoding_finds_columns_by_name_and_knows_no_new_category():
    encoding = Encoding.from_json(json.loads(json.dumps(read(PLAIN).encoding.to_json())))
    Path("new.csv").write_text(
        "Day,sold,note,colour,size\n1970-01-02 12:00,1,a,RED,7\n1970-01-01,maybe,b,pink,8\n"
    )
    with pytest.warns(UserWarning, match="line 3, column '(colour': 'pink|sold': 'maybe)'"):
        inputs = encoding.inputs(read_rows(Path("new.csv")))
    np.testing.assert_array_equal(inputs, [[7, 0, 0, 1, 1, 1.5], [8, 0, 0, 0, 0.5, 0]])


def test_a_test_file_is_encoded_as_the_first():
    PLAIN.iloc[22:, ::-1].to_parquet("test.parquet")
    table = read(PLAIN[:22], test="test.parquet").table
    np.testing.assert_array_equal(table.inputs, INPUTS)
    np.testing.assert_array_equal(table.is_test, COUNT >= 22)
    np.testing.assert_array_equal(read(PLAIN, test="test.parquet").table.inputs, INPUTS)
    grouped = read(PLAIN[:22], test="test.parquet", group="colour").table
    assert len(grouped.targets) == 8 + 2  # only one colour is in no test row
    with pytest.raises(InputError, match=r"test.parquet: row 1, column 'colour': 'blue' is not"):
        read(PLAIN.query("colour != 'blue'"), test="test.parquet", target="colour")
    with pytest.raises(InputError, match=r"test.parquet: it has no column 'extra'"):
        read(PLAIN.assign(extra=COUNT), test="test.parquet")


def test_groups_and_codes_are_not_read_as_numbers():
    table = read(
        PLAIN.assign(zone=COUNT % 4), group="colour", time="none", categorical=["zone"]
    ).table
    np.testing.assert_array_equal(table.groups, 2 - COUNT % 3)
    np.testing.assert_array_equal(table.inputs, np.c_[INPUTS[:, [0, 4, 5]], np.eye(4)[COUNT % 4]])


@pytest.mark.parametrize("cell", ["Red", "red."])
def test_labels_that_differ_only_in_case_or_a_full_stop_are_one_class(cell):
    assert read(with_cell("colour", cell), target="colour").table.classes == (
        "blue",
        "green",
        "red",
    )


@pytest.mark.parametrize(("header", "target"), [(False, "2"), (["0", "1"], "1")])
def test_a_first_row_of_numbers_is_data_unless_it_counts_the_columns(header, target):
    PLAIN[["size", "y"]].to_csv("a.csv", index=False, header=header)
    np.testing.assert_array_equal(read_table("a.csv", target=target).table.targets, PLAIN["y"])
