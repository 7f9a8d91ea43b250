"""What a column of a user's table holds, and the numbers that stand for it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from calibrant.data.dates import days_of, is_date
from calibrant.data.durations import hours_of, is_time
from calibrant.data.formats.sheet import Sheet, loosely, parse_number
from calibrant.data.labels import positions_by_name, value_of
from calibrant.errors import InputError, warn
from calibrant.numerics import Floats, Labels

# How R, pandas, databases and spreadsheets write a gap. "None" is too often a real category.
GAPS = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n", "?"])
# Amounts that are not read as they stand must be refused, not taken for categories.
AMOUNT = re.compile(r"[-−+(<>]?[$€£¥]?\s?[-−]?\d[\d.,'’\s]*[$€£¥%]?\)?-?")
LONGEST_CODE = 2  # letters. In a code, such as Aa, case may matter, and in a word it does not.


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Literal["number", "date", "time", "category"]
    levels: tuple[str, ...] = ()  # of a category
    codes: tuple[float, ...] = ()  # the numbers that stand for a gap

    @property
    def width(self) -> int:
        """A category has a column for each level, but two levels need only one."""
        return len(self.levels) if len(self.levels) > 2 else 1


def feature_of(sheet: Sheet, name: str) -> Feature:
    """Most cells decide, so that one stray word does not turn numbers into categories."""
    stored = sheet.columns[name].type
    if pa.types.is_nested(stored) or stored in (pa.binary(), pa.large_binary()):
        raise InputError(f"column {name!r} holds {stored}. Leave it out with --drop.")
    if pa.types.is_dictionary(stored) or pa.types.is_boolean(stored):
        return category_of(sheet, name)
    if sheet.plain_numbers(name) is not None:
        return Feature(name, "number")
    counts = Counter(cell for cell in sheet.text(name) if cell.lower() not in GAPS)

    def mostly(cells: Iterable[str]) -> bool:
        found = [counts[cell] for cell in cells]
        return 2 * sum(found) >= counts.total() or 2 * len(found) > len(counts)

    # A date such as 01.02.03 could be a time, but no date has a part of 00.
    may_be_times = any(".00." in cell or ":" in cell or not is_date(cell) for cell in counts)
    if may_be_times and mostly(filter(is_time, counts)):
        return Feature(name, "time")
    if mostly(filter(is_date, counts)):
        return Feature(name, "date")
    if mostly(c for c in counts if parse_number(c) is not None or AMOUNT.fullmatch(c)):
        return Feature(name, "number")
    return category_of(sheet, name)


def category_of(sheet: Sheet, name: str, as_written: bool = False) -> Feature:
    """Its levels are sorted, so that the order of the rows does not matter.

    Unless they are taken `as_written`, "NA" is a gap, and a word has its most common spelling.
    """
    gaps = ("", "nan") if as_written else GAPS
    counts = Counter(cell for cell in _spelled(sheet, name) if cell.lower() not in gaps)
    rarest_first = sorted(counts, key=lambda cell: (counts[cell], cell))
    # Of the spellings of one level, the last one stays.
    by_key = {c if as_written or len(c) <= LONGEST_CODE else loosely(c): c for c in rarest_first}
    levels = list(by_key.values())
    by_value = None not in map(value_of, levels)
    order = sorted(levels, key=lambda level: (by_value and value_of(level), level))
    return Feature(name, "category", tuple(order))


def gaps_in(sheet: Sheet, feature: Feature) -> NDArray[np.bool_]:
    """(N,): where a value is missing."""
    if feature.kind == "number" and (values := sheet.plain_numbers(feature.name)) is not None:
        return np.isnan(values) | np.isin(values, feature.codes)
    cells = sheet.text(feature.name)
    gaps = {cell for cell in set(cells) if cell.lower() in GAPS} - set(feature.levels)
    if feature.codes:
        gaps |= {cell for cell in set(cells) if _coded(cell) in feature.codes}
    return np.array([cell in gaps for cell in cells], bool)


def infinities_in(sheet: Sheet, feature: Feature) -> NDArray[np.bool_]:
    """(N,)"""
    if feature.kind != "number":
        return np.zeros(len(sheet.lines), bool)
    values: Any = sheet.plain_numbers(feature.name)
    if values is None:
        values = [parse_number(cell) or 0 for cell in sheet.text(feature.name)]
    return np.isinf(values)


def numbers_of(sheet: Sheet, features: Sequence[Feature]) -> dict[str, Floats]:
    """(N,) for each feature that is no category, with NaN in its gaps.

    They are read together, so that one column's decimal commas settle those of the others.
    """
    gaps = {f.name: gaps_in(sheet, f) for f in features if f.kind != "category"}
    sheet = replace(sheet, columns=sheet.columns | _patched(sheet, gaps))
    names = [feature.name for feature in features if feature.kind == "number"]
    remedy = (
        "Write a plain number, without a unit, or fit with the column in --categorical or --drop."
    )
    found = dict(zip(names, sheet.numbers(names, remedy).T, strict=True)) if names else {}
    for kind, read in {"date": days_of, "time": hours_of}.items():
        names = [f.name for f in features if f.kind == kind and not gaps[f.name].all()]
        found |= {name: read(sheet, name) for name in names}
    return {name: np.where(gap, np.nan, found.get(name, 0)) for name, gap in gaps.items()}


def _patched(sheet: Sheet, gaps: dict[str, NDArray[np.bool_]]) -> dict[str, pa.ChunkedArray]:
    """Columns with another of their cells in each gap, so that a gap is not taken for a fault."""
    rows = np.arange(len(sheet.lines))
    return {
        name: pa.chunked_array([rows])
        if gap.all()
        else sheet.columns[name].take(np.where(gap, np.flatnonzero(~gap)[-1], rows))
        for name, gap in gaps.items()
        if gap.any()
    }


def positions_of(sheet: Sheet, feature: Feature) -> Labels:
    """(N,): each cell's level, or −1."""
    cells = _spelled(sheet, feature.name)
    found = positions_by_name(set(cells), feature.levels)
    return np.array([-1 if found[cell] is None else found[cell] for cell in cells], np.int64)


def one_hot(sheet: Sheet, feature: Feature) -> Floats:
    """(N, width). A level that the fit never saw lies equally far from all that it did.

    A gap is NaN in every column.
    """
    positions, gaps = positions_of(sheet, feature), gaps_in(sheet, feature)
    if len(unseen := np.flatnonzero((positions < 0) & ~gaps)):
        row = unseen[0]
        warn(
            f"{sheet.place(row, feature.name)}: {sheet.text(feature.name)[row][:40]!r} is not "
            f"among the training rows' categories. Such rows ({len(unseen)} in all) are taken to "
            "be equally unlike every category."
        )
    columns = positions[:, None] == np.arange(feature.width)
    if feature.width == 1:
        columns = np.where(positions < 0, 0.5, positions)[:, None]
    return np.where(gaps[:, None], np.nan, columns)


def _coded(cell: str) -> float | None:
    """A code such as -9,999 may have been given a mark for thousands, like any other number."""
    return parse_number(re.sub(r"(?<=9)[,.](?=999([,.]0+)?$|999[,.]999)", "", cell))


def _spelled(sheet: Sheet, name: str) -> list[str]:
    """One gap makes pandas write a column's 3 as 3.0, which is still the same level."""
    return [re.sub(r"^(-?\d+)[.,]0+$", r"\1", cell) for cell in sheet.text(name)]
