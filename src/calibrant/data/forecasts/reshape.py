"""A regression's predictions in other shapes, as a table with a row for each target."""

from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from calibrant.data.forecasts.names import BY_TARGET, matching
from calibrant.data.formats.arrays import Arrays
from calibrant.data.formats.read import sheet_of_arrays
from calibrant.data.formats.sheet import INDEX, Sheet
from calibrant.data.predicted import finite_numbers, required
from calibrant.errors import InputError

LEVEL = r"output.type.id|(quantile[_ ]?)?levels?|quantile|tau"
VALUE = r"value|pred|predicted|prediction|forecast"
SERIES = "item"  # the column that counts the first axis, where the targets have several


def renamed(sheet: Sheet, pairs: dict[str, str]) -> Sheet:
    """With the usual name for each column of `--columns`. One that had it becomes old_NAME."""
    usual: dict[str, str] = {}
    for name, given in pairs.items():
        if "*" in given:
            found = [column for column in sheet.columns if fnmatchcase(column, given)]
            usual |= {column: f"{name}_{k}" for k, column in enumerate(found)}
        else:
            usual[required(sheet, given, "--columns")] = name
    usual = {name: f"old_{name}" for name in usual.values()} | usual
    return replace(sheet, columns={usual.get(k, k): v for k, v in sheet.columns.items()})


def widened(sheet: Sheet) -> Sheet:
    """From a row for each target and level, as forecast hubs have it, to columns quantile_*."""
    (level, *_), (value, *_) = (matching(name, sheet.columns) for name in (LEVEL, VALUE))
    for kind in matching("output.type", sheet.columns):  # a hub's file has means and samples too
        rows = np.flatnonzero(np.char.lower(sheet.text(kind)) == "quantile")
        if not len(rows):
            raise InputError(f"no row's {kind} is quantile. Give quantiles, or samples as columns.")
        sheet = sheet.take(rows)
    levels, column = np.unique(finite_numbers(sheet, [level]), return_inverse=True)
    codes = {
        name: np.unique(sheet.text(name), return_inverse=True)[1]
        for name in sheet.columns
        if name not in (level, value) and not INDEX.fullmatch(name)
    }
    codes = {name: own for name, own in codes.items() if own.max() < len(own) - 1}  # not the ids
    keys = np.column_stack([np.zeros(len(column), int), *codes.values()])
    _, first, member = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    row, cells = first.argsort().argsort()[member.ravel()], np.zeros((len(first), len(levels)), int)
    np.add.at(cells, (row, column.ravel()), 1)
    if len(wrong := np.argwhere(cells != 1)):
        n, k = wrong[0]
        raise InputError(
            f"in this long form, the forecast of {sheet.place(np.sort(first)[n])} has "
            f"{cells[n, k]} rows at the level {levels[k]:g}. Give it one row for each level."
        )
    values = np.empty(cells.shape)
    values[row, column.ravel()] = finite_numbers(sheet, [value])[:, 0]
    wide = sheet.take(np.sort(first))
    names = [f"quantile_{np.format_float_positional(k, 9, trim='-')}" for k in levels]
    quantiles = {name: pa.chunked_array([q]) for name, q in zip(names, values.T, strict=True)}
    return replace(wide, columns={name: wide.columns[name] for name in codes} | quantiles)


def flattened(given: Arrays, pairs: dict[str, str], label: str | None) -> Sheet:
    """Targets may have further axes, such as of horizons. Samples or quantiles have one more."""
    usual = {array: name for name, array in pairs.items()}
    arrays = {usual.get(k, k): v for k, v in given.items() if v is not None and v.ndim}
    levels = [arrays.pop(name) for name in matching(LEVEL, list(arrays))]
    many = {name: arrays.pop(name) for name in matching("samples?|quantiles", list(arrays))}
    ours = matching(BY_TARGET, arrays)
    shapes = [v.shape for name, v in arrays.items() if name in (label, *ours) or v.ndim == 1]
    shape = max(shapes, key=np.prod, default=None)
    for name, values in many.items():
        many[name] = np.moveaxis(values, _extra_axis(name, values, shape), -1)
        shape = many[name].shape[:-1]
    columns: Arrays = dict(arrays)
    if shape and np.prod(shape[1:]) > 1:
        arrays.setdefault(SERIES, np.arange(shape[0]))
        columns = {name: _by_target(name, values, shape) for name, values in arrays.items()}
    for name, values in many.items():
        matrix = values.reshape(-1, values.shape[-1])
        if name.lower() != "quantiles":
            columns["sample"] = matrix
        elif levels and levels[0].shape == matrix.shape[1:]:
            columns |= {f"quantile_{k!s}": q for k, q in zip(levels[0], matrix.T, strict=True)}
        else:
            raise InputError(f"{name} needs an array called levels, with one for each quantile.")
    return sheet_of_arrays(columns)


def _extra_axis(name: str, values: NDArray, shape: tuple[int, ...] | None) -> int:
    """Where the shapes leave it open, it is the last, unless values vary far less along another."""

    def fits(axis: int) -> bool:
        others = tuple(np.delete(values.shape, axis))
        return shape is None or shape in (others, others[:1], (*others, 1))

    if values.ndim < 2 or not (axes := list(filter(fits, range(values.ndim)))):
        raise InputError(
            f"{name} has shape {values.shape}, and the other arrays {shape}. Give it their axes, "
            "and one more."
        )
    return min(axes, key=lambda axis: values.var(axis).mean() * (1 if axis == axes[-1] else 1.25))


def _by_target(name: str, values: NDArray, shape: tuple[int, ...]) -> NDArray:
    """From one value for each target, or for each series."""
    if len(values) != shape[0] or values.size not in (shape[0], np.prod(shape)):
        raise InputError(f"{name} has shape {values.shape}, and the targets {shape}. Give it that.")
    return values.ravel().repeat(np.prod(shape) // values.size)
