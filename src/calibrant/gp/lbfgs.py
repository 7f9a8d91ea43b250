"""L-BFGS, for the objectives that have no noise."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress

import torch
from torch import Tensor

from calibrant.errors import NumericalFailure
from calibrant.runtime import progress

ROUND = 25  # iterations between checks
BARRIER = 1e10  # the loss where it cannot be computed, from which the line search backs away


def minimise(
    loss: Callable[[], Tensor], parameters: Iterable[Tensor], iterations: int, tolerance: float
) -> None:
    """Leave `parameters` at the best point seen. It stops once a round gains under `tolerance`."""
    tensors = [tensor for tensor in parameters if tensor.requires_grad]
    optimiser = torch.optim.LBFGS(
        tensors, max_iter=min(ROUND, iterations), history_size=30, line_search_fn="strong_wolfe"
    )
    least, best = math.inf, [tensor.detach().clone() for tensor in tensors]

    def evaluate() -> float:
        nonlocal least, best
        optimiser.zero_grad()
        with suppress(NumericalFailure, torch.linalg.LinAlgError):
            value = loss()
            value.backward(inputs=tensors)
            if value < BARRIER and all(t.grad is None or t.grad.isfinite().all() for t in tensors):
                if value < least:
                    least, best = value.item(), [tensor.detach().clone() for tensor in tensors]
                return value.item()
        optimiser.zero_grad()
        return BARRIER

    for _ in progress.count(math.ceil(iterations / ROUND), "L-BFGS round", stops_early=True):
        before = least
        optimiser.step(evaluate)
        if not before - least > tolerance:
            break
    optimiser.zero_grad()
    if least == math.inf:
        raise NumericalFailure("the objective was not finite at its starting point")
    for tensor, value in zip(tensors, best, strict=True):
        tensor.data.copy_(value)
