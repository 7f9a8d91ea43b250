"""Which columns hold a regression's predictions, by the names that common libraries give them."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from calibrant.data.forecasts.rows import central
from calibrant.data.formats.sheet import parse_number, some
from calibrant.errors import InputError

POINT = r"y?[_ .]?(?:hat|pred|predicted|predictive|prediction|forecast)"
OF_TARGET = rf"(?:(?:{POINT}|y|target)[_ .-]?)?"  # `age_std` is an input's, and `y_std` ours
NUMBER = r"\d*[.,]?\d+"
MEAN = rf"{OF_TARGET}(?:mean|mu)|{POINT}"
STD = rf"{OF_TARGET}(?:std|sd|std_?dev|stdev|sigma)"
VARIANCE = rf"{OF_TARGET}(?:var|variance)"
SAMPLE = r"samples?[_ -]\d+"
QUANTILE = rf"quantile[_ -](?P<level>{NUMBER}%?)"
LOOSE_QUANTILE = rf"{OF_TARGET}(?:(?:q|p|quantile|percentile)[_ -]?)?(?P<level>{NUMBER}%?)"
LOWER, UPPER = "lower|lwr|lo", "upper|upr|hi"
END = rf"{OF_TARGET}(?P<side>{LOWER}|{UPPER})(?:[_ .-]?bound)?"
END_AT_LEVEL = rf"(?:(?P<model>.+)[_ .-])?(?P<side>{LOWER}|{UPPER})[_ .-]?(?P<level>{NUMBER})%?"
TARGET = r"targets?|y|y[_ ]?true|actuals?|observed|observation|oracle_value|truth|true_value"
# Whatever has one number for each target.
BY_TARGET = rf"{TARGET}|{MEAN}|{STD}|{VARIANCE}|{END}|{LOOSE_QUANTILE}"
MANY_SAMPLES = 10  # fewer columns called sample_* are as likely to be inputs
NAMING = "Name them with --columns, as in mean=A,std=B or lower=A,upper=B or quantile_0.1=A,…"


class Named(NamedTuple):
    """The columns of one form of prediction."""

    form: str
    columns: list[str]  # in the order of their levels, if they have any
    levels: tuple[float, ...] = ()
    model: str | None = None  # what their names begin with


def forms_in(names: Collection[str]) -> Iterator[Named]:
    """From the form that is least likely to be a table's own inputs."""
    samples = Named("samples", matching(SAMPLE, names))
    if quantiles := matching(QUANTILE, names):
        yield _quantiles(quantiles, QUANTILE)
    if len(samples.columns) >= MANY_SAMPLES:
        yield samples
    lower, upper = (
        [name for name in matching(END, names) if _is_lower(END, name) == side]
        for side in (True, False)
    )
    if lower and upper:
        yield Named("intervals", [only(lower), only(upper)])
    if (spread := matching(STD, names) or matching(VARIANCE, names)) and matching(MEAN, names):
        yield Named("Gaussians", [only(spread)])
    if len(ends := matching(END_AT_LEVEL, names)) > 1:
        yield _intervals_at_levels(ends)
    if _are_levels(loose := matching(LOOSE_QUANTILE, names)):
        yield _quantiles(loose, LOOSE_QUANTILE)
    if 1 < len(samples.columns) < MANY_SAMPLES:
        yield samples


def matching(pattern: str, names: Collection[str]) -> list[str]:
    return [name for name in names if re.fullmatch(pattern, name, re.I)]


def only(names: list[str]) -> str:
    """The one column of a role. A name that we document goes before the others."""
    usual = matching("mean|std|lower|upper", names)
    if len(usual or names) > 1:
        raise InputError(f"both {names[0]!r} and {names[1]!r} could be the prediction. {NAMING}")
    return (usual or names)[0]


def _part(pattern: str, name: str, group: str) -> str:
    match = re.fullmatch(pattern, name, re.I)
    return (match and match[group]) or ""


def _is_lower(pattern: str, name: str) -> bool:
    return _part(pattern, name, "side").lower().startswith("l")


def _number(pattern: str, name: str) -> float:
    return parse_number(_part(pattern, name, "level")) or 0.0


def _are_levels(names: list[str]) -> bool:
    """Not p0, p1 and p2 of classes, nor q1 to q4 of a year, nor the years 2020 and 2021."""
    numbers = sorted(_number(LOOSE_QUANTILE, name) for name in names)
    if len(numbers) < 2 or not numbers[0]:
        return False
    is_counted = numbers[-1] - numbers[0] == len(numbers) - 1
    is_bare = any(map(str.isdecimal, names))
    return numbers[-1] < 1 or (50 <= numbers[-1] < 1000 and not is_counted and not is_bare)


def _quantiles(names: list[str], pattern: str) -> Named:
    """Levels are shares, as in q0.025; or percent, as in p2.5 and p50; or decimals, as in q975."""
    levels = [_number(pattern, name) for name in names]
    if max(levels) > 100:
        levels = [parse_number(f"0.{_part(pattern, name, 'level')}") or 0 for name in names]
    elif min(levels) >= 1 or (max(levels) >= 1 and pattern != QUANTILE):
        levels = [level / 100 for level in levels]
    if wrong := [name for name, level in zip(names, levels, strict=True) if not 0 < level < 1]:
        raise InputError(f"{wrong[0]!r} names no level between 0 and 1. Write it as quantile_0.05.")
    return _by_level(names, levels)


def _intervals_at_levels(names: list[str]) -> Named:
    """Such as MODEL-lo-90 and MODEL-hi-90."""
    models = sorted({_part(END_AT_LEVEL, name, "model") for name in names})
    if len(models) > 1:
        raise InputError(f"it has the intervals of several models ({some(models)}). {NAMING}")
    levels = []
    for name in names:
        share = _number(END_AT_LEVEL, name)
        low, high = central(share if share < 1 else share / 100)
        levels.append(low if _is_lower(END_AT_LEVEL, name) else high)
    return _by_level(names, levels)._replace(model=models[0])


def _by_level(names: list[str], levels: list[float]) -> Named:
    column_at = {round(level, 12): name for level, name in zip(levels, names, strict=True)}
    if len(column_at) < max(2, len(names)):
        raise InputError(f"it needs two or more quantiles, each once, and has {some(names)}.")
    return Named("quantiles", [column_at[k] for k in sorted(column_at)], tuple(sorted(column_at)))
