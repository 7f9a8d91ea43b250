"""Columns or arrays that change what the rows mean, though no option names them.

One that plainly holds splits or weights is used. One that may is asked about.
"""

import re
from collections.abc import Collection

from calibrant.data.formats.sheet import Sheet
from calibrant.data.labels import SPLIT_OF, value_of
from calibrant.errors import InputError

NONE = "none"  # given to an option, it says that no column has that role
WORDS = "|".join(SPLIT_OF)
MAYBE_SPLITS = re.compile(
    rf"(?i)(.*[_ .])?(splits?|subset|partition)|(is|in)[_ .]?({WORDS})|({WORDS})([_ .](mask|flag))?"
)
WEIGHTS = re.compile(
    r"(?i)\.?(sample|sampling|case|instance|example|row|obs|survey|importance)[_ .-]?weights?"
)
MAYBE_WEIGHTS = re.compile(r"(?i)(class[_ .-]?)?(weights?|wts?|wgts?)")
IDS = re.compile(r"(?i)((row|sample|example)_)?ids?")  # which two files of the same rows share
MOST_MARKS = 6  # different values in a column of splits


def split_column(sheet: Sheet, names: Collection[str], remedy: str) -> str | None:
    """The one among `names` whose values are train, val and test."""
    found = []
    for name in names:
        values, is_named = sheet.distinct(name), MAYBE_SPLITS.fullmatch(name)
        if not 1 < len(values) <= MOST_MARKS:
            continue
        splits = {SPLIT_OF.get(value.lower()) for value in values} - {None}
        if len(splits) > 1 or (is_named and splits):
            found.append(name)
        elif is_named and len(values) <= 3 and None not in map(value_of, values):
            raise InputError(
                f"{name!r} seems to mark splits, but does not say which is which. Write train, "
                f"val or test in it or, if it marks none, {remedy}."
            )
    if len(found) > 1:
        raise InputError(f"both {found[0]!r} and {found[1]!r} mark splits. Keep one, or {remedy}.")
    return next(iter(found), None)


def weight_column(names: Collection[str]) -> str | None:
    """A plain `weight` may be a patient's."""
    found = list(filter(WEIGHTS.fullmatch, names))
    if len(found) == 1:
        return found[0]
    if doubtful := found or list(filter(MAYBE_WEIGHTS.fullmatch, names)):
        raise InputError(
            f"{doubtful[0]!r} may say how much each row counts. If so give --weight {doubtful[0]}, "
            f"and if not --weight {NONE}."
        )
    return None
