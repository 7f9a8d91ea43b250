"""Which members a table gets, and the weights with which their centres are stacked."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize, nnls

from calibrant.errors import NumericalFailure, warn
from calibrant.numerics import Floats, log_softmax
from calibrant.regression.stack.boosted import Boosted
from calibrant.regression.stack.forest import Forest
from calibrant.regression.stack.kernel import Process
from calibrant.regression.stack.linear import Linear
from calibrant.regression.stack.models import Models
from calibrant.regression.stack.parts import Guess, Rows
from calibrant.runtime import progress
from calibrant.settings import Named, split_name

Fits = dict[str, tuple[Any, Guess]]  # each member, and its predictions of held-out rows

WEIGHT_PRIOR = 0.25  # the deviation of each member's weight about an equal share
FEWEST_FOR_NETWORKS = 400  # rows
# Networks pay where there is much that a plane misses, unless the GP has left nothing to gain.
ROOM, SMOOTH, SOLVED = 0.55, 0.6, 0.05  # ratios of squared errors
MOST_WAVY = 12  # inputs. With more, networks that can follow quick variation follow the noise.


def fitted_members(rows: Rows, named: Sequence[Named]) -> Fits:
    """Those that are named, or else the usual ones."""
    (N, K), fits = rows.Y.shape, Fits()
    wide = int(np.clip(N**0.5 / 2, 12, 100))
    usual: dict[str, Callable[[Rows], Any]] = {
        "linear": Linear.fitted,
        "additive": partial(Linear.fitted, bends=True),
        "forest": lambda rows: Forest.fitted(
            rows, int(np.clip(1.2e7 / rows.x.size, 40, 150)), 1 + N // 20_000 + (K == 1), 0.4
        ),
        "shallow boosting": partial(
            Boosted.fitted, num_leaves=5, min_data_in_leaf=min(10, 1 + N // 40),
            feature_fraction=0.5,
        ),
        "deep boosting": partial(
            Boosted.fitted, num_leaves=wide, min_data_in_leaf=min(8, 1 + N // 60),
            feature_fraction_bynode=0.5, extra_trees=N < 5000,
        ),
        "GP": lambda rows: Process.fitted(rows, _importances(fits, rows)),
        "networks": lambda rows: _networks(fits, rows),
    }  # fmt: skip
    makers = {label(each): partial(Models.fitted, member=each) for each in named} or usual
    with progress.bar(len(makers)) as step:
        for name, make in makers.items():
            step(f"auto's {name}")
            try:
                if found := make(rows):
                    fits[name] = found
            except (NumericalFailure, np.linalg.LinAlgError) as failure:
                warn(f"auto does without its {name}, which broke down: {failure}.")
    if not fits:
        raise NumericalFailure("every member of auto broke down")
    return fits


def _importances(fits: Fits, rows: Rows) -> Floats:
    """(D,): by the forest and by the plane alike."""
    slopes = np.square(fits["linear"][0].weights[1:]).sum(axis=1) * rows.x.var(axis=0) + 1e-12
    return (fits["forest"][0].importances + slopes / slopes.sum()) / 2


def _networks(fits: Fits, rows: Rows) -> tuple[Models, Guess] | None:
    """If the cheaper members' errors show that they would pay."""
    if rows.Y.shape[1] > 1 or len(rows.x) < FEWEST_FOR_NETWORKS:
        return None
    errors = {name: np.square(guess.centre - rows.Y).mean() for name, (_, guess) in fits.items()}
    of_gp = errors.pop("GP", np.inf)
    if min(of_gp, best := min(errors.values())) > ROOM * errors["linear"] or of_gp < SOLVED * best:
        return None
    if of_gp < SMOOTH * best:
        return Models.networks(rows, waves=0)
    return Models.networks(rows, waves=8) if rows.x.shape[1] <= MOST_WAVY else None


def weights_of_centres(centres: Floats, y: Floats) -> Floats:
    """(M,), none negative, for centres (N, M) of targets (N,). The loss is Huber's."""
    M = centres.shape[1]
    weights = np.eye(M)[np.abs(centres - y[:, None]).mean(axis=0).argmin()]
    for _ in range(4):
        errors = np.abs(y - centres @ weights) + 1e-9
        trust = np.minimum(1, errors.mean() / errors) ** 0.5 / errors.mean()
        A = np.r_[trust[:, None] * centres, np.eye(M) / WEIGHT_PRIOR]
        weights = nnls(A, np.r_[trust * y, np.full(M, 1 / M / WEIGHT_PRIOR)], maxiter=100 * M)[0]
    return weights


def weights_of_logits(logits: Floats, Y: Floats) -> tuple[Floats, Floats]:
    """Weights (M,), none negative, and biases (K,), for logits (M, N, K) of marks (N, K)."""
    M, K = len(logits), Y.shape[1]
    usual = np.r_[np.full(M, 1 / M), np.zeros(K)]

    def loss(free: Floats) -> tuple[float, Floats]:
        log_p = log_softmax(np.tensordot(free[:M], logits, 1) + free[M:])
        errors, apart = np.exp(log_p) - Y, (free - usual) / WEIGHT_PRIOR
        gradient = np.r_[np.tensordot(logits, errors), errors.sum(axis=0)] + apart / WEIGHT_PRIOR
        return apart @ apart / 2 - np.vdot(log_p, Y), gradient

    found = minimize(loss, usual, jac=True, bounds=[(0, None)] * M + [(None, None)] * K).x
    return found[:M], found[M:]


def label(member: Named) -> str:
    name, settings = split_name(member)
    given = ", ".join(f"{key}={value}" for key, value in settings.items())
    return f"{name}({given})" if given else name
