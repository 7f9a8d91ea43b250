"""Gradient boosting, calibrated on cross-fitted predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr
from sklearn.ensemble import HistGradientBoostingRegressor

from calibrant.errors import InputError
from calibrant.estimators import Examples
from calibrant.metrics import GaussianMixture
from calibrant.numerics import Floats
from calibrant.numerics.folds import folds
from calibrant.registry import register
from calibrant.regression.base import StandardisedRegressor
from calibrant.regression.trees import Trees
from calibrant.settings import Count

FOLDS = 4
TAILS = (0.05, 0.95)  # the quantiles of the error that are boosted
LEAST_REACH = 0.1  # of such a quantile, as a share of its usual size
# The shares of the conformal scores at which they are cut into components: finely in the tails.
CUTS = ndtr(np.linspace(-2.8, 2.8, 15))


@register("gp", "boosting", family="rival", title="Gradient boosting with conformal quantiles")
@dataclass(eq=False, repr=False, kw_only=True)
class BoostingRegressor(StandardisedRegressor):
    """y = m(x) + r h(x), where h is the reach of the error's 5% or 95% quantile, by the sign of r.

    m and both quantiles are boosted trees. r has the distribution of its cross-fitted values, so
    every quantile is conformal (Romano et al. 2019), but for the smoothing of that distribution.

    Args:
        epochs: The most rounds of boosting. Cross-validation chooses their number.
    """

    epochs: Count = 300

    def _cross_fitted(
        self, examples: Examples, score: Callable[[Floats], float], **settings: Any
    ) -> tuple[list[Trees], Floats]:
        """A fit without each fold, and each row's prediction (N,) by the one without it.

        They keep the number of rounds at which the `score` of those predictions is least.
        """
        X, y, groups, _ = examples
        if len(parts := folds(groups, FOLDS, self.seed)) < 2:
            raise InputError("all the training rows are in one group, so none can validate.")
        boosters, staged = [], []
        for part in parts:
            others = np.delete(np.arange(len(y)), part)
            known = np.where(np.isnan(X[others]).all(axis=0), 0, X[others])  # or it has no bins
            booster = HistGradientBoostingRegressor(
                early_stopping=False, random_state=self.seed, **settings
            )
            boosters.append(booster.fit(known, y[others]))
            staged.append(booster.staged_predict(X[part]))
        order = np.argsort(np.concatenate(parts))
        least, rounds, predicted = np.inf, 0, np.empty(0)
        for number, of_parts in enumerate(zip(*staged, strict=True), 1):
            if (value := score(found := np.concatenate(of_parts)[order])) < least:
                least, rounds, predicted = value, number, found
        return [Trees.of(booster, rounds) for booster in boosters], predicted

    def _settings(self, rows: int) -> dict[str, Any]:
        """Larger trees, with larger leaves, for more rows."""
        return {
            "max_iter": self.epochs,
            "max_leaf_nodes": int(np.clip(rows**0.5 / 2, 4, 100)),
            "min_samples_leaf": int(np.clip(rows // 200, 3, 20)),
            "max_features": 0.6,
        }

    def _learn(self, examples: Examples) -> None:
        y, settings = examples.y, self._settings(len(examples.y))
        self.centre_, centres = self._cross_fitted(
            examples, lambda m: np.mean((y - m) ** 2), **settings
        )
        errors = y - centres
        self.usual_ = np.abs(np.quantile(errors, TAILS)).clip(self.least_scale_)
        tails = [self._tail(examples._replace(y=errors), level) for level in TAILS]
        self.tails_ = [trees for trees, _ in tails]
        below, above = self._reaches(np.column_stack([quantiles for _, quantiles in tails])).T
        scores = errors / np.where(errors < 0, below, above)
        self.scores_ = _as_mixture(scores)

    def _tail(self, errors: Examples, level: float) -> tuple[list[Trees], Floats]:
        def pinball(quantiles: Floats) -> float:
            excess = errors.y - quantiles
            return np.mean(excess * (level - (excess < 0)))

        cautious = {"max_iter": min(self.epochs, 60), "max_leaf_nodes": 8, "min_samples_leaf": 30}
        return self._cross_fitted(errors, pinball, loss="quantile", quantile=level, **cautious)

    def _reaches(self, quantiles: Floats) -> Floats:
        """(N, 2), down and up."""
        return np.maximum(quantiles * [-1, 1], LEAST_REACH * self.usual_)

    def _predict(self, X: Floats) -> GaussianMixture:
        weights, means, scales = self.scores_
        reaches = self._reaches(np.column_stack([_mean_of(trees, X) for trees in self.tails_]))
        reach = reaches[:, (means > 0).astype(int)]  # (N, C)
        centre = _mean_of(self.centre_, X)[:, None]
        return GaussianMixture(
            weights, centre + reach * means, (reach * scales).clip(self.least_scale_)
        )


def _mean_of(fits: list[Trees], X: Floats) -> Floats:
    return np.mean([Trees(*trees)(X) for trees in fits], axis=0)  # a list, if it was loaded


def _as_mixture(scores: Floats) -> Floats:
    """(3, C): weights, means and scales of a Gaussian for each run of the sorted scores."""
    cuts = np.unique((CUTS * len(scores)).round().astype(int).clip(1, len(scores) - 1))
    runs = np.split(np.sort(scores), cuts)
    weights, means, spreads = np.array([(len(r) / len(scores), r.mean(), r.std()) for r in runs]).T
    return np.array([weights, means, np.maximum(spreads, 0.6 * np.gradient(means))])
