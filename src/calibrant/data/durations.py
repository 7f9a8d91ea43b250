"""A column of clock times or of durations, however they were written, as hours."""

import re

import numpy as np

from calibrant.data.formats.sheet import Sheet
from calibrant.errors import InputError
from calibrant.numerics import Floats

CLOCK = re.compile(
    r"(?i)((?P<days>-?\d+) days?,? )?(?P<sign>[-+]?)(?P<hours>\d+):(?P<minutes>[0-5]\d)"
    r"(:(?P<seconds>[0-5]\d([.,]\d+)?))? ?((?P<half>[ap])\.?m\.?)?"
)
DOTTED = re.compile(r"^([01]?\d|2[0-3])\.([0-5]\d)\.([0-5]\d)$")  # as 18.30.00
WHOLE_HOUR = re.compile(r"(?i)^(\d\d?)(?= ?[ap]\.?m\.?$)")  # as 7 pm
UNITS = {"d": 24, "h": 1, "m": 1 / 60, "s": 1 / 3600}
PART = r"(\d+(?:\.\d+)?) ?(d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?)(?![a-su-z])"
# As 1h 30m, 45 min or PT1H30M. Alone, 5m could be metres or months.
WORDED = re.compile(rf"(?i)(?!P?[\d.]+ ?m$)P?(T?{PART},? ?)+")


def is_time(cell: str) -> bool:
    return bool(CLOCK.fullmatch(_with_colons(cell)) or WORDED.fullmatch(cell))


def hours_of(sheet: Sheet, name: str) -> Floats:
    """(N,): since midnight, or of the duration. 7:45 is hours and minutes."""
    cells = sheet.text(name)
    clocks = {cell: CLOCK.fullmatch(_with_colons(cell)) for cell in cells}
    hours = {cell: _on_clock(found) if found else _in_words(cell) for cell, found in clocks.items()}
    if faulty := next((cell for cell in hours if np.isnan(hours[cell])), None):
        raise InputError(
            f"{sheet.place(cells.index(faulty), name)}: expected a time or a duration such as "
            f"07:45, 1:02:30 or 1h 30min, but found {faulty[:40]!r}. Write it so, or fit with the "
            "column in --categorical or --drop."
        )
    # Beside 1:02:30, a racer's 59:30 is minutes and seconds. A clock's 07:45 is not.
    seconds = {cell: found["seconds"] for cell, found in clocks.items() if found}
    short = [cell for cell in seconds if not seconds[cell]]
    if short and set(seconds.values()) - {None, "00"}:
        raise InputError(
            f"{sheet.place(cells.index(short[0]), name)}: other rows have seconds, so {short[0]!r} "
            "could be hours and minutes, or minutes and seconds. Write all three in every row."
        )
    return np.array([hours[cell] for cell in cells])


def _with_colons(cell: str) -> str:
    return WHOLE_HOUR.sub(r"\1:00", DOTTED.sub(r"\1:\2:\3", cell))


def _on_clock(found: re.Match[str]) -> float:
    hours, seconds = int(found["hours"]), float((found["seconds"] or "0").replace(",", "."))
    if half := found["half"]:
        hours = hours % 12 + 12 * (half.lower() == "p")
    sign = -1 if found["sign"] == "-" else 1
    of_day = hours + int(found["minutes"]) / 60 + seconds / 3600
    return 24 * int(found["days"] or 0) + sign * of_day


def _in_words(cell: str) -> float:
    parts = re.findall(PART, cell.lower()) if WORDED.fullmatch(cell) else [("nan", "h")]
    return sum(float(count) * UNITS[unit[0]] for count, unit in parts)
