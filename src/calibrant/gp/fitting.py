"""The two schedules: a fixed number of epochs, or as many steps as pay."""

import copy
import math
from typing import NamedTuple

import torch
from torch import Tensor

from calibrant.gp import predictive
from calibrant.gp.ascent import Ascent
from calibrant.gp.collapsed import fit_collapsed
from calibrant.gp.latent import LatentGP
from calibrant.gp.likelihoods import Gaussian
from calibrant.gp.models import Model
from calibrant.gp.networks import Networks
from calibrant.gp.recipes import FitSettings
from calibrant.nn.resuming import resumable_epochs
from calibrant.nn.tensors import seeded
from calibrant.runtime import progress

ITERATIONS = 300  # of L-BFGS, at most

# `fit_searching` takes at most so many times √N steps, of which the last share is annealed.
MOST_STEPS, MOST_WITH_NETWORKS = 70, 200
ANNEALED = 1 / 3

# `_search` checks a running mean of the parameters after each round, until it stops improving.
WARM_UP = 20  # steps
ROUND = 100  # steps between checks
PATIENCE = 600  # the fewest steps without progress that end a search
PROGRESS, MOST_EXCESS = 0.002, 0.03  # nats a row
AVERAGING = 0.03  # the weight of each step in the running mean of the parameters
DRAWS = 10  # in a check


class Frozen(NamedTuple):
    """Parameters that stay as they are for the first `share` of a fixed schedule."""

    parameters: list[Tensor]
    share: float


class Fitted(NamedTuple):
    bound: float  # per row, in the last epoch
    steps: int  # of Adam


def fit_fixed(model: Model, x: Tensor, y: Tensor, protocol: FitSettings, held: Frozen) -> Fitted:
    """The thesis's schedule, on x (N, D) and y (N,)."""
    assert protocol.epochs
    ascent = Ascent(model, protocol)
    ascent.use(x, y)
    learned = [tensor for tensor in held.parameters if tensor.requires_grad]
    for epoch in resumable_epochs(protocol.epochs, model, ascent.optimiser):
        ascent.steps = (epoch - 1) * ascent.steps_an_epoch
        for tensor in learned:
            tensor.requires_grad_(epoch > held.share * protocol.epochs)
        for _ in range(ascent.steps_an_epoch):
            ascent.step()
    return Fitted(ascent.mean_bound(ascent.steps_an_epoch), ascent.steps)


def fit_searching(
    model: Model, x: Tensor, y: Tensor, protocol: FitSettings, is_held_out: Tensor
) -> Fitted:
    """Ours: steps at the full rate while they pay, then fewer on all the rows as it falls to 0.

    Only networks overfit, so only they give up the rows of `is_held_out` (N,) to judge what pays.
    """
    latent, likelihood, networks = model.latent, model.likelihood, model.parts(Networks)
    # Networks do better from a cold start: a fitted GP leaves them in a poor optimum.
    if isinstance(latent, LatentGP) and isinstance(likelihood, Gaussian) and not networks:
        iterations = min(ITERATIONS, protocol.epochs or ITERATIONS)
        bound = fit_collapsed(latent, likelihood, x, y, iterations)
        if not model.flows:
            return Fitted(bound, 0)

    ascent, epoch = Ascent(model, protocol), math.ceil(len(y) / protocol.batch)
    usual = (MOST_WITH_NETWORKS if networks else MOST_STEPS) * math.sqrt(len(y))
    most = protocol.epochs * epoch if protocol.epochs else usual
    ascent.use(*((x[~is_held_out], y[~is_held_out]) if networks else (x, y)))
    validation = (x[is_held_out], y[is_held_out]) if networks else None
    searched = _search(ascent, int(most * (1 - ANNEALED)), validation)

    ascent.use(x, y)
    steps = max(1, round(searched * ANNEALED / (1 - ANNEALED)))
    for step in progress.count(steps, "last step"):
        ascent.step(1 - (step - 1) / steps)
    for stack in networks:
        stack.limit_to(x)
    return Fitted(ascent.mean_bound(min(epoch, steps)), searched + steps)


def _search(ascent: Ascent, most: int, validation: tuple[Tensor, Tensor] | None) -> int:
    """Step until the validation NLL, or else the bound, stops improving. Returns the steps kept.

    The model is left at the last check that was within a standard error of the best: on a few
    dozen rows the very best is mostly luck, and comes too early. Checks are of a running mean of
    the parameters, which is rid of most of the steps' noise.
    """
    model, average = ascent.model, copy.deepcopy(ascent.model)
    pairs = [
        (a.data, p.data) for a, p in zip(average.parameters(), model.parameters(), strict=True)
    ]
    best, best_step, kept, kept_step = None, 0, model.state_dict(), 0
    for step in progress.count(most, "step", stops_early=True):
        ascent.step(min(1, step / WARM_UP))
        for mean, parameter in pairs:
            mean.lerp_(parameter, max(AVERAGING, 2 / (step + 1)))
        if (most - step) % ROUND:
            continue
        bound = ascent.mean_bound(ROUND)
        losses = _losses(average, *validation) if validation else torch.tensor([-bound])
        if best is None or losses.mean() < best.mean() - PROGRESS:
            best, best_step = losses, step
        excess = losses - best
        error = excess.std(correction=0) / math.sqrt(len(excess))
        if excess.mean() <= error.clamp(PROGRESS, MOST_EXCESS):
            kept, kept_step = copy.deepcopy(average.state_dict()), step
        # With many rows progress is slow, and one held-out outlier can hide it for long.
        if step - best_step >= max(PATIENCE, most / 3):
            break
    model.load_state_dict(kept)
    return kept_step


@torch.no_grad()
def _losses(model: Model, x: Tensor, y: Tensor) -> Tensor:
    """(N,): each row's NLL, under the same draws in every check."""
    with seeded(0, str(x.device)):
        rows = zip(x.split(predictive.ROWS_AT_ONCE), y.split(predictive.ROWS_AT_ONCE), strict=True)
        densities = [predictive.log_density(model, *chunk, DRAWS, nodes=12) for chunk in rows]
    return -torch.cat(densities).nan_to_num(-1e6, neginf=-1e6)
