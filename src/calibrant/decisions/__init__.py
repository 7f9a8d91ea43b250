"""From probabilities to decisions: actions of least cost, sets of classes, and other priors."""

from calibrant.decisions.costs import best_actions, thresholds
from calibrant.decisions.decider import Decider, Decisions
from calibrant.decisions.priors import estimate_prior, with_prior
from calibrant.decisions.sets import ConformalSets

__all__ = [
    "ConformalSets", "Decider", "Decisions", "best_actions", "estimate_prior", "thresholds",
    "with_prior",
]  # fmt: skip
