"""Without labels: whether new predictions are clearly unlike those of the calibration rows."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erfc, expit, logit, rel_entr

from calibrant.metrics import Categorical, MultiLabel
from calibrant.metrics.arguments import Weights, as_weights
from calibrant.metrics.continuous import Continuous
from calibrant.metrics.intervals import worth
from calibrant.numerics import Floats
from calibrant.runtime.text import one_line

Prediction = Categorical | MultiLabel | Continuous

LEVELS = (0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.98)  # at which each summary is cut
FALSE_ALARMS = 0.01
CLEAR = 1.4  # the factor by which the odds of an event must change
WIDEST = 12.0  # log-odds. Further out, rounding decides.
SLACK = 0.01  # in log-odds, or of the usual width


class Profile(NamedTuple):
    """How often the calibration rows' predictions pass some cuts, and favour each class."""

    cuts: Floats  # (J, levels), for J summaries of a row
    shares: Floats  # (2, events): with and without the weights, since new rows may come either way
    units: float  # how many independent rows they are worth
    rows_per_unit: float

    @classmethod
    def of(cls, p: Prediction, sample_weight: Weights, groups: ArrayLike | None) -> Self:
        values, w = _summaries(p), as_weights(sample_weight, len(p))
        cuts = np.quantile(values, LEVELS, axis=0, method="inverted_cdf", weights=w).T
        # A little above the rows that lie on it, so that rounding carries none across.
        cuts += SLACK * (values[:, 1].mean() if isinstance(p, Continuous) else 1)
        equal = (w > 0).astype(np.float64)
        shares = np.array([_shares(p, cuts, each) for each in (w, equal)])
        return cls(cuts, shares, worth(w, groups), equal.sum() / worth(equal, groups))

    def change(self, p: Prediction, classes: Sequence[str] = ()) -> str | None:
        """The clearest change in words, if any is both large and more than noise."""
        old, new = self.shares, _shares(p, self.cuts, np.ones(len(p)))
        n, m = self.units, max(len(p) / self.rows_per_unit, 1)
        both = (n * old + m * new) / (n + m)
        # Half of the G statistic, once Yates's half a row has moved each share towards the other.
        moved = np.minimum(0.5, n * np.abs(old - both)) * np.sign(new - old)
        evidence = n * _divergence(old + moved / n, both) + m * _divergence(new - moved / m, both)
        evidence = evidence.min(axis=0)
        odds = np.abs(logit(new.clip(1e-9, 1 - 1e-9)) - logit(old.clip(1e-9, 1 - 1e-9))).min(axis=0)
        is_clear = (odds > math.log(CLEAR)) & (erfc(evidence**0.5) * len(new) < FALSE_ALARMS)
        if not is_clear.any():
            return None
        event = int(np.argmax(evidence * is_clear))
        return (
            f"{new[event]:.1%} of them have {one_line(self._event(event, p, classes))}, against "
            f"{old[0, event]:.1%} of the calibration rows"
        )

    def _event(self, event: int, p: Prediction, classes: Sequence[str]) -> str:
        def name(k: int) -> str:
            return classes[k] if classes else str(k)

        if event >= self.cuts.size:
            return f"{name(event - self.cuts.size)} as their likeliest class"
        summary, cut = event // len(LEVELS), self.cuts.flat[event]
        if isinstance(p, Continuous):
            return f"{('a prediction', 'an interquartile range')[summary]} above {cut:.4g}"
        if isinstance(p, Categorical) and p.log_probs.shape[1] > 2:
            return f"a confidence above {expit(cut):.4g}"
        of = name(summary if isinstance(p, MultiLabel) else 1)
        return f"an uncalibrated probability of {of} above {expit(cut):.4g}"


def _summaries(p: Prediction) -> Floats:
    """(N, J): log-odds or, for a regression, a centre and a width."""
    if isinstance(p, Continuous):
        low, centre, high = p.quantiles([0.25, 0.5, 0.75]).T
        return np.c_[centre, high - low]
    if isinstance(p, MultiLabel):
        return p.log_odds.clip(-WIDEST, WIDEST)
    x = np.diff(p.log_probs) if p.log_probs.shape[1] == 2 else logit(p.confidence[:, None])
    return x.clip(-WIDEST, WIDEST)


def _shares(p: Prediction, cuts: Floats, w: Floats) -> Floats:
    values = _summaries(p)
    totals = np.array([w @ (values > cut) for cut in cuts.T]).T.ravel()
    if isinstance(p, Categorical) and (K := p.log_probs.shape[1]) > 2:
        totals = np.r_[totals, np.bincount(p.log_probs.argmax(axis=1), w, K)]
    return (totals / w.sum()).clip(0, 1)


def _divergence(share: Floats, other: Floats) -> Floats:
    share, other = share.clip(0, 1), other.clip(1e-15, 1 - 1e-15)
    return (rel_entr(share, other) + rel_entr(1 - share, 1 - other)).clip(0)
