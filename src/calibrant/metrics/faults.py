"""The test of calibration: a wrong base rate, a wrong slope or a wrong shape, each by a score test.

The directions are orthogonal if the predictions are calibrated. Each has a share of the chance of
a false alarm, and Šidák's rule joins them.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from calibrant.metrics.arguments import Forecast, Weights, as_weights, checked
from calibrant.metrics.continuous import Continuous, Warped
from calibrant.metrics.distributions import Categorical, as_groups, as_targets
from calibrant.metrics.multilabel import MultiLabel, as_multilabel, two_classes
from calibrant.metrics.quantiles import Quantiles, normal_scores
from calibrant.metrics.score_test import Outcomes, departure
from calibrant.numerics import Floats, Labels
from calibrant.registry import register

Prediction = Forecast | MultiLabel | Continuous

WIDEST = 16.0  # log-odds
ROUNDED = 0.005  # the most that a probability of 0 may stand for
WAVES = np.arange(2, 12)  # the shapes that are tried, by their half periods. Slow ones count more.
SUSPECTS = 10  # of many classes, those whose shares get the full test
LEVELS = np.array([0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.995])
# A smaller effect is trivial. In log-odds and in deviations, each is about 3 points at the median.
TRIVIAL_ODDS, TRIVIAL_DEVIATIONS = 0.12, 0.075
LIKELIEST, POOLED = -1, -2  # subjects that are no one class or label


class Finding(NamedTuple):
    """About an event, such as that a row is of some class, or its target above the median."""

    fault: str
    share: float  # of the false alarms
    p: float  # of this direction alone
    size: float  # signed, in units of the largest trivial effect
    expected: float  # the event's mean probability
    observed: float
    gap: float  # in probability, between what was said and what came, along the direction
    subject: int = LIKELIEST


@register("metric", "calibration_p", family="any", title="Calibration p")
def calibration_p(
    prediction: Prediction,
    truth: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    sample_weight: Weights = None,
) -> float:
    """The p-value of the hypothesis that the predictions are calibrated."""
    return min((each.p for each in findings(prediction, truth, groups, sample_weight)), default=1.0)


def findings(
    prediction: Prediction, truth: ArrayLike, groups: ArrayLike | None, sample_weight: Weights
) -> list[Finding]:
    """With each p corrected for all the others."""
    rows = np.shape(truth)[0]
    w = as_weights(sample_weight, rows)
    units = np.unique(as_groups(groups, rows), return_inverse=True)[1]
    if isinstance(prediction, Continuous):
        found = _scaled(_of_regression(prediction, as_targets(truth, len(prediction)), w, units))
    elif (several := as_multilabel(prediction, truth)) is not None:
        found = _of_labels(several, truth, w, units)
    else:
        assert not isinstance(prediction, MultiLabel)
        found = _of_classes(*checked(prediction, truth), w, units)
    return [each._replace(p=corrected(each.p, 1 / each.share)) for each in found]


def corrected(p: float, tests: float) -> float:
    """Šidák's 1 − (1 − p)^tests."""
    return -math.expm1(tests * math.log1p(-p)) if p < 1 else 1.0


def _of_classes(p: Categorical, y: Labels, w: Floats, units: Labels) -> list[Finding]:
    """Of more than two: the likeliest class's probability, and each class's share."""
    K = p.log_probs.shape[1]
    if K == 2:
        return _scaled(_of_event(p.log_probs[:, 1], y == 1, w, units, 1))
    top = _of_event(p.log_probs.max(axis=1), p.is_right(y), w, units, LIKELIEST)
    probs = p.probs
    gaps = np.bincount(y, w, K) - w @ probs
    suspects = np.argsort(-(gaps**2) / (w @ (probs * (1 - probs)) + 1))[:SUSPECTS].tolist()
    rates = (next(_of_event(p.log_probs[:, k], y == k, w, units, k)) for k in suspects)
    return _scaled(top, 0.7) + _scaled(rates, 0.3 * len(suspects) / K)


def _of_labels(p: MultiLabel, y: ArrayLike, w: Floats, units: Labels) -> list[Finding]:
    """What the labels have in common, and each one's own faults."""
    L, (pooled, truth) = p.log_odds.shape[1], p.pooled(y)
    common = _of_event(pooled.log_probs[:, 1], truth == 1, w.repeat(L), units.repeat(L), POOLED)
    found = _scaled(common, 0.5)
    for label, (own, truth) in enumerate(p.each(y)):
        found += _scaled(_of_event(own.log_probs[:, 1], truth == 1, w, units, label), 0.5 / L)
    return found


def _of_event(
    log_p: Floats, came: np.ndarray, w: Floats, units: Labels, subject: int
) -> Iterator[Finding]:
    """A constant, the log-odds, and then waves over the rows in order of their probability."""
    x = _log_odds(log_p, came, w)
    outcomes = Outcomes(two_classes(x).probs, np.c_[~came, came], w, units)
    information, event = w * outcomes.chances.prod(axis=1), np.array([0.0, 1.0])

    def directions() -> Iterator[Floats]:
        yield from (np.ones(len(x)), x)
        place = _ranks(x, information)
        yield from (np.cos(np.pi * k * place) for k in WAVES)

    faults = [("rate", 0.35), ("slope", 0.35), *(("shape", 0.15 / k) for k in WAVES)]
    for number, of_rows in _orthogonal(directions(), information):
        found = _finding(*faults[number], outcomes, of_rows, event, event > 0, TRIVIAL_ODDS)
        yield found._replace(subject=subject)


def _log_odds(log_p: Floats, came: np.ndarray, w: Floats) -> Floats:
    """A probability of 0 or 1 may be rounded, so it is the rate that came if rounding allows."""
    with np.errstate(divide="ignore"):
        x = log_p - np.log(-np.expm1(log_p))
        least = min(ROUNDED, np.exp(-np.abs(x[np.isfinite(x)]).max(initial=0)) / 2)
        for side in (-1, 1):
            if w[rows := x == side * np.inf].any():
                surprises = np.average(came[rows] != (side > 0), weights=w[rows])
                x[rows] = -side * np.log(min(surprises, least))
    return x.clip(-WIDEST, WIDEST)


def _of_regression(p: Continuous, y: Floats, w: Floats, units: Labels) -> Iterator[Finding]:
    """The outcome is the pair of quantiles between which the target lies."""
    if isinstance(p, Quantiles):
        own = np.arange(len(p.levels))
        if len(own) > len(LEVELS):
            own = np.unique(np.abs(p.levels[:, None] - LEVELS).argmin(axis=0))
        levels, given, y = p.levels[own], p.values[:, own], y[:, None]
        first, last = (given < y).sum(axis=1), (given <= y).sum(axis=1)
        centre, width = p.mean, np.ptp(given, axis=1)
    else:
        # A count, or a 0, has a chance of its own, and so lies between several pairs.
        first, last = (LEVELS.searchsorted(p.cdf(at)) for at in (np.nextafter(y, -np.inf), y))
        plain = p.latent if isinstance(p, Warped) else p
        levels, centre, width = LEVELS, plain.mean, plain.std
    edges, bins = np.r_[0, levels, 1], np.arange(len(levels) + 1)
    chances, middles = np.diff(edges), (edges[1:] + edges[:-1]) / 2
    came = (first[:, None] <= bins) & (bins <= last[:, None])
    outcomes = Outcomes(np.broadcast_to(chances, came.shape), came, w, units)
    powers = (normal_scores(middles) ** k for k in range(5))
    _, bias, spread, *shapes = (g for _, g in _orthogonal(powers, chances))
    is_outside = (edges[1:] <= max(0.025, levels[0])) | (edges[:-1] >= min(0.975, levels[-1]))
    every = np.ones(len(y))
    probes = [("bias", 0.3, every, bias, bias > 1e-9), ("spread", 0.3, every, spread, is_outside)]
    probes += [("tails", 0.1, every, g, g > 0) for g in shapes]
    for fault, values, g in ("trend", centre, bias), ("widths", width, spread):
        # Widths that differ only by their rounding have no order.
        if np.ptp(values[w > 0]) > 1e-4 * np.median(width):
            probes.append((fault, 0.1, _ranks(values, w) - 0.5, g, g > 0))
    for fault, share, of_rows, g, event in probes:
        yield _finding(fault, share, outcomes, of_rows, g, event, TRIVIAL_DEVIATIONS)


def _finding(
    fault: str,
    share: float,
    outcomes: Outcomes,
    of_rows: Floats,
    of_outcomes: Floats,
    event: np.ndarray,
    trivial: float,
) -> Finding:
    p, effect = departure(outcomes, of_rows, of_outcomes)
    w, chances = outcomes.weights / outcomes.weights.sum(), outcomes.chances
    came = chances * outcomes.came / np.vecdot(chances, outcomes.came)[:, None]
    gap = np.abs(np.bincount(of_rows > 0, w * ((came - chances) @ (of_outcomes > 1e-9)))).sum()
    return Finding(fault, share, p, effect / trivial, w @ chances @ event, w @ came @ event, gap)


def _orthogonal(directions: Iterable[Floats], w: Floats) -> Iterator[tuple[int, Floats]]:
    """By Gram and Schmidt, and with their numbers, since ties may leave nothing of some."""
    basis: list[Floats] = []
    for number, a in enumerate(directions):
        for earlier in basis:
            a = a - earlier * np.average(a * earlier, weights=w)
        if (norm := math.sqrt(np.average(a**2, weights=w))) > 1e-6:
            basis.append(a / norm)
            yield number, basis[-1]


def _ranks(values: Floats, w: Floats) -> Floats:
    """(N,): the share of the weight that lies below each value. Ties count half."""
    level = np.unique(values, return_inverse=True)[1]
    mass = np.bincount(level, w) / w.sum()
    return (mass.cumsum() - mass / 2)[level]


def _scaled(found: Iterable[Finding], share: float = 1.0) -> list[Finding]:
    """With shares that sum to `share`."""
    listed = list(found)
    total = sum(each.share for each in listed)
    return [each._replace(share=each.share * share / total) for each in listed]
