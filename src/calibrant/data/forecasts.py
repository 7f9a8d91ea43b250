"""A user's regression predictions: a table with a `target`, beside one of four forms."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from calibrant.data.formats.read import read_sheet
from calibrant.data.formats.sheet import Sheet, parse_number
from calibrant.data.formats.unpack import read_bytes
from calibrant.data.labels import as_splits
from calibrant.data.logits.rows import Columns, as_row_weights
from calibrant.data.roles import NONE, split_column, weight_column
from calibrant.errors import InputError, warn, within
from calibrant.metrics import GaussianMixture, Quantiles, Samples
from calibrant.metrics.continuous import Continuous
from calibrant.numerics import Floats, first_true

FORMS = {  # by the names of their columns. Of several, the first is used.
    "samples": r"samples?[_ -]\d+",
    "quantiles": r"quantile[_ -].+",
    "intervals": r"lower|upper",
    "Gaussians": r"std",
}
OF_A_CLASSIFIER = re.compile(r"(?i)(logit|prob)s?([_ -].+)?")
USUAL_LEVEL = 0.95


class ForecastForm(NamedTuple):
    """What a file's predictions are, and how they are scored."""

    form: str
    level: float  # of the central interval
    levels: list[float]  # of the quantiles

    def require(self, fitted_to: "ForecastForm") -> None:
        if self.form != fitted_to.form:
            raise InputError(
                f"these are {self.form}, but the calibration rows had {fitted_to.form}. Give those."
            )


@dataclass(frozen=True)
class Forecasts:
    layout: ForecastForm
    prediction: Continuous
    others: dict[str, Any]  # the file's further columns
    targets: Floats | None = None
    splits: NDArray | None = None
    groups: NDArray | None = None
    weights: Floats | None = None

    def __len__(self) -> int:
        return len(self.prediction)

    @property
    def truth(self) -> Floats:
        assert self.targets is not None
        return self.targets

    def take(self, rows: NDArray) -> Self:
        """For scoring and fitting, so without the further columns."""
        arrays = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, prediction=self.prediction.take(rows), others={}, **arrays)

    def of(self, split: str) -> Self:
        """That split, or all the rows of a file without splits."""
        if self.splits is None:
            return self
        if split not in self.splits:
            raise InputError(f"it has no {split} rows. Mark some, or remove the column of splits.")
        return self.take(np.flatnonzero(self.splits == split))


def holds_forecasts(path: Path) -> bool:
    with suppress(InputError):
        sheet = _sheet(path)
        return bool(_forms(sheet)) and not any(map(OF_A_CLASSIFIER.fullmatch, sheet.columns))
    return False


def read_forecasts(
    path: Path, columns: Columns, level: float | None, labelled: bool = True
) -> Forecasts:
    """`level` is that of `lower` and `upper`, or else of the interval to be scored."""
    if columns.logits or columns.probs or columns.binary:
        raise InputError(
            f"{path} holds a regression's predictions. Remove --logits, --probs and --binary."
        )
    if level is not None and not 0 < level < 1:
        raise InputError(f"--level {level:g}: give a share between 0 and 1, such as 0.9.")
    with within(path):
        sheet = _sheet(path)
        if not (forms := _forms(sheet)):
            raise InputError(
                f"it has only {sheet.listed}. Give `mean` and `std`, or quantile_*, or `lower` and "
                "`upper`, or sample_*."
            )
        (form, names), *unused = forms.items()
        layout, prediction = _prediction(sheet, form, names, level)
        stale = {name for _, own in unused for name in own}  # once the others are recalibrated
        others = {
            f"old_{name}" if name in stale else name: cells
            for name, cells in sheet.columns.items()
            if name not in (*names, sheet.find("mean"))
        }
        found = Forecasts(layout, prediction, others)
        if not labelled:
            return found
        found = _with_roles(found, sheet, columns)
        rows, (last,) = np.split(np.c_[found.truth, sheet.numbers(names[:1])], [-1])
        if len(rows) > 2 and last.any() and np.allclose(rows.sum(axis=0), last, 1e-3, 0):
            raise InputError(f"{sheet.place(len(rows))} is the total of the others. Remove it.")
        return found


def _sheet(path: Path) -> Sheet:
    sheet = read_sheet(read_bytes(path))
    return sheet.spread(filter(None, map(sheet.find, ["samples", "sample"])))


def _forms(sheet: Sheet) -> dict[str, list[str]]:
    found = {
        form: [name for name in sheet.columns if re.fullmatch(pattern, name, re.I)]
        for form, pattern in FORMS.items()
    }
    return {form: names for form, names in found.items() if names}


def _prediction(
    sheet: Sheet, form: str, names: list[str], level: float | None
) -> tuple[ForecastForm, Continuous]:
    if form == "intervals":
        names = [_column(sheet, "lower"), _column(sheet, "upper")]
        if level is None:
            warn(f"The intervals are taken to be of {USUAL_LEVEL:.0%}. If not, give --level.")
    mean = _column(sheet, "mean") if form == "Gaussians" else sheet.find("mean")
    numbers = _finite(sheet, [*names, *filter(None, [mean])])
    values, centre = numbers[:, : len(names)], numbers[:, -1] if mean else None
    own = list(map(_level_of, names)) if form == "quantiles" else []
    pairs = [1 - 2 * low for low in own if low < 0.5 and np.isclose(own, 1 - low).any()]
    level = round(level or max(pairs, default=USUAL_LEVEL), 12)
    ends = [round((1 - level) / 2, 12), round((1 + level) / 2, 12)]
    if form == "Gaussians":
        if (row := first_true(values[:, 0] <= 0)) is not None:
            raise InputError(f"{sheet.place(row, names[0])} is not positive. Give a deviation.")
        prediction = GaussianMixture(np.ones(1), numbers[:, -1:], values)
        return ForecastForm(form, level, sorted([*ends, 0.5])), prediction
    if len(set(own or names)) < max(2, len(names)):
        raise InputError(f"it needs two or more {form}, each once, and has {names[0]!r}. Add more.")
    if form == "samples":
        return ForecastForm(form, level, sorted([*ends, 0.5])), Samples.from_draws(values)
    order = np.argsort(own or ends)
    if crossed := (np.diff(values[:, order]) < 0).any(axis=1).sum():
        warn(f"In {crossed} of the {len(values)} rows the {form} cross, so they were put in order.")
    layout = ForecastForm(form, level, sorted({*own, *ends}))
    return layout, Quantiles(np.sort(own or ends), values[:, order], centre)


def _level_of(name: str) -> float:
    level = parse_number(name[len("quantile_") :])
    if level is None or not 0 < level < 1:
        raise InputError(f"{name!r} names no level between 0 and 1. Write it as quantile_0.05.")
    return level


def _with_roles(found: Forecasts, sheet: Sheet, columns: Columns) -> Forecasts:
    target = _column(sheet, columns.label or "target", "--target")
    found = replace(found, targets=_finite(sheet, [target])[:, 0])
    if columns.group:
        found = replace(
            found, groups=np.array(sheet.text(_column(sheet, columns.group, "--group")))
        )
    free = [name for name in found.others if name != target and name in sheet.columns]
    split = columns.split or split_column(free, sheet.distinct, f"give --split-column {NONE}")
    if (split := split or sheet.find("split")) and split != NONE:
        split = _column(sheet, split, "--split-column")
        found = replace(
            found, splits=as_splits(sheet.text(split), partial(sheet.place, column=split))
        )
    if (weight := columns.weight or weight_column(free)) and weight != NONE:
        place = partial(sheet.place, column=(weight := _column(sheet, weight, "--weight")))
        found = replace(found, weights=as_row_weights(sheet.numbers([weight])[:, 0], place))
    return found


def _column(sheet: Sheet, name: str, option: str = "") -> str:
    if found := sheet.find(name):
        return found
    remedy = f"Name one with {option}" if option else "Add it"
    raise InputError(f"it has no column {name!r}, only {sheet.listed}. {remedy}.")


def _finite(sheet: Sheet, names: list[str]) -> Floats:
    values = sheet.numbers(names)
    if len(wrong := np.argwhere(~np.isfinite(values))):
        row, column = wrong[0]
        raise InputError(f"{sheet.place(row, names[column])} is not finite. Give a number.")
    return values
