"""Rows of a spreadsheet that are not examples."""

import re
from collections.abc import Sequence

import numpy as np

from calibrant.data.formats.sheet import TEXT, Sheet
from calibrant.errors import InputError

TOTAL = re.compile(r"(?i)((grand|sub)[ -]?)?totals?:?")
SUMMARY = re.compile(rf"{TOTAL.pattern}|(sum|mean|average|avg|median):?")  # if it is the last row
FOOT = 4  # rows
FEWEST_TERMS = 5  # of a sum that is no coincidence


def refuse_totals(sheet: Sheet, columns: Sequence[str]) -> None:
    """They are known by their name, or by a last row that is the sum of the others."""
    for name in columns:
        if (values := sheet.plain_numbers(name)) is not None:
            *terms, last = np.nan_to_num(values, posinf=0, neginf=0)
            is_sum = min(terms, default=-1) >= 0 and np.isclose(sum(terms), last, 1e-4, 0)
            rows = [len(terms)] if is_sum and np.count_nonzero(terms) >= FEWEST_TERMS else []
        elif sheet.columns[name].type in TEXT:
            *cells, last = sheet.text(name)
            totals = set(filter(TOTAL.fullmatch, set(cells)))
            rows = [row for row, cell in enumerate(cells) if cell in totals]
            rows += [len(cells)] if SUMMARY.fullmatch(last) and last not in cells else []
        else:
            rows = []
        if rows:
            raise InputError(
                f"{sheet.place(rows[0], name)}: {sheet.text(name)[rows[0]][:40]!r} seems to be of "
                "a row of totals. Remove that row or, if it is an example, name the column with "
                "--categorical or move the row up."
            )


def refuse_summary(sheet: Sheet, label: str | None) -> None:
    """Among predictions, where "Total" may well be one series of many, by a name at the foot."""
    foot = sheet.take(rows := np.arange(len(sheet.lines))[-FOOT:])
    for name in (name for name in sheet.columns if name != label):
        for row, cell in zip(rows, foot.text(name), strict=True):
            if SUMMARY.fullmatch(cell) and sheet.text(name).count(cell) == 1:
                raise InputError(
                    f"{sheet.place(row, name)}: {cell!r} seems to be a row that sums up the "
                    "others. Remove it or, if it is an example, move it up."
                )
