"""What is written is read back, and whatever else a file holds gives a result or a refusal."""

import csv
import gzip
import io
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from calibrant.config.project import read_config
from calibrant.config.yaml_files import parse_yaml
from calibrant.data.formats.delimited import Delimited
from calibrant.data.formats.headers import _regular_sheet, sheet_of_rows
from calibrant.data.user_tables import read_table
from calibrant.errors import InputError
from tests.readers.helpers import outputs, written

pytestmark = pytest.mark.filterwarnings("ignore")
in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

SHAPES = st.tuples(st.sampled_from([1, 2, 5, 70]), st.integers(2, 12))
LOGITS = arrays(np.float64, SHAPES, elements=st.floats(allow_nan=False, allow_infinity=False))
TEXT_FORMS = st.fixed_dictionaries(
    {
        "sep": st.sampled_from(",;\t| "),
        "decimal": st.sampled_from(".,"),
        "lineterminator": st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "float_format": st.just("%.17e"),
        "index_label": st.sampled_from(["row", False]),
    }
)
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "latin-1"])


def table_of(z):
    labels = np.arange(len(z)) % z.shape[1]
    return pd.DataFrame(z).add_prefix("logit_").assign(label=labels, año="ñ"), labels


def packed(write, *arguments, **options):
    write(buffer := io.BytesIO(), *arguments, **options)
    return buffer.getvalue()


@in_one_folder
@given(LOGITS, TEXT_FORMS, ENCODINGS, st.booleans(), st.randoms(use_true_random=False))
def test_text_gives_back_every_bit(z, form, encoding, is_gzipped, random):
    table, labels = table_of(z)
    content = table[random.sample(list(table), table.shape[1])].to_csv(**form).encode(encoding)
    found = outputs(written(gzip.compress(content) if is_gzipped else content))
    np.testing.assert_array_equal(found.logits, z)
    np.testing.assert_array_equal(found.labels, labels)
    assert set(found.others["año"].to_pylist()) == {"ñ"}


@in_one_folder
@given(st.data(), st.sampled_from(["f2", "f4", "f8", "i1", "u4"]))
def test_binary_formats_give_back_every_bit(data, dtype):
    z = data.draw(arrays(dtype, SHAPES, elements={"allow_nan": False, "allow_infinity": False}))
    table, labels = table_of(z)
    for content in (
        packed(np.savez_compressed, logits=z, labels=labels),
        safetensors.numpy.save({"logits": z, "labels": labels}),
        table.to_parquet(),
        pd.DataFrame({"logits": list(z), "label": labels}).to_parquet(),
    ):
        np.testing.assert_array_equal(outputs(written(content)).logits, z)


ODD_LINES = st.one_of(
    st.sampled_from(
        ["", ",,", " , ,", "a,b,c", '"x\ny",2,3', '1,"2,3', '1, "2",3', "1,2", "1,2,3,"]
    ),
    st.lists(st.text('1a" \t\r;é', max_size=4), min_size=3, max_size=3).map(",".join),
)


@settings(max_examples=100)
@given(ODD_LINES, st.integers(0, 70), st.sampled_from([True, False, None]))
def test_arrow_reads_what_python_would_or_stands_aside(odd, position, has_header):
    lines = ["a,b,c", *(f"{k},{k / 7},x" for k in range(69))]
    assert _regular_sheet(Delimited.of("\n".join(lines).encode()), has_header)
    lines.insert(position, odd)
    text = Delimited.of("\n".join(lines).encode())
    try:
        quick = _regular_sheet(text, has_header)
    except InputError:
        with pytest.raises(InputError):
            sheet_of_rows(text.rows(), "line", has_header)
        return
    if quick:
        plain = sheet_of_rows(text.rows(), "line", has_header)
        assert (quick.columns, [*quick.lines]) == (plain.columns, plain.lines)


Z = np.random.default_rng(0).normal(size=(40, 2))
TABLE, LABELS = table_of(Z)
SOUND = {
    "csv": TABLE.to_csv().encode(),
    "gzip": gzip.compress(TABLE.to_csv().encode(), mtime=0),
    "parquet": TABLE.to_parquet(),
    "npz": packed(np.savez, logits=Z, labels=LABELS, label=LABELS),
    "safetensors": safetensors.numpy.save({"logits": Z, "label": LABELS}),
}


@pytest.mark.parametrize("form", SOUND)
@in_one_folder
@given(st.randoms(use_true_random=True), st.binary(max_size=3), st.sampled_from([0, 1, 3, 10**6]))
def test_a_damaged_file_gives_numbers_or_a_refusal(form, random, inserted, removed):
    start = random.randrange(len(SOUND[form]))
    path = written(SOUND[form][:start] + inserted + SOUND[form][start + removed :])
    with suppress(InputError):
        assert not np.isnan(outputs(path).logits).any()
    with suppress(InputError):
        assert np.isfinite(read_table(path, target="label").table.inputs).all()


WORDS = st.text("ab é/~#:-", max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)


@given(VALUES, st.booleans(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_yaml_gives_back_what_was_dumped(value, in_flow_style, encoding):
    text = yaml.safe_dump(value, allow_unicode=True, default_flow_style=in_flow_style)
    assert parse_yaml(text.encode(encoding)) == value


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_yaml_reads_a_number_as_python_prints_it(number):
    assert parse_yaml(repr(number).encode()) == number


@in_one_folder
@given(st.sampled_from(["results", "logits", "tables", "plugins", "zoo", "study"]), VALUES)
def test_any_value_in_the_configuration_is_taken_or_refused_by_its_key(key, value):
    path = written(yaml.safe_dump({key: value}))
    try:
        outcome = read_config({}, path).model_fields_set
    except InputError as error:
        outcome = str(error)
    assert key in outcome
