"""Hamiltonian Monte Carlo with unit mass, on C chains of P parameters at once."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from calibrant.runtime import progress

Potential = Callable[[Tensor], Tensor]  # −log density, from (C, P) to (C,)

LEAPFROG_STEPS = (15, 25)  # the least and the most
FIRST_STEP_SIZE = 0.01
JITTER = 0.1  # of the step size
TARGET_ACCEPTANCE = 0.8


@dataclass(frozen=True)
class Chains:
    draws: Tensor  # (S, C, P), after the warm-up
    acceptance: float  # the share of those proposals that were accepted


def sample(
    potential: Potential,
    start: Tensor,
    warm_up: int,
    draws: int,
    leapfrog_steps: tuple[int, int] = LEAPFROG_STEPS,
    first_size: float = FIRST_STEP_SIZE,
) -> Chains:
    """From `start` (C, P). Each chain tunes its step size during the warm-up, and then keeps it."""
    position, sizes = start, torch.full_like(start[:, :1], first_size)
    kept, accepted = [], []
    for iteration in progress.count(warm_up + draws, "HMC iteration"):
        steps = int(torch.randint(leapfrog_steps[0], leapfrog_steps[1] + 1, ()))
        jittered = sizes * (1 + JITTER * (2 * torch.rand_like(sizes) - 1))
        momentum = torch.randn_like(position)
        proposal, last_momentum = leapfrog(potential, position, momentum, jittered, steps)
        rise = _energy(potential, proposal, last_momentum) - _energy(potential, position, momentum)
        chance = (-rise).exp().clamp(max=1).nan_to_num(0).to(start.dtype)[:, None]
        is_accepted = torch.rand_like(chance) < chance
        position = torch.where(is_accepted, proposal, position)
        if iteration <= warm_up:
            sizes = sizes * ((chance - TARGET_ACCEPTANCE) / iteration**0.5).exp()
        else:
            kept.append(position)
            accepted.append(is_accepted)
    return Chains(torch.stack(kept), torch.stack(accepted).double().mean().item())


def leapfrog(
    potential: Potential, position: Tensor, momentum: Tensor, size: Tensor, steps: int
) -> tuple[Tensor, Tensor]:
    momentum = momentum - size / 2 * _gradient(potential, position)
    for step in range(1, steps + 1):
        position = position + size * momentum
        momentum = momentum - (size if step < steps else size / 2) * _gradient(potential, position)
    return position, momentum


def r_hat(draws: Tensor) -> Tensor:
    """Split R-hat on normal scores of ranks (Vehtari et al. 2021), from (S, C, …) to (…).

    It is near 1 when the halves of all the chains agree.
    """
    half = len(draws) // 2
    halves = torch.cat([draws[:half], draws[-half:]], dim=1)  # (S / 2, 2C, …)
    values = halves.flatten(0, 1).movedim(0, -1).contiguous()
    ordered = values.sort().values
    below, up_to = (torch.searchsorted(ordered, values, right=right) for right in (False, True))
    ranks = (below + up_to + 1) / 2  # a rejection repeats a draw, and ties share a rank
    scores = torch.special.ndtri((ranks - 3 / 8) / (values.shape[-1] + 1 / 4))
    scores = scores.movedim(-1, 0).reshape(halves.shape)
    within, between = scores.var(dim=0).mean(dim=0), scores.mean(dim=0).var(dim=0)
    return ((half - 1) / half + between / within).sqrt()


def _energy(potential: Potential, position: Tensor, momentum: Tensor) -> Tensor:
    return potential(position) + momentum.square().sum(dim=1) / 2


def _gradient(potential: Potential, position: Tensor) -> Tensor:
    position = position.detach().requires_grad_()
    return torch.autograd.grad(potential(position).sum(), position)[0]
