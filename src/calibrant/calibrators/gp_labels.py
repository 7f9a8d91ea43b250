"""`gpcal` for several labels to a row: what they have in common, and each one's departure."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from calibrant.calibrators.gp_prior import LOG_ODDS_GRID, curve_basis
from calibrant.calibrators.groups import rows_per_evidence
from calibrant.calibrators.label_models import LabelModel
from calibrant.metrics.arguments import as_weights, effective_count
from calibrant.metrics.distributions import as_groups
from calibrant.numerics import Floats, Labels, row_parts
from calibrant.numerics.hierarchical import Features, hierarchical_fit

CURVE_RANK, OWN_CURVE_RANK, CONTEXT_RANK = 8, 3, 8
MOST_SCORES = 2_000_000  # fitted at once: their features take about 1 GB
AFFINE_SCALE, USUAL_SCALE = 1.0, 0.2  # of a weight, before the rows have their say


class SharedProcess(LabelModel):
    """logit qₗ = u + f(u, l) + gₗ(u, row), where u is one Platt scaling for all the labels.

    f serves every label: a curve, a line that depends on how common the label is predicted to be,
    and a term in how many other labels the row is predicted to have. gₗ is a label's own bias,
    slope and curve, and a linear function of the row's other scores. Each term's variance maximises
    the marginal likelihood over all the labels. So a label with five positives gets the common
    correction, and one with a thousand gets its own.

    f and g count by the posterior probability that there is anything beyond u.
    """

    # Saved fits are weights on `_features`: changing one needs a migration.

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def learn(self, x: Floats, y: Labels, weights: Floats | None, groups: NDArray | None) -> None:
        (N, L), w, units = x.shape, as_weights(weights, len(x)), as_groups(groups, len(x))
        if (most := MOST_SCORES // L) < N:
            warnings.warn(
                f"To bound its memory, gpcal was fitted to a random {most} of the {N} rows.",
                stacklevel=4,
            )
            rows = np.random.RandomState(self.seed).permutation(N)[:most]
            x, y, w, units = x[rows], y[rows], w[rows], units[rows]
        w = w * effective_count(w) / w.sum()
        finite = np.abs(x[np.isfinite(x)])
        self.widest_ = float(finite.max(initial=0) + np.log(2))
        x = x.clip(-self.widest_, self.widest_)
        self.affine_ = hierarchical_fit(_affine(x), y.T, w, AFFINE_SCALE).shared
        u = self._scaled(x)
        w /= rows_per_evidence(u, y - expit(u), w, units)
        self._locate(u, w)
        phi = self._features(u)
        line = Features(phi.offset, phi.values[:, :2], phi.terms[:2], 2)
        whole, plain = (hierarchical_fit(each, y.T, w, USUAL_SCALE) for each in (phi, line))
        self.gp_probability_ = float(expit(whole.log_evidence - plain.log_evidence))
        self.shared_, self.own_ = (self.gp_probability_ * each for each in whole[:2])

    def recalibrate(self, x: Floats) -> Floats:
        u = self._scaled(np.where(np.isinf(x), np.sign(x) * self.widest_, x))
        parts = (self._features(u[rows]) for rows in row_parts(u))
        return np.vstack([part.logits(self.shared_, self.own_).T for part in parts])

    def _scaled(self, x: Floats) -> Floats:
        return self.affine_[0] + (1 + self.affine_[1]) * x

    def _locate(self, u: Floats, w: Floats) -> None:
        """Where the calibration rows lie, so that each feature has a size near 1."""
        p = expit(u)
        information = w[:, None] * p * (1 - p) + 1e-12
        self.centres_ = np.average(u, 0, information)  # (L,)
        self.spread_ = float(np.sqrt(np.average((u - self.centres_) ** 2, None, information))) + 0.1
        self.commonness_ = _standardised(np.log(np.average(p, 0, w) + 1e-6))  # (L,)
        roots = np.sqrt(p)
        self.means_ = np.average(roots, 0, w)  # (L,)
        self.crowding_ = float(roots.sum(axis=1).std()) + 0.1
        _, values, axes = np.linalg.svd(roots - self.means_, full_matrices=False)
        self.axes_ = axes[:CONTEXT_RANK].T * np.sqrt(len(u)) / (np.hypot.reduce(values) + 1e-6)

    def _features(self, u: Floats) -> Features:
        centred = np.sqrt(expit(u)) - self.means_  # (N, L)
        others = (centred.sum(axis=1, keepdims=True) - centred).T / self.crowding_
        one, slope = np.ones(u.T.shape), (u - self.centres_).T / self.spread_
        context = [one * each for each in (centred @ self.axes_).T]
        curve = [np.interp(u.T, LOG_ODDS_GRID, each) for each in curve_basis()[:CURVE_RANK]]
        common = self.commonness_[:, None]
        return Features.of(
            u.T,
            shared=[[one, slope], curve, [common * one, common * slope], [others]],
            own=[[one], [slope], curve[1 : 1 + OWN_CURVE_RANK], context],
        )


def _affine(x: Floats) -> Features:
    return Features.of(x.T, shared=[[np.ones(x.T.shape)], [x.T]], own=[])


def _standardised(values: Floats) -> Floats:
    return (values - values.mean()) / (values.std() + 0.5)
