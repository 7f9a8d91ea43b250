"""Choosing among the trials, by their cross-validation alone."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from calibrant.data.forecasts.rows import Forecasts
from calibrant.data.predicted import Predicted
from calibrant.experiments.cross_validation import Trial
from calibrant.experiments.tasks import UNTOUCHED, task_of
from calibrant.metrics.arguments import as_weights, effective_count
from calibrant.metrics.intervals import worth
from calibrant.numerics import Floats
from calibrant.numerics.conformal import fewest_units

PLAINLY = 0.05  # the chance of intervals that cover enough, below which they plainly do not


class Recommendation(NamedTuple):
    method: str
    reason: str


def recommend(trials: Iterable[Trial], val: Predicted) -> Recommendation | None:
    """Never a fit that diverged nor, if there is another, intervals that plainly fail to cover."""
    sound = [t for t in trials if not getattr(t.model, "diverged_", False)]
    losses = {t.method: t.losses for t in sound if t.losses is not None}
    losses = {method: own for method, own in losses.items() if np.isfinite(own).all()}
    if not losses:
        return None
    if not isinstance(val, Forecasts):
        return _by_loss(losses, val)
    w, (low, high) = as_weights(val.weights, len(val)), val.layout.ends
    covered = {t.method: t.covered for t in sound if t.covered is not None and t.method in losses}
    shares = {method: own @ w / len(w) for method, own in covered.items()}
    # Too few rows would let any intervals pass, so then it is for each method to show enough.
    needed = fewest_units(max(high, 1 - low))
    is_thin = worth(w, val.units) < needed
    short = [
        method
        for method, share in shares.items()
        if share < high - low and (is_thin or _is_plain(covered[method], high - low, w, val.units))
    ]
    if len(short) == len(losses):
        method = max(shares, key=lambda method: shares[method])
        reason = "No method's intervals cover enough, and these come nearest."
    else:
        method, reason = _by_loss({m: own for m, own in losses.items() if m not in short}, val)
        if short:
            listed = ", ".join(f"{method} ({shares[method]:.0%})" for method in short)
            reason = f"{reason} That leaves out {listed}, whose intervals cover too few targets."
    held = f"In cross-validation its {100 * (high - low):g}% intervals cover {shares[method]:.1%}."
    if is_thin:
        unit = "rows" if val.groups is None else "groups"
        held += (
            f" Nothing is guaranteed, as that takes {needed} calibration {unit} of equal weight."
        )
    return Recommendation(method, f"{reason} {held}")


def _by_loss(losses: dict[str, Floats], val: Predicted) -> Recommendation:
    """The predictions as they are, then the baseline, then the least cross-validated loss.

    Each gives way to the next only on evidence.
    """
    task, units, w = task_of(val), val.units, as_weights(val.weights, len(val))
    margin = task.evidence / worth(w, units)

    def lead_and_error(method: str, other: str) -> tuple[float, float]:
        gains = losses[other] - losses[method]
        return gains.mean(), _standard_error(gains, w, units)

    best = min(losses, key=lambda method: losses[method].mean())
    chosen, *rivals = (method for method in (UNTOUCHED, task.baseline, best) if method in losses)
    for method in rivals:
        lead, error = lead_and_error(method, chosen)
        if lead > error + margin:
            chosen = method
    least = f"the least cross-validated {task.loss_name} on the calibration rows"
    least += f", {losses[best].mean():.4g}"
    if chosen == best:
        return Recommendation(best, f"It has {least}.")
    lead, error = lead_and_error(best, chosen)
    return Recommendation(
        chosen,
        f"Although {best} has {least}, that is only {lead:.2g} below that of {chosen}, with a "
        f"standard error of {error:.2g}. These rows cannot show that it is better.",
    )


def _is_plain(covered: Floats, level: float, w: Floats, units: np.ndarray) -> bool:
    """Whether a shortfall passes Jeffreys's test, on the independent rows that these are worth."""
    from scipy.special import betainc

    share, error = covered @ w / len(w), _standard_error(covered * w, w, units)
    rows = np.clip(share * (1 - share) / (error or 1) ** 2, worth(w, units), effective_count(w))
    return bool(betainc(rows * (1 - share) + 0.5, rows * share + 0.5, 1 - level) < PLAINLY)


def _standard_error(terms: Floats, w: Floats, units: np.ndarray) -> float:
    """Of the mean of weighted terms (N,). A group's rows may be alike, so the groups count."""
    by_group = np.bincount(units, terms - terms.mean() * w)
    return by_group.std(ddof=1) * np.sqrt(len(by_group)) / len(terms)
