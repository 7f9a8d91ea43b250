"""A threshold that reaches a recall or a precision on new rows, with a stated confidence.

Each candidate gets an exact binomial test, in an order that bounds the chance of any false pass
(Learn then Test, Angelopoulos et al. 2021). Thresholds are on the model's own scores, to which
nothing was fitted, so every calibration row can vouch for them.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc

from calibrant.errors import InputError
from calibrant.metrics.score_test import design_effect
from calibrant.numerics import Floats, Labels

CANDIDATES = 400
STARTS = 20  # of them, at which the tests of precision begin afresh
WIDEST = 1e4  # log-odds, in place of infinity


@dataclass(frozen=True)
class Target:
    recall: float | None = None
    precision: float | None = None
    confidence: float = 0.95

    def __post_init__(self) -> None:
        if self.recall is None and self.precision is None:
            raise InputError("a threshold needs a target. Give a recall, a precision, or both.")
        for name, share in vars(self).items():
            if share is not None and not 0 < share < 1:
                raise InputError(f"the {name} is {share:g}. Give a share, such as 0.9.")

    def __str__(self) -> str:
        asked = {"recall": self.recall, "precision": self.precision}
        return " and ".join(f"a {name} of {share:g}" for name, share in asked.items() if share)

    @property
    def risk(self) -> float:
        """For each of the two, if there are two."""
        return (1 - self.confidence) / (2 if self.recall and self.precision else 1)

    @property
    def fewest(self) -> int:
        """How many independent positives it takes, if the model makes no mistake."""
        return math.ceil(math.log(self.risk) / math.log(max(self.recall or 0, self.precision or 0)))


class Scored(NamedTuple):
    """The calibration rows, for one class or label."""

    log_odds: Floats  # (N,)
    is_positive: NDArray[np.bool_]  # (N,)
    weights: Floats  # (N,), all positive
    units: Labels  # (N,)

    def threshold(self, target: Target) -> float:
        """The log-odds above which to say yes, or NaN if none but "always" reaches the target.

        It lies halfway between two scores, so that rounding carries no tie across it.
        """
        values, level = np.unique(self.log_odds.clip(-WIDEST, WIDEST), return_inverse=True)
        highest = self._for_recall(level, target.recall, target.risk) if target.recall else None
        cut = highest
        if target.precision:
            cut = self._for_precision(level, target.precision, target.risk)
        if cut is None or (target.recall and (not highest or cut > highest)):
            return math.nan
        return float(values[cut - 1] + values[cut]) / 2 if cut else -math.inf

    def _for_recall(self, level: Labels, recall: float, risk: float) -> int | None:
        """The highest level. Recall only falls, so the tests stop at the first that fails."""
        rows = self.is_positive
        own, w, units = level[rows], self.weights[rows], self.units[rows]
        if not len(own):
            return None
        shares = np.linspace(0, 1 - recall, CANDIDATES)
        cuts = np.unique(np.quantile(own, shares, method="inverted_cdf", weights=w))
        doubts = (_doubt(own >= cut, w, units, recall, _typical(w)) for cut in cuts)
        return _last_passed(cuts, doubts, np.r_[risk, np.zeros(len(cuts) - 1)])

    def _for_precision(self, level: Labels, precision: float, risk: float) -> int | None:
        """The lowest level. Precision may rise and fall, so the risk is spread over many starts."""
        fewest = math.ceil(math.log(risk / STARTS) / math.log(precision))
        counts = np.geomspace(min(fewest, len(level)), len(level), CANDIDATES).round().astype(int)
        cuts, same = np.unique(-np.sort(level)[-counts], return_inverse=True)
        risks = np.bincount(same, np.arange(CANDIDATES) % (CANDIDATES // STARTS) == 0)
        _, is_positive, w, units = self
        of_a_miss = _typical(w if is_positive.all() else w[~is_positive])
        flagged = (level >= cut for cut in -cuts)
        doubts = (_doubt(is_positive[n], w[n], units[n], precision, of_a_miss) for n in flagged)
        return _last_passed(-cuts, doubts, risks * risk / STARTS)


def _last_passed(cuts: NDArray, doubts: Iterable[float], risks: Floats) -> int | None:
    """A test that passes hands its risk on to the next (Wiens 2003)."""
    passed, held = None, 0.0
    for cut, doubt, risk in zip(cuts.tolist(), doubts, risks, strict=True):
        passed, held = (cut, held + risk) if 0 < held + risk >= doubt else (passed, 0.0)
    return passed


def _doubt(hits: NDArray, w: Floats, units: Labels, share: float, of_a_miss: float) -> float:
    """The chance of so many hits if their true share were `share`, in the rows that they are worth.

    A miss that did not come would have had a weight too, which is `of_a_miss`.
    """
    counts = w / max(design_effect(hits - share, w, units), of_a_miss)
    return float(betainc(counts @ hits, counts @ ~hits + 1, share)) if hits.any() else 1.0


def _typical(w: Floats) -> float:
    return float(w @ w / w.sum())
