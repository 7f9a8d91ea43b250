"""A fitted calibrator, with what decisions need to know of its calibration rows."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from calibrant.calibrators.base import Calibrator, Uncalibrated
from calibrant.calibrators.scores import as_label_scores, as_logits, as_scores
from calibrant.decisions.costs import best_actions
from calibrant.decisions.drift import Profile
from calibrant.decisions.priors import PriorEstimate, cautious_prior, with_prior
from calibrant.decisions.sets import SLACK, ConformalSets
from calibrant.decisions.targets import Scored, Target
from calibrant.errors import InputError, NumericalFailure
from calibrant.metrics import Categorical, MultiLabel
from calibrant.metrics.arguments import Weights, as_weights, classes_and_positions, effective_count
from calibrant.metrics.distributions import as_array, as_groups
from calibrant.numerics import Floats, Labels
from calibrant.numerics.folds import folds

PROBED = 2000  # rows
MOST_KEPT = 2_000_000  # scores of the calibration rows


class Decisions(NamedTuple):
    """What was not asked for is None."""

    probs: Floats  # (N, K)
    prior: Floats | None = None  # (K,), for which `probs` were corrected
    actions: Labels | None = None  # (N,) rows of the costs
    sets: NDArray[np.bool_] | None = None  # (N, K)


class Flags(NamedTuple):
    """For two classes, L is 1."""

    flags: NDArray[np.bool_]  # (N, L)
    thresholds: Floats  # (L,) uncalibrated probabilities, or NaN for a label that none serves


@dataclass(frozen=True)
class Decider:
    """Make one with `of`, or open what `calibrant fit` saved with `calibrant.load_decider`."""

    calibrator: Calibrator
    shares: Floats  # (K,): its mean probabilities on the calibration rows
    scorer: Calibrator  # fitted to half of those rows
    sets: ConformalSets | None  # from its probabilities for the other half. Not for several labels.
    profile: Profile | None = None  # Older files have neither this nor the next.
    scored: Scored | None = None  # with (N, L) scores and labels. Not for more than two classes.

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
        given, log_p = _as_given(calibrator, logits), calibrator.predict_log_proba(logits)
        w, profile = as_weights(sample_weight, len(given)), Profile.of(given, sample_weight, groups)
        units, present = as_groups(groups, len(w)), np.flatnonzero(w)
        shares = w @ np.exp(log_p) / len(w)
        if isinstance(given, MultiLabel):
            kept = _kept(given.log_odds, given.checked(labels), w, units)
            return cls(calibrator, shares, calibrator, None, profile, kept)
        z = as_array(logits)
        y = classes_and_positions(log_p, labels, getattr(calibrator, "classes_", None))[1]
        scored, *halves = (present[half] for half in folds(units[present], 2, calibrator.seed))
        # Any score keeps the guarantee, so the outputs as they are stand in for an unfit one.
        scorer: Calibrator = Uncalibrated()
        with warnings.catch_warnings(action="ignore"):  # the whole fit has given them
            scorer.fit(z, y)
            for half in halves:
                roles = {"groups": groups, "sample_weight": sample_weight}
                own: Any = {k: np.asarray(v)[half] for k, v in roles.items() if v is not None}
                with suppress(InputError, NumericalFailure):
                    fit = deepcopy(sets_by or calibrator)
                    fit.fit(z[half], y[half], train=train, **own)
                    if not (fit.diverged_ or _jumps(fit, z[scored][:PROBED])):
                        scorer = fit
        scorer.kind_ = calibrator.kind_
        held_out = Categorical(scorer.predict_log_proba(z[scored]))
        sets = ConformalSets.of(held_out, y[scored], w[scored], units[scored])
        both = _kept(np.diff(given.log_probs), y[:, None], w, units) if len(shares) == 2 else None
        return cls(calibrator, shares, scorer, sets, profile, both)

    def require_sets(self) -> ConformalSets:
        if self.sets is None:
            raise InputError(
                "costs, sets and priors are for one class to a row, and it was fitted to several "
                "labels. Ask for a recall or a precision."
            )
        return self.sets

    def drift(self, logits: ArrayLike, classes: Sequence[str] = ()) -> str | None:
        """How new `logits` are clearly unlike the calibration rows', or None if they are not."""
        return self.profile and self.profile.change(_as_given(self.calibrator, logits), classes)

    def flag(
        self,
        logits: ArrayLike,
        *,
        recall: float | None = None,
        precision: float | None = None,
        confidence: float = 0.95,
        positive: int = 1,
    ) -> Flags:
        """Say yes or no to new `logits`, for two classes or for each of several labels.

        With a probability of `confidence` over the calibration rows, a threshold has at least that
        `recall` and `precision` on rows like them. It raises if there is no such threshold.

        Args:
            positive: The position, among two classes, of the one to find.
        """
        target, given = Target(recall, precision, confidence), _as_given(self.calibrator, logits)
        if self.scored is None:
            raise InputError(
                "a threshold needs two classes or several labels. For the recall of each of more "
                "classes, ask for a coverage per class."
                if len(self.shares) > 2
                else "it was saved without what thresholds need. Fit it again."
            )
        if positive not in (0, 1):
            raise InputError(f"positive={positive!r}: give the position of the class, 0 or 1.")
        new = given.log_odds if isinstance(given, MultiLabel) else np.diff(given.log_probs)
        x, y, w, units = self.scored
        if positive == 0:
            new, x, y = -new, -x, ~y
        labels = zip(x.T, y.T, strict=True)
        cuts = np.array([Scored(*label, w, units).threshold(target) for label in labels])
        if np.isnan(cuts).all():
            raise InputError(_out_of_reach(target, y, w, units))
        return Flags(new >= cuts, expit(cuts))

    def estimate_prior(self, logits: ArrayLike) -> PriorEstimate:
        """The classes' shares where new `logits` (N, K) come from, with their 95% intervals."""
        # The sets hold half of the calibration rows.
        sets = self.require_sets()
        rows = 2 * effective_count(np.bincount(sets.units, sets.weights))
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
        if any(asked is not None for asked in (prior, costs, coverage)):
            conformal = self.require_sets()
        probs, shares, sets = self.calibrator.predict_proba(logits), None, None
        if prior is not None:
            is_unknown = isinstance(prior, str) and prior == "estimate"
            shares = self.estimate_prior(logits).shares if is_unknown else np.asarray(prior)
            probs = with_prior(probs, old=self.shares, new=shares)
        if coverage is not None:
            scores = Categorical(self.scorer.predict_log_proba(logits))
            sets = conformal.predict(scores, coverage, by_class or prior is not None)
        return Decisions(probs, shares, None if costs is None else best_actions(probs, costs), sets)


def _as_given(calibrator: Calibrator, logits: ArrayLike) -> Categorical | MultiLabel:
    if calibrator.of_labels:
        return as_label_scores(logits, calibrator.kind_)[0]
    z = as_logits(as_scores(logits), calibrator.kind_, calibrator.n_classes_)
    return Categorical.from_logits(z)


def _kept(log_odds: Floats, labels: Labels, w: Floats, groups: NDArray) -> Scored:
    """All the rows that have weight or, if they are very many, some at random."""
    rows = np.random.RandomState(0).permutation(np.flatnonzero(w))[: MOST_KEPT // labels.shape[1]]
    units = np.unique(groups[rows], return_inverse=True)[1]
    return Scored(log_odds[rows], labels[rows] == 1, w[rows], units)


def _out_of_reach(target: Target, y: NDArray, w: Floats, units: Labels) -> str:
    """y is (N, L)."""
    most = max(
        (effective_count(np.bincount(units, w * own)) for own in y.T if own.any()), default=0
    )
    refusal = f"no threshold can promise {target} with {100 * target.confidence:g}% confidence"
    if most < target.fewest:
        return (
            f"{refusal}. That takes {target.fewest} independent positives, and the calibration "
            f"rows are worth {most:.0f}. Fit to more, or ask for less."
        )
    if not target.precision:
        return f"{refusal}, short of saying yes to every row. Ask for less."
    return f"{refusal}, as too many negatives score high. Ask for less, or fit to more rows."


def _jumps(fit: Calibrator, scores: NDArray) -> bool:
    """Whether rounding could carry many rows over a step, as where bins end on tied scores."""
    rounded = scores * (1 - 1e-6 * np.random.default_rng(0).random(scores.shape))
    is_steady = np.isclose(fit.predict_proba(scores), fit.predict_proba(rounded), SLACK, 1e-4)
    return bool(is_steady.all(axis=1).mean() < 0.99)
