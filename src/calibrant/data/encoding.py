"""How a table's rows become a model's inputs. It is saved with the model, for new rows."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from calibrant.data.dates import SECONDS_A_DAY
from calibrant.data.features import (
    GAPS,
    Feature,
    feature_of,
    gaps_in,
    infinities_in,
    numbers_of,
    one_hot,
    positions_of,
)
from calibrant.data.formats.sheet import Sheet, named, some
from calibrant.data.formats.unpack import parsing
from calibrant.data.gap_codes import with_gap_codes
from calibrant.errors import InputError
from calibrant.numerics import Floats, Labels, first_true

MOST_LEVELS = 1000  # even on request: each is an input with a length scale, or a GP of its own


@dataclass(frozen=True)
class Encoding:
    features: tuple[Feature, ...]
    target: Feature  # a category's levels are the classes

    @classmethod
    def of_frame(cls, frame: Any) -> Self:
        """Every column of a data frame is an input."""
        sheet = _sheet_of(frame)
        features = tuple(feature_of(sheet, name) for name in sheet.columns)
        if feature := next((each for each in features if len(each.levels) > MOST_LEVELS), None):
            raise InputError(
                f"column {feature.name!r} has {len(feature.levels)} different values, so it seems "
                "to hold ids or free text. Leave it out."
            )
        return cls(tuple(with_gap_codes(sheet, features)), Feature("", "number"))

    @classmethod
    def of_numbers(cls, names: Sequence[str]) -> Self:
        return cls(tuple(Feature(name, "number") for name in names), Feature("", "number"))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        *features, target = (
            Feature(each["name"], each["kind"], tuple(each["levels"]), tuple(each.get("codes", ())))
            for each in [*stored["features"], stored["target"]]
        )
        return cls(tuple(features), target)

    @property
    def width(self) -> int:
        return sum(feature.width for feature in self.features)

    @property
    def indicators(self) -> tuple[int, ...]:
        """The inputs that stand for categories. Standardising would blow up a rare one."""
        return tuple(column for column, f in enumerate(self.origins) if f.kind == "category")

    @property
    def dates(self) -> tuple[int, ...]:
        return tuple(column for column, f in enumerate(self.origins) if f.kind == "date")

    @property
    def origins(self) -> list[Feature]:
        """The feature that each input comes from."""
        return [feature for feature in self.features for _ in range(feature.width)]

    def inputs(self, sheet: Sheet) -> Floats:
        """(N, D), from columns found by name. A gap is NaN, and no target is needed."""
        features = located(sheet, self.features)
        return _joined(sheet, features, numbers_of(sheet, features))

    def by_name(self, rows: Any) -> Any:
        """(N, D) from a data frame, or a table's `inputs`. Other arrays have no names."""
        if isinstance(rows, NamedInputs) and rows.encoding:
            table = rows.encoding._decoded(np.asarray(rows))
        elif has_names(rows):
            table = rows
        else:
            return rows
        return self.inputs(usable_rows(_sheet_of(table), self.features, [], drop=False)[0])

    def _decoded(self, inputs: Floats) -> pa.Table:
        """The reverse of `inputs`."""
        ends, columns = np.cumsum([feature.width for feature in self.features]), {}
        for feature, part in zip(self.features, np.hsplit(inputs, ends[:-1]), strict=True):
            if feature.kind == "category":
                is_level = (part if feature.width > 1 else np.c_[1 - part, part]) == 1
                levels = np.array(feature.levels)[is_level.argmax(axis=1)]
                levels = np.where(is_level.any(axis=1), levels, "(another)")
                columns[feature.name] = np.where(np.isnan(part[:, 0]), "", levels)
            elif feature.kind == "date":
                columns[feature.name] = (part[:, 0] * SECONDS_A_DAY * 1e6).round().astype("M8[us]")
            elif feature.kind == "time":
                columns[feature.name] = (part[:, 0] * 3600e6).round().astype("m8[us]")
            else:
                columns[feature.name] = part[:, 0]
        return pa.table(columns)

    def examples(self, sheet: Sheet) -> tuple[Floats, Floats | Labels]:
        """The same, and the (N,) targets: numbers, or positions among the classes."""
        *features, target = located(sheet, [*self.features, self.target])
        numbers = numbers_of(sheet, [*features, target])
        inputs = _joined(sheet, features, numbers)
        if target.kind != "category":
            return inputs, numbers[target.name]
        labels = positions_of(sheet, target)
        if (row := first_true(labels < 0)) is not None:
            raise InputError(
                f"{sheet.place(row, target.name)}: {sheet.text(target.name)[row][:40]!r} is not "
                f"one of the training rows' classes ({some(target.levels)}). Correct it, or "
                "remove the row."
            )
        return inputs, labels


class NamedInputs(np.ndarray):
    """A table's inputs (N, D), which know their columns. Only a choice of rows still does."""

    encoding: Encoding | None = None

    @classmethod
    def of(cls, inputs: Floats, encoding: Encoding | None) -> Self:
        view = inputs.view(cls)
        view.encoding = encoding
        return view

    def __getitem__(self, key: Any) -> Any:
        part = np.asarray(self)[key]
        is_of_rows = np.ndim(part) == 2 and not isinstance(key, tuple)
        return self.of(part, self.encoding) if is_of_rows else part

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]


def located(sheet: Sheet, features: Sequence[Feature]) -> list[Feature]:
    """The features under the names that this sheet has for them."""
    names = {feature.name for feature in features}
    found = []
    for feature in features:
        name = sheet.find(feature.name)
        if name is None or name in names - {feature.name}:  # `x` cannot stand in for `X` as well
            raise InputError(
                f"it has no column {feature.name!r}, only {sheet.listed}. Give it the columns "
                "that the model is fitted to, under the same names."
            )
        found.append(replace(feature, name=name))
    return found


def usable_rows(
    sheet: Sheet, inputs: Sequence[Feature], needed: Sequence[Feature], drop: bool
) -> tuple[Sheet, list[str]]:
    """The rows that have every `needed` feature and no infinity, and a note on any gaps.

    The others are refused. With `drop` they are left out, and so are those that lack an input.
    """
    features = located(sheet, [*inputs, *needed])
    gaps = np.column_stack([gaps_in(sheet, feature) for feature in features])  # (N, features)
    faults = np.column_stack([infinities_in(sheet, feature) for feature in features])
    faults |= gaps & (drop | (np.arange(len(features)) >= len(inputs)))
    is_faulty = faults.any(axis=1)

    def described(marks: np.ndarray) -> tuple[str, str]:
        names = [repr(f.name) for f, mark in zip(features, marks.T, strict=True) if mark.any()]
        return f"{marks.any(axis=1).sum()} of the {len(marks)} rows", some(names)

    if not is_faulty.any():
        note = "{} lack a value of {}, and are kept.".format(*described(gaps))
        return sheet, [note] if gaps.any() else []
    if len(gaps) > 1 and (is_empty := (gaps & faults).all(axis=0)).any():
        empty = is_empty.argmax()
        raise empty_column(features[empty].name, is_input=bool(empty < len(inputs)))
    if drop and not is_faulty.all():
        note = "Dropped {}, for missing or infinite values in {}.".format(*described(faults))
        return sheet.take(np.flatnonzero(~is_faulty)), [note]
    row, column = np.argwhere(faults)[0]
    feature = features[column]
    cell = sheet.text(feature.name)[row]
    remedy = "Fill it in"
    if not is_faulty.all():
        remedy += f", or drop such rows ({is_faulty.sum()} of {len(gaps)}) with --drop-missing"
    if cell and feature.kind == "category":
        remedy += ". If it is a category, name the column with --categorical when fitting"
    elif feature.codes and gaps[row, column] and cell.lower() not in GAPS:
        remedy = f"That seems a code for a missing value. {remedy}"
        remedy += ". If it is a true value, give --gap-codes none when fitting"
    raise InputError(
        f"{sheet.place(row, feature.name)}: expected a {feature.kind} but found "
        f"{repr(cell) if cell else 'an empty cell or NaN'}. {remedy}."
    )


def empty_column(name: str, is_input: bool = True) -> InputError:
    remedy = "fit without it by --drop" if is_input else "name another, as every row needs one"
    return InputError(f"column {name!r} has no value. Fill it in, or {remedy}.")


def has_names(rows: Any) -> bool:
    """Whether they are a data frame whose columns have names."""
    return hasattr(rows, "columns") and all(isinstance(name, str) for name in rows.columns)


def _sheet_of(frame: Any) -> Sheet:
    with parsing("data frame"):
        table = pa.table(frame.reset_index(drop=True) if hasattr(frame, "reset_index") else frame)
    columns = named(list(zip(table.column_names, table.columns, strict=True)))
    return Sheet(columns, "row", range(len(table))).spread(columns)


def _joined(sheet: Sheet, features: Sequence[Feature], numbers: dict[str, Floats]) -> Floats:
    return np.column_stack(
        [one_hot(sheet, f) if f.kind == "category" else numbers[f.name] for f in features]
    )
