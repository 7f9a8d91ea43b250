"""The forms in which the members see the inputs and the target."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from calibrant.estimators import centres_and_units
from calibrant.missing import gap_marks
from calibrant.numerics import Floats
from calibrant.regression.stack.parts import Part

LONG_TAIL = 3.0  # the mean absolute cube of a standardised input, from which it is drawn in
DAY, WEEK, YEAR = 1.0, 7.0, 365.2425
CYCLES = 1.9  # that the dates must span, or a season could not be told from a trend
FARTHEST = 1e12  # deviations, so that no square overflows


@dataclass
class Inputs(Part):
    """Standardised columns with their gaps filled, then marks of the gaps, then the calendars."""

    medians: Floats  # (D,), as are the next three
    centres: Floats
    units: Floats
    is_drawn_in: NDArray[np.bool_]
    marks: NDArray[np.bool_]  # (D, G)
    cycles: list[list]  # a column of dates, and a period in days
    clock: int | None  # the column whose effect is left to the drift

    @classmethod
    def of(cls, X: Floats, dates: Sequence[int], clock: int | None) -> Self:
        medians = np.ma.median(np.ma.masked_invalid(X), axis=0).filled(0)
        filled = np.where(np.isnan(X), medians, X)
        centres, units = centres_and_units(filled)
        low, high = filled.min(axis=0), filled.max(axis=0)
        # Standardising would blow up a rare category.
        is_mark = ((filled == low) | (filled == high)).all(axis=0) & (low < high)
        units = np.where(is_mark, (high - low) / 2, units)
        is_drawn_in = ((np.abs(filled - centres) / units) ** 3).mean(axis=0) > LONG_TAIL
        units = np.where(is_drawn_in, np.abs(filled - medians).mean(axis=0), units)
        cycles = [
            [column, period]
            for column in dates
            for period in (DAY, WEEK, YEAR)
            if _shows(filled[:, column], period)
        ]
        centres = np.where(is_drawn_in, medians, centres)
        return cls(medians, centres, units, is_drawn_in, gap_marks(X), cycles, clock)

    def __call__(self, X: Floats) -> Floats:
        filled = self.filled(X)
        x = ((filled - self.centres) / self.units).clip(-FARTHEST, FARTHEST)
        x = np.where(self.is_drawn_in, np.arcsinh(2 * x) / 1.3, x)
        if self.clock is not None:
            x[:, self.clock] = 0
        calendars = [_calendar(filled[:, column], period) for column, period in self.cycles]
        return np.column_stack([x, 2.0 * (np.isnan(X) @ self.marks), *calendars])

    def filled(self, X: Floats) -> Floats:
        return np.where(np.isnan(X), self.medians, X)

    @property
    def origins(self) -> NDArray:
        """The column of X that each of ours comes from."""
        dates = [[c] * _calendar(np.zeros(1), period).shape[1] for c, period in self.cycles]
        return np.concatenate([np.arange(len(self.units)), self.marks.argmax(axis=0), *dates])


def _shows(days: Floats, period: float) -> bool:
    """Whether the dates span enough of that cycle, and come often enough to see it."""
    steps = np.diff(np.unique(days))
    return bool(steps.sum() >= CYCLES * period and steps.min() < period / 3)


def _calendar(days: Floats, period: float) -> Floats:
    """(N, 7) marks of the weekday, or (N, 4) waves of the hour or the season."""
    if period == WEEK:
        return 2.0 * (np.floor(days)[:, None] % WEEK == np.arange(WEEK))
    phases = 2 * np.pi * (days[:, None] % period) / period * [1, 2]
    return np.c_[np.sin(phases), np.cos(phases)] * [1.4, 0.7, 1.4, 0.7]


@dataclass
class Warp(Part):
    """t = log(y + offset), standardised. Beyond the training targets it goes on straight."""

    y: Floats  # (J,) knots
    t: Floats  # (J,)

    @classmethod
    def of(cls, targets: Floats, offset: float | None = None) -> Self:
        """With no offset it changes nothing."""
        if offset is None:
            return cls(np.array([0.0, 1.0]), np.array([0.0, 1.0]))
        logs = np.log(targets + offset)
        knots = np.linspace(logs.min(), logs.max(), 256)
        return cls(np.exp(knots) - offset, (knots - logs.mean()) / logs.std())

    def __call__(self, y: Floats) -> Floats:
        return _straight_beyond(y, self.y, self.t)

    def inverse(self, t: Floats) -> Floats:
        return _straight_beyond(t, self.t, self.y)

    def gaussians(self, means: Floats, scales: Floats) -> tuple[Floats, Floats]:
        """Those of y, for narrow ones of t."""
        low, high = self.inverse(means - scales), self.inverse(means + scales)
        return (high + low) / 2, (high - low) / 2


def _straight_beyond(at: Floats, x: Floats, y: Floats) -> Floats:
    first, last = (np.diff(y) / np.diff(x))[[0, -1]]
    return np.interp(at, x, y) + first * np.minimum(at - x[0], 0) + last * np.maximum(at - x[-1], 0)
