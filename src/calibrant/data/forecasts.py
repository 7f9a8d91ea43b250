"""A user's regression predictions: a table with a `target`, beside one of four forms."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from calibrant.data.formats.sheet import Sheet, parse_number
from calibrant.data.predicted import Columns, Predicted, finite_numbers, required, with_roles
from calibrant.errors import InputError, warn
from calibrant.metrics import GaussianMixture, Quantiles, Samples
from calibrant.metrics.continuous import Continuous
from calibrant.numerics import Floats, Labels, first_true

FORMS = {  # by the names of their columns. Of several, the first is used.
    "samples": r"samples?[_ -]\d+",
    "quantiles": r"quantile[_ -].+",
    "intervals": r"lower|upper",
    "Gaussians": r"std",
}
OF_A_CLASSIFIER = re.compile(r"(?i)(.+[_./])?(logit|prob)s?([_ ./-].+)?|\.pred_.+")
USUAL_LEVEL = 0.95


class ForecastForm(NamedTuple):
    """What a file's predictions are, and how they are scored."""

    form: str
    level: float  # of the central interval
    levels: list[float]  # of the quantiles

    @property
    def ends(self) -> list[float]:
        """The levels at the ends of the interval."""
        return _ends(self.level)


@dataclass(frozen=True, kw_only=True)
class Forecasts(Predicted):
    task = "regression"

    layout: ForecastForm
    prediction: Continuous

    def __len__(self) -> int:
        return len(self.prediction)

    @property
    def numbers(self) -> Floats:
        return self.prediction.quantiles(self.layout.levels)

    @property
    def form(self) -> str:
        return self.layout.form

    @property
    def has_mean(self) -> bool:
        return not isinstance(self.prediction, Quantiles) or self.prediction.centre is not None

    def is_covered(self, prediction: Any) -> NDArray[np.bool_]:
        """(N,): whether the interval of a prediction of these rows holds each one's target."""
        low, high = prediction.quantiles(self.layout.ends).T
        return (low <= self.truth) & (self.truth <= high)

    def take(self, rows: Labels) -> Self:
        return replace(super().take(rows), prediction=self.prediction.take(rows))


def holds_forecasts(names: Collection[str], columns: Columns) -> bool:
    """By the names of a file's columns or arrays."""
    if columns.logits or columns.probs or any(map(OF_A_CLASSIFIER.fullmatch, names)):
        return False
    return bool(_forms(names)) or any(name.lower() in ("sample", "samples") for name in names)


def forecasts_of_sheet(sheet: Sheet, columns: Columns, labelled: bool) -> Forecasts:
    sheet = sheet.spread(filter(None, map(sheet.find, ["samples", "sample"])))
    if not (forms := _forms(sheet.columns)):
        raise InputError("its samples are not lists of one length. Give each row as many.")
    (form, names), *unused = forms.items()
    layout, prediction = _prediction(sheet, form, names, columns.level)
    rest = {k: cells for k, cells in sheet.columns.items() if k not in (*names, sheet.find("mean"))}
    stale = {name for _, own in unused for name in own}  # once the others are recalibrated
    others = {f"old_{name}" if name in stale else name: cells for name, cells in rest.items()}
    found = Forecasts(layout=layout, prediction=prediction, others=others)
    if not labelled:
        return found
    target = required(sheet, columns.label or "target", "--target")
    numbers = finite_numbers(sheet, [target, names[0]])
    rows, last = numbers[:-1], numbers[-1]
    if len(rows) > 2 and last.any() and np.allclose(rows.sum(axis=0), last, 1e-3, 0):
        raise InputError(f"{sheet.place(len(rows))} is the total of the others. Remove it.")
    found = replace(found, labels=numbers[:, 0])
    return with_roles(found, replace(sheet, columns=rest), columns, target)


def layout_of(prediction: Continuous, level: float | None) -> ForecastForm:
    """`level` is that of the interval to be scored, if it is not the usual one."""
    own = prediction.levels.tolist() if type(prediction) is Quantiles else []
    pairs = [1 - 2 * low for low in own if low < 0.5 and np.isclose(own, 1 - low).any()]
    level = round(level or max(pairs, default=USUAL_LEVEL), 12)
    form = "quantiles" if own else "samples" if isinstance(prediction, Samples) else "Gaussians"
    return ForecastForm(form, level, sorted({*(own or [0.5]), *_ends(level)}))


def _ends(level: float) -> list[float]:
    return [round((1 - level) / 2, 12), round((1 + level) / 2, 12)]


def _forms(columns: Collection[str]) -> dict[str, list[str]]:
    found = {
        form: [name for name in columns if re.fullmatch(pattern, name, re.I)]
        for form, pattern in FORMS.items()
    }
    return {form: names for form, names in found.items() if names}


def _prediction(
    sheet: Sheet, form: str, names: list[str], level: float | None
) -> tuple[ForecastForm, Continuous]:
    if form == "intervals":
        names = [required(sheet, end, "its name") for end in ("lower", "upper")]
        if level is None:
            warn(f"The intervals are taken to be of {USUAL_LEVEL:.0%}. If not, give --level.")
    mean = required(sheet, "mean", "its name") if form == "Gaussians" else sheet.find("mean")
    numbers = finite_numbers(sheet, [*names, *filter(None, [mean])])
    values, centre = numbers[:, : len(names)], numbers[:, -1] if mean else None
    prediction: Continuous
    if form == "Gaussians":
        if (row := first_true(values[:, 0] <= 0)) is not None:
            raise InputError(f"{sheet.place(row, names[0])} is not positive. Give a deviation.")
        prediction = GaussianMixture(np.ones(1), numbers[:, -1:], values)
    elif len(names) < 2:
        raise InputError(f"it needs two or more {form}, and has {names[0]!r}. Add more.")
    elif form == "samples":
        prediction = Samples.from_draws(values)
    else:
        levels = list(map(_level_of, names)) if form == "quantiles" else _ends(level or USUAL_LEVEL)
        values = values[:, np.argsort(levels)]
        if crossed := (np.diff(values) < 0).any(axis=1).sum():
            warn(f"In {crossed} of the {len(values)} rows the {form} cross, so they were sorted.")
        prediction = Quantiles(np.sort(levels), values, centre)
    return layout_of(prediction, level)._replace(form=form), prediction


def _level_of(name: str) -> float:
    level = parse_number(name[len("quantile_") :])
    if level is None or not 0 < level < 1:
        raise InputError(f"{name!r} names no level between 0 and 1. Write it as quantile_0.05.")
    return level
