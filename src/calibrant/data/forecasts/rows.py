"""A regression's predictions as a user's file holds them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from calibrant.data.predicted import Predicted
from calibrant.errors import InputError
from calibrant.metrics import Quantiles, Samples
from calibrant.metrics.continuous import Continuous
from calibrant.numerics import Floats, Labels

USUAL_LEVEL = 0.95
NARROWER = (0.9, 0.8, 0.5)  # for samples that are too few to reach it


class ForecastForm(NamedTuple):
    """What a file's predictions are, and how they are scored."""

    form: str
    level: float | None  # of the central interval, if the quantiles make one
    levels: list[float]  # of the quantiles

    @property
    def ends(self) -> list[float]:
        """The levels at the ends of that interval, or else the outermost."""
        return central(self.level) if self.level else [self.levels[0], self.levels[-1]]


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


def layout_of(prediction: Continuous, level: float | None) -> ForecastForm:
    """`level` is that of the interval to be scored. None is invented that the prediction lacks."""
    if isinstance(prediction, Samples):
        count = len(prediction.levels)
        reach = round((count - 1) / (count + 1), 12)
        if level and level > reach:
            raise InputError(
                f"{count} samples do not reach a {100 * level:g}% interval. Give more, or a "
                f"--level up to {reach:.2g}."
            )
        level = level or next((k for k in (USUAL_LEVEL, *NARROWER) if k <= reach), reach)
        return ForecastForm("samples", level, sorted([*central(level), 0.5]))
    if not isinstance(prediction, Quantiles):
        level = level or USUAL_LEVEL
        return ForecastForm("Gaussians", level, sorted([*central(level), 0.5]))
    own = prediction.levels.round(12).tolist()
    pairs = [round(1 - 2 * low, 12) for low in own if low < 0.5 and round(1 - low, 12) in own]
    if level and round(level, 12) not in pairs:
        raise InputError(
            f"it has only the quantiles {', '.join(map(str, own))}, which make no central "
            f"{100 * level:g}% interval. Remove --level."
        )
    return ForecastForm("quantiles", level or max(pairs, default=None), own)


def central(level: float) -> list[float]:
    """The levels of the quantiles at the ends of a central interval."""
    return [round((1 - level) / 2, 12), round((1 + level) / 2, 12)]
