"""Users' files: each form gives the clean file's numbers, or one message that says where."""

import gzip
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from calibrant.data.costs import read_costs
from calibrant.data.predicted import Columns
from calibrant.data.user_predictions import read_predicted
from calibrant.errors import InputError
from tests.files import frame, npz, split_arrays

TABLE = frame(12, classes=12, id=[f"00{i}é" for i in range(12)]).assign(label=np.arange(12))
Z, Y = TABLE.filter(like="logit_").to_numpy(), TABLE["label"].to_numpy()
CSV = TABLE.to_csv(index=False)
NAMES = list("abcdefghijkl")

FORMS = {
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "spaces": TABLE.to_string(index=False, float_format="%.17g"),
    "semicolons and decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "no last line break": CSV.rstrip(),
    "R's row names": TABLE.to_csv(sep="\t", index_label=False),
    "a double index": TABLE.set_index([Y, Y]).to_csv(),
    "an index and a column called index": TABLE.reset_index().to_csv(),
    "numbers after a word": TABLE[sorted(TABLE)].to_csv().replace("logit_", "logit_class_"),
    "an index column": TABLE.to_csv(),
    "a title and empty rows": "Run 7, best\n\n" + CSV.replace("\n", "\n\n,,,\n"),
    "trailing separators and CRLF": CSV.replace("\n", ",\r\n"),
    "untidy headers": CSV.replace("logit_", " Logit_").replace("label", "LABEL "),
    "columns sorted as text": TABLE[sorted(TABLE)].to_csv(index=False),
    "float labels": TABLE.astype({"label": float}).to_csv(index=False),
    "classes from one": TABLE.assign(label=Y + 1)
    .rename(columns={f"logit_{k}": f"logit_{k + 1}" for k in Y})
    .to_csv(index=False),
    "named classes": TABLE.assign(label=NAMES)
    .rename(columns={f"logit_{k}": f"logit_{NAMES[k]}" for k in Y})
    .to_csv(index=False),
    "BOM": CSV.encode("utf-8-sig"),
    "UTF-16": CSV.encode("utf-16"),
    "Latin-1": CSV.encode("latin-1"),
    "gzip": gzip.compress(CSV.encode()),
    "Parquet": TABLE.to_parquet(),
}


def read(tmp_path, content, **columns):
    path = tmp_path / "file"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_predicted(path, Columns(**columns))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same_rows(tmp_path, form):
    outputs = read(tmp_path, FORMS[form])
    np.testing.assert_array_equal(outputs.logits, Z)
    np.testing.assert_array_equal(outputs.labels, Y)
    assert outputs.others["id"].to_pylist() == list(TABLE["id"])


def test_xlsx_and_npz_give_them_too(tmp_path):
    TABLE.to_excel(tmp_path / "file.xlsx", startrow=2, startcol=1)
    one_hot = npz(tmp_path / "file.npz", logits=Z, labels=np.eye(12)[Y], notes=np.array([{}]))
    for path in (tmp_path / "file.xlsx", one_hot):
        outputs = read_predicted(path, Columns())
        np.testing.assert_allclose(outputs.logits, Z, rtol=1e-14)
        np.testing.assert_array_equal(outputs.labels, Y)


@pytest.mark.parametrize("given", ["p_dog,p_cat", "p_*"])
def test_options_name_other_columns(tmp_path, given):
    text = "truth,part,p_dog,p_cat\ncat,Validation,0.25,0.75\ndog,test,1,0\n"
    outputs = read(tmp_path, text, label="truth", split="part", probs=given)
    np.testing.assert_allclose(np.exp(outputs.logits), [[0.25, 0.75], [1, 0]])
    assert (outputs.classes, [*outputs.labels]) == (("dog", "cat"), [1, 0])
    assert [*outputs.splits] == ["val", "test"]


def test_one_score_is_read_only_if_declared_binary(tmp_path):
    text = "label,score\nTrue,0.8\nfalse,0.3\n"
    with pytest.raises(InputError, match="--binary"):
        read(tmp_path, text, probs="score")
    as_probs, as_logits = (
        read(tmp_path, text, binary=True, **{k: "score"}) for k in ("probs", "logits")
    )
    np.testing.assert_allclose(np.exp(as_probs.logits), [[0.2, 0.8], [0.7, 0.3]])
    np.testing.assert_array_equal(as_logits.logits, [[0, 0.8], [0, 0.3]])
    assert [*as_probs.labels] == [1, 0]


def test_the_kind_is_declared_and_never_guessed(tmp_path):
    p = softmax(Z, axis=1)
    with pytest.raises(InputError, match="Call them probs"):
        read_predicted(npz(tmp_path / "a.npz", logits=p, labels=Y), Columns())
    rounded = read_predicted(npz(tmp_path / "a.npz", probs=p.round(3), labels=Y), Columns())
    np.testing.assert_allclose(np.exp(rounded.logits), p, atol=3e-3)
    with pytest.raises(InputError, match=r"probs, row 0: .* if they are logits"):
        read_predicted(npz(tmp_path / "a.npz", probs=Z, labels=Y), Columns())


HEADER = "label,logit_0,logit_1\n0,1,2\n"
FAULTS = {
    "": "empty",
    "label,logit_0,logit_1\n": "no rows",
    HEADER + "1,nan,2\n": "line 3, column 'logit_0' is nan",
    HEADER + "1,3,inf\n": "line 3, column 'logit_1' is inf",
    HEADER + "\n1,,2\n": "line 4, column 'logit_0': .* an empty cell",
    HEADER + "1,n/a,2\n": "line 3, column 'logit_0': .* 'n/a'",
    HEADER + "1,-inf,-inf\n": "line 3: every logit",
    HEADER + "1,0.": "line 3 has 2 cells .* cut short",
    HEADER + "1,2,3,4\n": "line 3 has 4 cells",
    HEADER + "7,1,2\n": "line 3, column 'label': the label 7 .* 0 to 1",
    HEADER + "0.5,1,2\n": "line 3, column 'label': the label 0.5",
    HEADER + ",1,2\n": "line 3, column 'label': the label is empty",
    HEADER + "cat,1,2\n": "line 3, column 'label': the label 'cat'",
    HEADER + '1,"1,234",2\n0,1.5,2\n': "line 3, column 'logit_0': the comma",
    HEADER + '1,"1,234",2\n': "line 3, column 'logit_0': the comma could",
    frame(30).to_csv()[:-12]: "line 31, column 'logit_3': the file seems cut short",
    "label,logit_0,logit_1\n1,1,2\n2,1,2\n": "line 3.* count from 1",
    "label,logit_0,logit_1,logit_3\n2,1,2,3\n": "line 2, column 'label'",
    "label,logit_0,logit_0\n0,1,2\n": "two columns are called 'logit_0'",
    "y,logit_0,logit_1\n0,1,2\n": "no column 'label'.* --label",
    "label,logit_0,logit_1,logit_max\n0,1,2,2\n": "'logit_max' is among numbered columns",
    "label,a,b\n0,1,2\n": "no columns called logit_.* --logits",
    "split,label,logit_0,logit_1\nholdout,0,1,2\n": "line 2, column 'split': 'holdout'",
    pickle.dumps(Z): "Pickles are never opened",
    FORMS["gzip"][:-20]: "gzip file is cut short",
    FORMS["Parquet"][:-20]: "Parquet file is cut short",
}


@pytest.mark.parametrize(("content", "message"), FAULTS.items(), ids=list(FAULTS.values()))
def test_a_faulty_table_is_refused_by_place(tmp_path, content, message):
    with pytest.raises(InputError, match=f"^{tmp_path}/file: .*{message}"):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"val_labels": np.zeros(299)}, "val_logits has 300 rows but val_labels has 299"),
        ({"test_labels": np.full(300, -1)}, "test_labels, row 0: the label -1"),
        ({"test_logits": np.full((300, 4), np.nan)}, "test_logits, row 0, column 0 is nan"),
        ({"test_logits": np.zeros((300, 5))}, "test_logits: it has 5 classes but val_logits has 4"),
        ({"test_logits": np.zeros((0, 4))}, r"test_logits has shape \(0, 4\)"),
        ({"val_labels": np.array([{}] * 300)}, "val_labels holds Python objects"),
        ({"train_probs": Z}, "both val_logits and train_probs"),
        ({"logits": Z}, "both logits and val_logits"),
    ],
)
def test_faulty_arrays_are_refused_by_place(tmp_path, change, message):
    with pytest.raises(InputError, match=f"a.npz: .*{message}"):
        read_predicted(npz(tmp_path / "a.npz", **split_arrays() | change), Columns())


@pytest.mark.parametrize("suffix", ["npz", "xlsx"])
@pytest.mark.parametrize("share", [0.02, 0.5, 0.99])
def test_a_truncated_archive_is_refused(tmp_path, suffix, share):
    npz(tmp_path / "a.npz", **split_arrays())
    TABLE.to_excel(tmp_path / "a.xlsx")
    content = (tmp_path / f"a.{suffix}").read_bytes()
    with pytest.raises(InputError, match=f"{suffix} file is cut short"):
        read(tmp_path, content[: int(share * len(content))])


@pytest.mark.parametrize(
    "text", ["0,5\n1,0\n", ",cat,dog\n0,0,5\n1,1,0\n", "action,dog,cat\nkeep,5,0\nflag,0,1\n"]
)
def test_costs_are_bare_numbers_or_have_the_classes_names(tmp_path, text):
    (tmp_path / "costs").write_text(text)
    np.testing.assert_array_equal(
        read_costs(tmp_path / "costs", ("cat", "dog")).losses, [[0, 5], [1, 0]]
    )


def test_a_first_line_of_costs_that_could_be_a_header_is_refused(tmp_path):
    (tmp_path / "costs").write_text("0,1\n1,0\n0.2,0.2\n")
    with pytest.raises(InputError, match="could be a header"):
        read_costs(tmp_path / "costs", ("0", "1"))


def test_bare_costs_may_repeat_a_number(tmp_path):
    (tmp_path / "costs").write_text("0,1,1\n1,0,1\n")
    assert read_costs(tmp_path / "costs", ("a", "b", "c")).losses.tolist() == [[0, 1, 1], [1, 0, 1]]


def test_the_score_of_the_first_class_is_not_taken_for_the_seconds(tmp_path):
    with pytest.raises(InputError, match="'0', seems to be that of the first class"):
        read(tmp_path, "label,prob_0\n0,0.9\n", binary=True)
    with pytest.raises(InputError, match="'cat', seems to be that of the first class"):
        read(tmp_path, "label,prob_cat\n0,0.9\n", binary=True).aligned(("cat", "dog"), "the model")


def test_numbers_under_named_columns(tmp_path):
    assert [*read(tmp_path, "label,prob_True,prob_False\n1,0.9,0.1\n").labels] == [0]
    counted = read(tmp_path, "label,prob_dog,prob_cat\n1,0.9,0.1\n")
    with pytest.raises(InputError, match="in another order"):
        counted.aligned(("cat", "dog"), "the other file")


def test_probabilities_may_be_rounded_to_two_decimals(tmp_path):
    outputs = read(tmp_path, "label,prob_0,prob_1,prob_2\n0,0.33,0.33,0.33\n")
    np.testing.assert_allclose(np.exp(outputs.logits), 1 / 3)


def test_npz_may_name_its_splits_in_other_ways(tmp_path):
    marked = npz(tmp_path / "a.npz", logits=Z, labels=Y, split=["valid"] * 5 + ["test"] * 7)
    prefixed = {
        "valid_logits": Z[:5],
        "valid_labels": Y[:5],
        "test_logits": Z[5:],
        "test_labels": Y[5:],
    }
    for path in (marked, npz(tmp_path / "b.npz", **prefixed)):
        assert [*read_predicted(path, Columns()).of("val").labels] == [0, 1, 2, 3, 4]


def test_the_other_sheets_of_a_workbook_are_not_passed_over_in_silence(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"remark": ["of March"]}).to_excel(book, sheet_name="notes")
        TABLE[5:].to_excel(book, sheet_name="test")
    with pytest.warns(UserWarning, match="sheet, 'test', was read"):
        assert len(read_predicted(tmp_path / "a.xlsx", Columns())) == 7
