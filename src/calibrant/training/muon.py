"""SGD whose steps for filters are orthogonalised (Muon; Jordan et al. 2024).

It suits batch-normalised networks that have only a few epochs. torch's own `Muon` takes only
matrices, and works in bfloat16, which many processors lack.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

STEP = 0.1  # the size of an orthogonalised step, relative to the filters, at a rate of 1
SMALLEST_SHARE = 1e-4  # directions with less than this of the mean square are not scaled up in full
SMALLEST_NORM = 1e-3  # so that filters which start at zero can move
TINY = 1e-30


class Muon(torch.optim.Optimizer):
    """W ← W − rate · STEP · ‖W‖ · U / ‖U‖, where U is the orthogonal factor of W's momentum.

    Parameters that are not filters take SGD's step. Momentum is Nesterov's for both.
    """

    def __init__(self, groups: Iterable[Any], momentum: float, weight_decay: float) -> None:
        super().__init__(groups, {"lr": 0.0, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                slope = weight.grad.add(weight, alpha=group["weight_decay"])
                velocity = self.state[weight].setdefault("momentum_buffer", torch.zeros_like(slope))
                velocity.mul_(group["momentum"]).add_(slope)
                direction = slope.add_(velocity, alpha=group["momentum"])
                if weight.ndim == 4:
                    turned = orthogonalised(direction.flatten(1)).reshape(weight.shape)
                    size = STEP * weight.norm().clamp_min(SMALLEST_NORM)
                    direction = turned * (size / turned.norm().clamp_min(TINY))
                weight.sub_(direction, alpha=group["lr"])


def orthogonalised(M: Tensor) -> Tensor:
    """(M Mᵀ)^(−1/2) M, which is M (rows, columns) with every singular value set to 1."""
    if M.shape[0] > M.shape[1]:
        return orthogonalised(M.T).T
    M = M / M.norm().clamp_min(TINY)
    squares, vectors = torch.linalg.eigh((M @ M.T).nan_to_num())  # a diverged run is to end as one
    scales = (squares.clamp_min(0) + SMALLEST_SHARE / len(M)).rsqrt()
    return (vectors * scales) @ vectors.T @ M
