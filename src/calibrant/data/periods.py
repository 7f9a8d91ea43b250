"""The subgroups that `--by` names, which are often periods of time."""

import calendar
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from calibrant.data.dates import days_of, is_date
from calibrant.data.formats.sheet import Sheet, parse_number
from calibrant.errors import InputError

MOST_SUBGROUPS = 120
MOST_DATES = 31  # More are gathered into months.
MISSING = "(missing)"  # the subgroup of an empty cell
MONTHS = {
    name.casefold(): number
    for names in (calendar.month_name, calendar.month_abbr)
    for number, name in enumerate(names)
}


def subgroups_of(sheet: Sheet, column: str) -> NDArray[np.str_]:
    names, member = np.unique([cell or MISSING for cell in sheet.text(column)], return_inverse=True)
    is_known = names != MISSING
    if len(names) > MOST_DATES and (days := _days(names[is_known].tolist())) is not None:
        names = names.astype("U32")
        names[is_known] = np.floor(days).astype(int).astype("M8[D]").astype("M8[M]").astype(str)
    if (count := len(set(names))) > MOST_SUBGROUPS:
        raise InputError(
            f"--by {column} makes {count} subgroups, and {MOST_SUBGROUPS} is the most. Bin its "
            "values."
        )
    return names[member]


def in_order(subgroups: NDArray[np.str_]) -> list[str]:
    """Each once: by date, month or number if they are such, and else with week 10 after week 9."""
    names = sorted(set(subgroups.tolist()) - {MISSING}, key=_naturally)
    months, numbers = [MONTHS.get(name.casefold()) for name in names], [*map(parse_number, names)]
    for keys in (months, numbers, _days(names)):
        if keys is not None and None not in keys:
            names = [names[k] for k in np.argsort(np.array(keys), kind="stable")]
            break
    return names + [MISSING] * (MISSING in subgroups)


def _naturally(name: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _days(names: Sequence[str]) -> NDArray | None:
    if names and all(map(is_date, names)):
        with suppress(InputError):
            return days_of(Sheet({"": pa.chunked_array([names])}, "row", range(len(names))), "")
    return None
