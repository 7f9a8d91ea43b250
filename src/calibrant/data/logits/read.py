"""Reading the files that users bring. Every refusal starts with the file's name."""

import re
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from calibrant.data.formats.arrays import ALONE, Arrays, read_array, read_arrays
from calibrant.data.formats.read import read_sheet
from calibrant.data.formats.sheet import Sheet
from calibrant.data.formats.unpack import read_bytes
from calibrant.data.logits.from_arrays import outputs_of_arrays
from calibrant.data.logits.from_sheet import outputs_of_sheet
from calibrant.data.logits.partition import Partition, kept_apart, partition
from calibrant.data.logits.rows import Columns, Outputs
from calibrant.data.logits.subgroups import with_subgroups
from calibrant.data.roles import NONE
from calibrant.errors import InputError, within

KIND_IN_NAME = re.compile(r"(?i)(?P<logits>logits?)|prob(s|as?|abilit(y|ies))?(?![a-z])")


def read_outputs(path: Path, columns: Columns, labelled: bool = True) -> Outputs:
    """A classifier's logits or probabilities. Unless `labelled`, labels are only carried along."""
    if columns.logits and columns.probs:
        raise InputError("give --logits or --probs, not both.")
    with within(path):
        found = _arrays_or_sheet(read_bytes(path))
        if isinstance(found, Sheet):
            outputs = outputs_of_sheet(found, columns, labelled)
            del found
            pa.default_memory_pool().release_unused()  # or the fits could not have that memory
        elif ALONE in found:
            outputs = _outputs_of_lone_array(found, path, columns, labelled)
        else:
            outputs = outputs_of_arrays(found, columns, labelled)
        return with_subgroups(outputs, columns.by) if columns.by else outputs


def read_calibration_rows(
    path: Path, train: Path | None, columns: Columns
) -> tuple[Outputs, Outputs | None]:
    """The val rows of `path`, and the train rows of `train` or else of `path`, if it has any."""
    outputs = read_outputs(path, columns)
    with within(path):
        val = outputs.of("val") if outputs.split_names else outputs
    own = outputs.of("train") if "train" in outputs.split_names else None
    return val, _read_split(train, "train", columns, val, path) if train else own


def read_partition(
    path: Path, val: Path | None, train: Path | None, columns: Columns, seed: int
) -> Partition:
    """`path` holds the test rows, and the calibration rows too unless `val` is given."""
    untested = replace(columns, by=None)
    if val:
        held_out, own = read_calibration_rows(val, train, untested)
        test = _read_split(path, "test", columns, held_out, val)
        if len(test.classes) > len(held_out.classes):
            held_out = held_out.padded(len(test.classes))
        with within(path):
            return kept_apart(held_out, test, own)
    outputs = read_outputs(path, columns)
    with within(path):
        rows = partition(outputs, seed)
    if train:
        return replace(rows, train=_read_split(train, "train", untested, rows.val, path))
    return rows


def _arrays_or_sheet(content: bytes) -> Arrays | Sheet:
    arrays = read_arrays(content)
    return read_sheet(content) if arrays is None else arrays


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


def _read_split(path: Path, split: str, columns: Columns, like: Outputs, other: Path) -> Outputs:
    outputs = read_outputs(path, columns)
    with within(path):
        if path != other and (shared := set(outputs.companions) & set(like.companions)):
            raise InputError(
                f"{min(shared)} cannot describe both its rows and those of {other}. Name each "
                "pair alike, as val_logits.npy and val_labels.npy, and leave out --label."
            )
        if outputs.kind != like.kind:
            raise InputError(f"it holds {outputs.kind} but {other} has {like.kind}. Give one kind.")
        rows = outputs.of(split) if outputs.split_names else outputs
        if split == "test" and like.is_ragged and len(rows.classes) > len(like.classes):
            return rows  # a question may have more choices than any that calibrates
        return rows.aligned(like.classes, str(other))
