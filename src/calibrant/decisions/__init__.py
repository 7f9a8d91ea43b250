"""From probabilities to decisions: actions of least cost, sets of classes, thresholds, priors."""

from calibrant.decisions.costs import best_actions, thresholds
from calibrant.decisions.decider import Decider, Decisions, Flags
from calibrant.decisions.priors import estimate_prior, with_prior
from calibrant.decisions.sets import ConformalSets

__all__ = [
    "ConformalSets", "Decider", "Decisions", "Flags", "best_actions", "estimate_prior",
    "thresholds", "with_prior",
]  # fmt: skip
