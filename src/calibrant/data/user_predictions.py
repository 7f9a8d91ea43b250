"""Reading the files that users bring. Every refusal starts with the file's name."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from calibrant.data.forecasts.read import holds_forecasts, read_forecasts
from calibrant.data.forecasts.rows import Forecasts
from calibrant.data.formats.arrays import ALONE, Arrays, read_array, read_arrays
from calibrant.data.formats.read import read_sheet
from calibrant.data.formats.sheet import Sheet
from calibrant.data.formats.unpack import read_bytes
from calibrant.data.labels import SPLIT_OF
from calibrant.data.logits.from_arrays import outputs_of_arrays
from calibrant.data.logits.from_sheet import outputs_of_sheet
from calibrant.data.logits.rows import Outputs
from calibrant.data.logits.several_labels import LabelOutputs
from calibrant.data.partition import Partition, kept_apart, partition
from calibrant.data.plausibility import require_plausible
from calibrant.data.predicted import SPLITS, Columns, Predicted
from calibrant.data.roles import IDS, NONE
from calibrant.data.stray_rows import refuse_summary
from calibrant.errors import InputError, unknown, within
from calibrant.numerics import first_true

KIND_IN_NAME = re.compile(r"(?i)(?P<logits>logits?)|prob(s|as?|abilit(y|ies))?(?![a-z])")


def read_predicted(path: Path, columns: Columns, labelled: bool = True) -> Predicted:
    """Of a classifier or a regression. Unless `labelled`, labels are only carried along."""
    with within(path):
        rows = _predicted(_arrays_or_sheet(read_bytes(path)), path, columns, labelled)
        pa.default_memory_pool().release_unused()  # or the fits could not have that memory
        require_plausible(rows, is_named=bool(columns.label))
        return rows


def read_calibration_rows(
    path: Path, train: Path | None, columns: Columns
) -> tuple[Predicted, Predicted | None]:
    """The val rows of `path`, and the train rows of `train` or else of `path`, if it has any."""
    found = read_predicted(path, columns)
    with within(path):
        val = found.of("val")
    own = found.of("train") if "train" in found.split_names else None
    return val, _read_split(train, "train", columns, val, path) if train else own


def read_partition(
    path: Path, val: Path | None, train: Path | None, columns: Columns, seed: int
) -> Partition:
    """`path` holds the test rows, and the calibration rows too unless `val` is given."""
    untested = replace(columns, by=None)
    if val:
        held_out, own = read_calibration_rows(val, train, untested)
        test = _read_split(path, "test", columns, held_out, val)
        if isinstance(held_out, Outputs) and isinstance(test, Outputs) and held_out.is_ragged:
            held_out = held_out.aligned(test.classes, str(path))
        with within(path):
            return kept_apart(held_out, test, own)
    found = read_predicted(path, columns)
    with within(path):
        rows = partition(found, seed)
    if train:
        return replace(rows, train=_read_split(train, "train", untested, rows.val, path))
    return rows


def read_scored(paths: Sequence[Path], columns: Columns, split: str | None) -> list[Predicted]:
    """That split, or else the test rows, of one file or of two that predict the same rows."""
    if split and split not in SPLIT_OF:
        raise unknown("split", split, SPLITS)
    if len(set(paths)) < len(paths):
        raise InputError(f"{paths[0]} is given twice. Give it once, or with another model's file.")
    split = split and SPLIT_OF[split]
    found: list[Predicted] = []
    for path in paths:
        rows = read_predicted(path, columns)
        # What describes the rows need stand only in the first file.
        weight = columns.weight if rows.weights is None else NONE
        columns = replace(_as_for(rows, columns), group=None, by=None, weight=weight)
        with within(path):
            if split and not rows.split_names:
                raise InputError(f"it has no {split} split, as it marks none. Remove --split.")
            part = rows.of(split or "test")
            ids = {k: v.take(part.rows) for k, v in rows.others.items() if IDS.fullmatch(k)}
            part = replace(part, others=ids)
            found.append(_of_same_rows(part, found[0], paths[0]) if found else part)
    return found


def _of_same_rows(rows: Predicted, first: Predicted, other: Path) -> Predicted:
    remedy = "Give two models' predictions of the same rows, in the same order."
    if type(rows) is not type(first) or len(rows) != len(first):
        ours, theirs = (f"{len(each)} rows of {each.form}" for each in (rows, first))
        raise InputError(f"it has {ours} but {other} has {theirs}. {remedy}")
    if isinstance(rows, Outputs) and isinstance(first, Outputs):
        rows = rows.aligned(first.classes, str(other))
    # A regression's targets may have been saved with fewer digits.
    differ = ~np.isclose(rows.truth, first.truth, 1e-6, 1e-6 * min(first.truth.std(), 1))
    if (row := first_true(differ.reshape(len(rows), -1).any(axis=1))) is not None:
        raise InputError(
            f"its labels differ from those of {other}, first in scored row {row}. {remedy}"
        )
    for name in rows.others.keys() & first.others.keys():
        if rows.others[name].cast(pa.string()) != first.others[name].cast(pa.string()):
            raise InputError(f"its column {name!r} differs from that of {other}. {remedy}")
    if rows.weights is not None:
        raise InputError(f"it has weights and {other} has none. Name this file first.")
    return rows


def _as_for(like: Predicted, columns: Columns) -> Columns:
    """A second file of several labels may happen to have one in each row."""
    return replace(columns, multi_label=isinstance(like, LabelOutputs))


def _arrays_or_sheet(content: bytes) -> Arrays | Sheet:
    arrays = read_arrays(content)
    return read_sheet(content) if arrays is None else arrays


def _predicted(found: Arrays | Sheet, path: Path, columns: Columns, labelled: bool) -> Predicted:
    if isinstance(found, Sheet) and labelled:
        refuse_summary(found, found.find(columns.label or "label"))
    if not columns.multi_label and holds_forecasts(found, columns):
        return read_forecasts(found, columns, labelled)
    if isinstance(found, Sheet):
        outputs = outputs_of_sheet(found, columns, labelled)
    elif ALONE in found:
        outputs = _outputs_of_lone_array(found, path, columns, labelled)
    else:
        outputs = outputs_of_arrays(found, columns, labelled)
    if columns.level is not None:
        raise InputError("--level is for a regression, and this is a classifier's. Remove it.")
    return outputs


def _outputs_of_lone_array(arrays: Arrays, path: Path, columns: Columns, labelled: bool) -> Outputs:
    """The file's name stands for the array's, and the options that name arrays name files."""
    words = list(KIND_IN_NAME.finditer(path.name))
    kinds = {"logits" if word["logits"] else "probs" for word in words}
    if columns.logits or columns.probs:
        kinds = {"logits" if columns.logits else "probs"}
    if len(kinds) != 1:
        raise InputError(
            "it is one array, whose name does not say what it holds. Give --logits '*' or "
            "--probs '*', or put `logits` or `probs` in the file's name."
        )
    label = columns.label
    if labelled and not label:
        label = str(path.with_name(KIND_IN_NAME.sub("labels", path.name)))
        if not (words and Path(label).exists()):
            raise InputError("it is one array, without labels. Name their file with --label.")
    named = (label, columns.split, columns.group, columns.weight, columns.by)
    files = {name: Path(name).expanduser() for name in named if name and name != NONE}
    arrays = {kinds.pop(): arrays[ALONE]} | {name: read_array(file) for name, file in files.items()}
    columns = replace(columns, label=label, logits=None, probs=None)
    return replace(outputs_of_arrays(arrays, columns, labelled), companions=tuple(files.values()))


def _read_split(
    path: Path, split: str, columns: Columns, like: Predicted, other: Path
) -> Predicted:
    """That split of `path`, whose predictions must be such as those `like` of the file `other`."""
    if split == "train" and isinstance(like, Forecasts | LabelOutputs):
        raise InputError("--train is for a classifier of one label to a row. Remove it.")
    found = read_predicted(path, _as_for(like, columns))
    with within(path):
        if path != other and (shared := set(found.companions) & set(like.companions)):
            raise InputError(
                f"{min(shared)} cannot describe both its rows and those of {other}. Name each "
                "pair alike, as val_logits.npy and val_labels.npy, and leave out --label."
            )
        if found.form != like.form:
            raise InputError(f"it holds {found.form} but {other} has {like.form}. Give one kind.")
        rows = found.of(split)
        if getattr(rows, "layout", None) != getattr(like, "layout", None):
            raise InputError(f"its levels are not those of {other}. Give both the same.")
        if not (isinstance(rows, Outputs) and isinstance(like, Outputs)):
            return rows
        if split == "test" and like.is_ragged and len(rows.classes) > len(like.classes):
            return rows  # a question may have more choices than any that calibrates
        return rows.aligned(like.classes, str(other))
