"""What is known beyond the training rows' range, where the members only repeat its edge."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from calibrant.numerics import Floats
from calibrant.regression.stack.forest import Forest
from calibrant.regression.stack.parts import Part, Rows

MOST_ROWS = 2000
RIDGE = 0.01  # a row, since inputs may be collinear
# An input's doubt for each deviation that it lies beyond: per unit of its slope, and of its curve.
SLOPE_DOUBT, CURVE_DOUBT = 0.5, 2.0


@dataclass
class Reach(Part):
    """An input's straight effect is carried on, with a doubt. Any other effect only adds doubt."""

    low: Floats  # (D,), as are the others
    high: Floats
    slopes: Floats
    curves: Floats  # the deviation of the rest of its effect, per deviation of the input

    @classmethod
    def fitted(cls, rows: Rows) -> Self:
        """To the stack's own predictions as Y (N, 1), which have little noise."""
        x, y = rows.x - rows.x.mean(axis=0), rows.Y - rows.Y.mean()
        slopes = np.linalg.solve(x.T @ x + RIDGE * len(x) * np.eye(x.shape[1]), x.T @ y)
        rest = y - x @ slopes
        curves = rest.std() * np.sqrt(importances(rows._replace(Y=rest))) / x.std(axis=0).clip(0.1)
        return cls(rows.x.min(axis=0), rows.x.max(axis=0), slopes[:, 0], curves)

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        """(N,) shifts and deviations, which are 0 within the range."""
        excess, slopes = x - x.clip(self.low, self.high), self.slopes
        straight = slopes**2 / (slopes**2 + self.curves**2 + 1e-300)
        growth = 1 + np.abs(excess) / (self.high - self.low).clip(1)
        doubts = excess * (SLOPE_DOUBT * np.abs(slopes) + CURVE_DOUBT * self.curves * growth)
        return excess @ (straight * slopes), np.linalg.norm(doubts, axis=1)


def importances(rows: Rows) -> Floats:
    """(D,): each input's share of the variation in Y that a small forest explains."""
    some = rows.sample(MOST_ROWS)
    sample = rows._replace(x=rows.x[some], Y=rows.Y[some], groups=some)
    return Forest.fitted(sample, count=16, leaf=5, inputs=1.0)[0].importances
