"""A column of dates, however they were written, as days."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from itertools import product

import numpy as np

from calibrant.data.formats.sheet import Sheet
from calibrant.errors import InputError
from calibrant.numerics import Floats

# Dates that cannot be read must be refused, and not taken for categories.
DAY = re.compile(
    r"\d{4}-\d\d-\d\d.*|(\d{1,4}([-/. ])(\d\d?|[A-Za-z]{3,9})\2\d{1,4}"
    r"|[A-Za-z]{3,9} \d\d?, \d{4})([ T]\d\d?:.*)?"
)
MONTH = re.compile(r"\d{4}([-/M]\d\d?|[- ]?Q[1-4])|(\d\d?[-/]|[A-Za-z]{3,9}[ -])\d{4}")
EITHER_ORDER = re.compile(r"(\d\d?)[-/](\d\d?)[-/]\d{4}")  # of the day and the month
DAY_FORMATS = ("%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")
TIME_FORMATS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
MONTH_FORMATS = ("%Y-%m", "%YM%m", "%m-%Y", "%b %Y", "%b-%Y", "%B %Y")
SECONDS_A_DAY = 86_400


def is_date(cell: str) -> bool:
    return bool(DAY.fullmatch(cell) or (MONTH.fullmatch(cell) and _moment(cell, MONTH_FORMATS)))


def days_of(sheet: Sheet, name: str) -> Floats:
    """(N,) since the start of 1970. A month is its first day, and a time without a zone is UTC."""
    cells = sheet.text(name)
    days, order = dict.fromkeys(cells, 0.0), _order(sheet, name, set(cells))
    formats = list(map("".join, product([*order, *DAY_FORMATS], TIME_FORMATS)))
    for cell in days:
        if (moment := _moment(cell, MONTH_FORMATS if MONTH.fullmatch(cell) else formats)) is None:
            raise InputError(
                f"{sheet.place(cells.index(cell), name)}: expected a date written as 2024-12-31 or "
                f"2024-12-31 23:59, but found {cell[:40]!r}. Write it so, or leave the column "
                "out with --drop."
            )
        days[cell] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / SECONDS_A_DAY
    return np.array([days[cell] for cell in cells])


def _order(sheet: Sheet, name: str, cells: Collection[str]) -> list[str]:
    """The format of dates such as 01/02/2024, which a day past the 12th settles for the column."""
    if not (found := sorted(filter(None, map(EITHER_ORDER.match, cells)), key=lambda m: m.string)):
        return []
    day_first, month_first = (any(int(match[k]) > 12 for match in found) for k in (1, 2))
    if day_first == month_first:
        cell = found[0].string
        cause = "its other dates come in both orders" if day_first else "no date of it shows which"
        raise InputError(
            f"{sheet.place(sheet.text(name).index(cell), name)}: in {cell[:40]!r} the day or the "
            f"month may come first, and {cause}. Write them as 2024-12-31."
        )
    return ["%d-%m-%Y" if day_first else "%m-%d-%Y"]


def _moment(cell: str, formats: Collection[str]) -> datetime | None:
    cell = re.sub(r"[- ]?Q([1-4])$", lambda quarter: f"-{3 * int(quarter[1]) - 2}", cell)
    cell = cell.replace("/", "-")
    with suppress(ValueError):
        return datetime.fromisoformat(cell)
    for each in formats:
        with suppress(ValueError):
            return datetime.strptime(cell, each)
    return None
