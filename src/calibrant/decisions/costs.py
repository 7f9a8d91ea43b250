"""Bayes's decision rule. `costs` (actions, K) has the loss of each action under each true class."""

from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from calibrant.metrics.arguments import Forecast, as_costs, as_forecast
from calibrant.numerics import Labels


def best_actions(probs: Forecast, costs: ArrayLike) -> Labels:
    """(N,): for each row, the row of `costs` of least expected cost, or the first of several."""
    p = as_forecast(probs).probs
    return (p @ as_costs(costs, p.shape[1]).T).argmin(axis=1)


def thresholds(costs: ArrayLike) -> list[tuple[float, int]]:
    """For two classes: each action that is ever best, and the second's probability from which."""
    loss = as_costs(costs, 2)
    gaps = [a - b for a, b in combinations(loss, 2)]
    ties = [first / (first - second) for first, second in gaps if first * second < 0]
    edges = np.unique(np.round([0, *ties, 1], 12))
    best = best_actions((edges[:-1] + edges[1:]) / 2, loss)
    return [(float(edges[i]), int(best[i])) for i in np.flatnonzero(np.diff(best, prepend=-1))]
