"""The one reader of a regression's predictions."""

import re
from dataclasses import replace

import numpy as np

from calibrant.data.forecasts import names as usual
from calibrant.data.forecasts.names import Named, forms_in, matching, only
from calibrant.data.forecasts.reshape import LEVEL, SERIES, VALUE, flattened, renamed, widened
from calibrant.data.forecasts.rows import USUAL_LEVEL, Forecasts, central, layout_of
from calibrant.data.formats.arrays import Arrays
from calibrant.data.formats.sheet import Sheet
from calibrant.data.predicted import Columns, finite_numbers, required, with_roles
from calibrant.errors import InputError, warn
from calibrant.metrics import GaussianMixture, Quantiles, Samples
from calibrant.metrics.continuous import Continuous
from calibrant.numerics import Floats, first_true

SPLIT = r"(train|val|valid|test|dev|cal)\w*[_./]"
OF_A_CLASSIFIER = rf"({SPLIT})?(logit|prob)s?([_ ./-].+)?|\.pred_(?!lower$|upper$).+"


def holds_forecasts(found: Sheet | Arrays, columns: Columns) -> bool:
    names = found.columns if isinstance(found, Sheet) else found
    if columns.logits or columns.probs or (matching(OF_A_CLASSIFIER, names) and not columns.names):
        return False
    if columns.names or next(forms_in(names), None) or matching("samples?|quantiles", names):
        return True
    # It is in long form, or its message should be that of a regression.
    if isinstance(found, Sheet) and (label := found.find(columns.label or "label")):
        values = found.plain_numbers(label)
        return _is_long(found) or (values is not None and bool((values % 1 > 0).any()))
    return bool(matching(f"{usual.TARGET}|{usual.MEAN}|{LEVEL}", names)) and "labels" not in names


def read_forecasts(found: Sheet | Arrays, columns: Columns, labelled: bool) -> Forecasts:
    if columns.binary:
        raise InputError("it holds a regression's predictions. Remove --binary.")
    pairs = _pairs(columns.names)
    if isinstance(found, Sheet):
        sheet = renamed(found, pairs)
    else:
        sheet = flattened(found, pairs, columns.label)
    sheet = sheet.spread(matching("samples?", sheet.columns))
    # What --columns names goes first, so that it settles any doubt.
    named = [name for name in sheet.columns if re.sub(r"_\d+$", "", name) in pairs or name in pairs]
    form = next(forms_in(named), None) or next(forms_in(sheet.columns), None)
    if form is None and _is_long(sheet):
        sheet = widened(sheet)
        form = next(forms_in(sheet.columns))
    if form is None:
        raise InputError(
            f"it has no spread of a prediction, only {sheet.listed}. Give `mean` and `std`, "
            f"quantile_*, `lower` and `upper`, or sample_*. {usual.NAMING} For a classifier, give "
            "--logits or --probs."
        )
    mean = _mean(sheet, form, columns.label)
    prediction = _prediction(sheet, form, mean, columns.level)
    rest = sheet.without([*form.columns, mean])
    layout = layout_of(prediction, columns.level)._replace(form=form.form)
    rows = Forecasts(layout=layout, prediction=prediction, others=_without_old_forms(rest.columns))
    if not labelled:
        return rows
    target = _target(rest, columns.label)
    # The horizons of a series are alike.
    if not isinstance(found, Sheet) and SERIES in rest.columns:
        columns = replace(columns, group=columns.group or SERIES)
    rows = replace(rows, labels=finite_numbers(rest, [target])[:, 0])
    return with_roles(rows, rest, columns, target)


def _pairs(option: str | None) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in (option or "").split(",") if pair]
    if not all(name and column for name, _, column in pairs):
        raise InputError(f"--columns {option}: write it as USUAL=YOURS, as in mean=mu,std=s.")
    return {name.strip(): column.strip() for name, _, column in pairs}


def _is_long(sheet: Sheet) -> bool:
    return all(matching(name, sheet.columns) for name in (LEVEL, VALUE))


def _mean(sheet: Sheet, form: Named, target: str | None) -> str | None:
    """Beside quantiles, a column of text that is called `forecast` is not one."""
    names = matching(re.escape(form.model or ""), sheet.columns)
    names = [name for name in names or matching(usual.MEAN, sheet.columns) if name != target]
    if form.form != "Gaussians":
        names = [n for n in names if n.lower() == "mean" or _has_numbers(sheet, n)]
    elif not names:
        raise InputError(
            f"{target!r} cannot be both the truth and the mean. Give another --target."
        )
    return only(names) if names and form.form != "samples" else None


def _prediction(sheet: Sheet, form: Named, mean: str | None, level: float | None) -> Continuous:
    numbers = finite_numbers(sheet, [*form.columns, *filter(None, [mean])])
    values, centre = numbers[:, : len(form.columns)], numbers[:, -1] if mean else None
    if form.form == "samples":
        return Samples.from_draws(values)
    if form.form == "Gaussians":
        if (row := first_true(values[:, 0] <= 0)) is not None:
            raise InputError(f"{sheet.place(row, *form.columns)} is not positive. Give a spread.")
        scales: Floats = np.sqrt(values) if matching(usual.VARIANCE, form.columns) else values
        return GaussianMixture(np.ones(1), numbers[:, -1:], scales)
    if form.form == "intervals" and level is None:
        if form.columns[0].lower() != "lower":
            raise InputError(f"{form.columns[0]!r} does not say its level. Give --level, as 0.8.")
        warn(f"The intervals are taken to be of {USUAL_LEVEL:.0%}. If not, give --level.")
    if crossed := (np.diff(values) < 0).any(axis=1).sum():
        warn(f"In {crossed} of the {len(values)} rows the {form.form} cross, so they were sorted.")
    return Quantiles(np.array(form.levels or central(level or USUAL_LEVEL)), values, centre)


def _without_old_forms(others: dict) -> dict:
    """A second form of the prediction would pass for recalibrated, so it becomes old_NAME."""
    stale = matching(f"{usual.MEAN}|{usual.STD}|{usual.END}", others)
    if len(samples := matching(usual.SAMPLE, others)) >= usual.MANY_SAMPLES:
        stale += samples
    return {f"old_{name}" if name in stale else name: cells for name, cells in others.items()}


def _target(sheet: Sheet, given: str | None) -> str:
    """In a forecast hub's files, `target` is the text of what is forecast."""
    if given:
        return required(sheet, given, "--target")
    names = matching(usual.TARGET, sheet.columns)
    names = [name for name in names if _has_numbers(sheet, name)] or names
    if len(names) > 1 and sheet.find("target") not in names:
        raise InputError(f"{names[0]!r} or {names[1]!r} could be the truth. Give --target.")
    return names[0] if len(names) == 1 else required(sheet, "target", "--target")


def _has_numbers(sheet: Sheet, column: str) -> bool:
    """Some do, so that a cell which is no number is refused by its place."""
    return bool(matching(r"[-+−]?[\d.,'\s]+(e[-+]?\d+)?", sheet.distinct(column)))
