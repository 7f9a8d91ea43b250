"""Numbers such as −999 that stand for a missing value."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calibrant.data.features import Feature, numbers_of
from calibrant.data.formats.sheet import Sheet, parse_number
from calibrant.data.roles import NONE
from calibrant.errors import InputError
from calibrant.numerics import Floats

NINES = [*(10.0**digits - 1 for digits in range(2, 10)), 99.9, 999.9, 9999.9, 99.99, 999.99, 1e20]
OTHERS = [997, 998, 9997, 9998, 888, 8888, 777, 7777, 32767, 32768, 65535, 9.969209968386869e36]
USUAL = np.outer([1, -1], [*NINES, *np.array(NINES, np.float32), *OTHERS]).ravel()
EXPECTED = (-999.0, -9999.0)  # in new rows, though the training rows had none
# How far a code is from a column's other values, in units of their range.
FAR_FROM_FEW, FAR_FROM_MANY, MANY = 3, 1, 20
LEAST_DEPTH, FEWEST_REPEATS = 9, 3  # of any other code, which is negative


def with_gap_codes(
    sheet: Sheet, features: Sequence[Feature], asked: Sequence[str] = ()
) -> list[Feature]:
    """Each column of numbers gets the codes `asked` for, or else those that its values suggest."""
    numbers = [feature for feature in features if feature.kind == "number"]
    if asked:
        codes = dict.fromkeys((feature.name for feature in numbers), _parsed(asked))
    else:
        values = {name: v[np.isfinite(v)] for name, v in numbers_of(sheet, numbers).items()}
        seen = {code for column in values.values() for code in _codes_in(column)}
        codes = {name: _codes_for(column, {*seen, *EXPECTED}) for name, column in values.items()}
    return [replace(feature, codes=codes.get(feature.name, ())) for feature in features]


def _parsed(asked: Sequence[str]) -> tuple[float, ...]:
    items = [item.strip() for each in asked for item in each.split(",") if each != NONE]
    codes = [code for code in map(parse_number, items) if code is not None]
    if len(codes) < len(items):
        raise InputError(f"--gap-codes {','.join(asked)}: give numbers such as -999,99, or {NONE}.")
    return tuple(codes)


def _codes_in(column: Floats) -> list[float]:
    """The usual codes and a lowest value that recurs, if they lie apart from the other values."""
    values, counts = np.unique(column, return_counts=True)
    is_suspect = np.isin(values, USUAL)
    is_suspect[:1] |= (values[:1] <= -LEAST_DEPTH) & (counts[:1] >= FEWEST_REPEATS)
    return [code for code in values[is_suspect].tolist() if _is_apart(code, values[~is_suspect])]


def _codes_for(column: Floats, known: set[float]) -> tuple[float, ...]:
    """Those of the table's codes that could be no value of this column."""
    others = np.unique(column[~np.isin(column, list(known))])
    return tuple(sorted(code for code in known if _is_apart(code, others)))


def _is_apart(code: float, others: Floats) -> bool:
    """Whether it is far beyond those sorted values, or negative where none of them is."""
    if len(others) < 2:
        return False
    low, high = others[[0, -1]]
    far = (high - low) * (FAR_FROM_FEW if len(others) < MANY else FAR_FROM_MANY)
    if code > 0:
        return bool(code - high > far)
    is_alone = low >= 0 and low - code > LEAST_DEPTH * np.median(np.diff(others))
    return bool(is_alone or low - code > far)
