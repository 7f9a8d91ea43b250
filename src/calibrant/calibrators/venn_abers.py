"""Inductive Venn–Abers prediction (Vovk, Petej and Fedorova 2015)."""

import numpy as np

from calibrant.calibrators.binning import Curve, Events, OneAgainstRest
from calibrant.numerics import Floats
from calibrant.registry import register

Point = tuple[float, float]


@register("calibrator", "venn_abers", family="binning", title="Venn–Abers predictor")
class VennAbers(OneAgainstRest):
    """p₁ / (1 − p₀ + p₁), for pⱼ the isotonic fit at a new row, were it added with the label j.

    A curve's `values` are p₀ and p₁ in each gap between its knots, and beyond the two ends.
    """

    reaches_zero = False

    def curve(self, p: Floats, is_class: Events, w: Floats) -> Curve:
        knots, member = np.unique(p, return_inverse=True)
        hits = np.bincount(member, w * is_class).astype(float)
        misses = np.bincount(member, w * ~is_class).astype(float)
        p1 = np.r_[_with_a_hit(hits, misses), 1]
        p0 = 1 - np.r_[_with_a_hit(misses[::-1], hits[::-1]), 1][::-1]
        values = np.array([p0, p1])
        changes = np.diff(values).any(axis=0)
        return Curve(knots[changes], values[:, np.r_[True, changes]])

    def along(self, curve: Curve, p: Floats) -> Floats:
        # A row that ties with a knot is pooled with it, as is a miss above it or a hit below.
        p0 = curve.values[0, np.searchsorted(curve.knots, p, "right")]
        p1 = curve.values[1, np.searchsorted(curve.knots, p, "left")]
        return p1 / (1 - p0 + p1)


def _with_a_hit(hits: Floats, misses: Floats) -> Floats:
    """The isotonic fit at each of the sorted scores (M,), with one more hit at that score.

    The fit is the slope of the lower hull of the points (Σ rows, Σ hits). Putting the new hit
    before a score moves every earlier point by (−1, −1), so one sweep finds all the slopes.
    """
    points = np.cumsum(np.c_[np.r_[0, hits + misses], np.r_[0, hits]], axis=0)
    hull: list[Point] = []  # from right to left
    for point in [*points[::-1].tolist(), (-1, -1)]:
        _extend(hull, point)
    slopes = []
    for moved in (points[:-1] - 1).tolist():
        if _is_below(moved, hull[-1], hull[-2]):
            hull.pop()
            _extend(hull, moved)
        (x0, y0), (x1, y1) = hull[-1], hull[-2]
        slopes.append((y1 - y0) / (x1 - x0))
    return np.array(slopes)


def _extend(hull: list[Point], point: Point) -> None:
    while len(hull) > 1 and not _is_below(hull[-1], point, hull[-2]):
        hull.pop()
    hull.append(point)


def _is_below(point: Point, left: Point, right: Point) -> bool:
    """Whether it is under the line through the other two."""
    (x, y), (x0, y0), (x1, y1) = point, left, right
    return (y - y0) * (x1 - x0) < (y1 - y0) * (x - x0)
