"""A fitted calibrator, with what decisions need to know of its calibration rows."""

import warnings
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.calibrators.base import Calibrator, Uncalibrated
from calibrant.decisions.costs import best_actions
from calibrant.decisions.priors import PriorEstimate, cautious_prior, with_prior
from calibrant.decisions.sets import SLACK, ConformalSets
from calibrant.errors import InputError, NumericalFailure
from calibrant.metrics import Categorical
from calibrant.metrics.arguments import Weights, as_weights, classes_and_positions, effective_count
from calibrant.metrics.distributions import as_array, as_groups
from calibrant.numerics import Floats, Labels
from calibrant.numerics.folds import folds

PROBED = 2000  # rows


class Decisions(NamedTuple):
    """What was not asked for is None."""

    probs: Floats  # (N, K)
    prior: Floats | None = None  # (K,), for which `probs` were corrected
    actions: Labels | None = None  # (N,) rows of the costs
    sets: NDArray[np.bool_] | None = None  # (N, K)


@dataclass(frozen=True)
class Decider:
    """Make one with `of`, or open what `calibrant fit` saved with `calibrant.load_decider`."""

    calibrator: Calibrator
    shares: Floats  # (K,): its mean probabilities on the calibration rows
    scorer: Calibrator  # fitted to half of those rows
    sets: ConformalSets  # from the scorer's probabilities for the other half

    @classmethod
    def of(
        cls,
        calibrator: Calibrator,
        logits: ArrayLike,
        labels: ArrayLike,
        *,
        train: tuple[ArrayLike, ArrayLike] | None = None,
        groups: ArrayLike | None = None,
        sample_weight: Weights = None,
        sets_by: Calibrator | None = None,
    ) -> Self:
        """From a fitted calibrator, and the arguments of its `fit`.

        If these rows chose `calibrator`, give as `sets_by` one that they did not choose. The sets'
        guarantee needs that.
        """
        z, log_p = as_array(logits), calibrator.predict_log_proba(logits)
        classes = getattr(calibrator, "classes_", None)
        y, w = classes_and_positions(log_p, labels, classes)[1], as_weights(sample_weight, len(z))
        units, present = as_groups(groups, len(y)), np.flatnonzero(w)
        scored, *halves = (present[half] for half in folds(units[present], 2, calibrator.seed))
        # Any score keeps the guarantee, so the outputs as they are stand in for an unfit one.
        scorer: Calibrator = Uncalibrated()
        with warnings.catch_warnings(action="ignore"):  # the whole fit has given them
            scorer.fit(z, y)
            for half in halves:
                given = {"groups": groups, "sample_weight": sample_weight}
                own: Any = {k: np.asarray(v)[half] for k, v in given.items() if v is not None}
                with suppress(InputError, NumericalFailure):
                    (fit := deepcopy(sets_by or calibrator)).fit(
                        z[half], y[half], train=train, **own
                    )
                    if not (getattr(fit, "diverged_", False) or _jumps(fit, z[scored][:PROBED])):
                        scorer = fit
        scorer.kind_ = getattr(calibrator, "kind_", "logits")
        held_out = Categorical(scorer.predict_log_proba(z[scored]))
        sets = ConformalSets.of(held_out, y[scored], w[scored], units[scored])
        return cls(calibrator, w @ np.exp(log_p) / len(w), scorer, sets)

    def estimate_prior(self, logits: ArrayLike) -> PriorEstimate:
        """The classes' shares where new `logits` (N, K) come from, with their 95% intervals."""
        # The sets hold half of the calibration rows.
        rows = 2 * effective_count(np.bincount(self.sets.units, self.sets.weights))
        return cautious_prior(self.calibrator.predict_proba(logits), self.shares, rows)

    def decide(
        self,
        logits: ArrayLike,
        *,
        prior: ArrayLike | str | None = None,
        costs: ArrayLike | None = None,
        coverage: float | None = None,
        by_class: bool = False,
    ) -> Decisions:
        """Calibrate new `logits` (N, K), and decide.

        Args:
            prior: The classes' shares (K,) where these rows come from, or "estimate".
            costs: (actions, K): the loss of each action under each true class.
            coverage: The least probability with which a row's set holds its true class.
            by_class: Whether that holds for each class. With a `prior` it always does, since no
                other guarantee survives a change of shares.
        """
        probs, shares, sets = self.calibrator.predict_proba(logits), None, None
        if prior is not None:
            is_unknown = isinstance(prior, str) and prior == "estimate"
            shares = self.estimate_prior(logits).shares if is_unknown else np.asarray(prior)
            probs = with_prior(probs, old=self.shares, new=shares)
        if coverage is not None:
            scores = Categorical(self.scorer.predict_log_proba(logits))
            sets = self.sets.predict(scores, coverage, by_class or prior is not None)
        return Decisions(probs, shares, None if costs is None else best_actions(probs, costs), sets)


def _jumps(fit: Calibrator, scores: NDArray) -> bool:
    """Whether rounding could carry many rows over a step, as where bins end on tied scores."""
    rounded = scores * (1 - 1e-6 * np.random.default_rng(0).random(scores.shape))
    is_steady = np.isclose(fit.predict_proba(scores), fit.predict_proba(rounded), SLACK, 1e-4)
    return bool(is_steady.all(axis=1).mean() < 0.99)
