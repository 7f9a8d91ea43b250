"""The classic binary calibrators, applied to each class against the rest (Guo et al. 2017)."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression
from scipy.special import betaln, softmax

from calibrant.calibrators.base import Calibrator, Rows
from calibrant.calibrators.temperature import unusual_temperature
from calibrant.metrics import Categorical
from calibrant.metrics.reliability import EDGE_TOLERANCE
from calibrant.numerics import Floats
from calibrant.registry import register
from calibrant.settings import Count

Events = NDArray[np.bool_]


class Curve(NamedTuple):
    """A map from one class's probability to a better one. `knots` are probabilities, in order."""

    knots: Floats
    values: Floats


class OneAgainstRest(Calibrator):
    """qₖ ∝ gₖ(pₖ), with one curve gₖ for each class.

    Most curves can reach 0, and one test label there would make the NLL infinite. So, unlike the
    originals, those give the share 1 / (N + 1) of each prediction to the uniform distribution.
    """

    takes_weights = True
    reaches_zero: ClassVar[bool] = True
    temperature_ = 1.0

    @abstractmethod
    def curve(self, p: Floats, is_class: Events, w: Floats) -> Curve:
        """Fit to (N,) probabilities of a class, whether each row is of it, and their weights."""

    def along(self, curve: Curve, p: Floats) -> Floats:
        """Steps: `knots` are the upper edges of all the bins but the last."""
        return curve.values[_bin_of(p, curve.knots)]

    def learn(self, held_out: Rows, train: Rows | None) -> None:
        z, y = held_out
        self.temperature_ = unusual_temperature(held_out)
        columns = zip(_probs(z / self.temperature_).T, Categorical(z).is_label(y).T, strict=True)
        self.curves_ = [list(self.curve(*column, held_out.weights)) for column in columns]
        self.rows_ = held_out.worth

    def recalibrate(self, logits: Floats) -> Floats:
        p = _probs(logits / self.temperature_)
        columns = zip(self.curves_, p.T, strict=True)
        q = np.column_stack([self.along(Curve(*curve), column) for curve, column in columns])
        if not self.reaches_zero:
            return np.log(q)
        q = np.where(q.any(axis=1, keepdims=True), q, p)
        return np.log(self.rows_ * q / q.sum(axis=1, keepdims=True) + 1 / q.shape[1])


@register("calibrator", "histogram", family="binning", title="Histogram binning")
@dataclass(kw_only=True)
class HistogramBinning(OneAgainstRest):
    """A class's frequency in each of equally wide `bins` (Zadrozny and Elkan 2001).

    An empty bin gives its midpoint.
    """

    bins: Count = 15

    def curve(self, p: Floats, is_class: Events, w: Floats) -> Curve:
        edges = np.linspace(0, 1, self.bins + 1)
        index = _bin_of(p, edges[1:-1])
        hits, rows = (np.bincount(index, weights, self.bins) for weights in (w * is_class, w))
        return Curve(edges[1:-1], np.divide(hits, rows, out=_midpoints(edges), where=rows > 0))


@register("calibrator", "isotonic", family="binning", title="Isotonic regression")
class Isotonic(OneAgainstRest):
    """The rising curve of least squared error, linear between rows (Zadrozny and Elkan 2002)."""

    def curve(self, p: Floats, is_class: Events, w: Floats) -> Curve:
        knots, member = np.unique(p, return_inverse=True)
        rows = np.bincount(member, w)
        fit = isotonic_regression(np.bincount(member, w * is_class) / rows, weights=rows)
        ends = np.union1d(fit.blocks[:-1], fit.blocks[1:] - 1)  # of the flat stretches
        return Curve(knots[ends], fit.x[ends])

    def along(self, curve: Curve, p: Floats) -> Floats:
        return np.interp(p, *curve)


@register("calibrator", "bbq", family="binning", title="Bayesian binning into quantiles")
class BBQ(OneAgainstRest):
    """Bayesian binning into quantiles (Naeini et al. 2015).

    It averages equal-mass histograms of B = ∛N / 10 … 10 ∛N bins by their marginal likelihoods.
    A bin's frequency has a Beta prior, centred on its midpoint and worth 2 / B rows.
    """

    def curve(self, p: Floats, is_class: Events, w: Floats) -> Curve:
        order = p.argsort()
        p, masses = p[order], np.array([w * is_class, w])[:, order]
        before = np.pad(masses.cumsum(axis=1), [(0, 0), (1, 0)])
        root = np.cbrt(w.sum())
        counts = range(max(1, int(root / 10)), min(len(p), int(np.ceil(10 * root))) + 1)
        histograms, evidence = zip(*(_posterior(p, before, B) for B in counts), strict=True)
        weights = softmax(evidence)
        likely = np.flatnonzero(weights > 1e-9)
        knots = np.unique(np.concatenate([histograms[i].knots for i in likely]))
        steps = [self.along(histograms[i], np.r_[knots, np.inf]) for i in likely]
        return Curve(knots, weights[likely] @ steps)


def _posterior(p: Floats, before: Floats, bins: int) -> tuple[Curve, float]:
    """One histogram's posterior mean and log marginal likelihood, for sorted probabilities (N,).

    `before` (2, N + 1) is the weight of the hits, and that of all the rows, before each row.
    """
    shares = np.arange(1, bins) * before[1, -1] / bins
    cuts = (np.searchsorted(before[1], shares, "right") - 1).clip(1, len(p) - 1)
    knots = np.unique((p[cuts - 1] + p[cuts]) / 2)
    ends = np.r_[0, np.searchsorted(p, knots * (1 + EDGE_TOLERANCE), "right"), len(p)]
    hits, rows = np.diff(before[:, ends])
    centres = _midpoints(np.r_[0, knots, 1]).clip(1e-12, 1 - 1e-12)
    a, b = 2 / bins * centres, 2 / bins * (1 - centres)
    evidence = (betaln(a + hits, b + (rows - hits).clip(0)) - betaln(a, b)).sum()
    return Curve(knots, (a + hits) / (a + b + rows)), evidence


def _probs(logits: Floats) -> Floats:
    p = softmax(logits, axis=1)
    return np.where(p < 1e-200, 0, p)  # a slope between two smaller ones could overflow


def _bin_of(p: Floats, knots: Floats) -> NDArray[np.intp]:
    return np.searchsorted(knots * (1 + EDGE_TOLERANCE), p)


def _midpoints(edges: Floats) -> Floats:
    return (edges[:-1] + edges[1:]) / 2
