"""Four equally frequent isotropic Gaussians in the plane, and networks that classify them."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

MEANS = ((0.5, 0.5), (0.5, -2.0), (-0.5, -0.5), (-1.0, -2.0))
DEVIATIONS = (1.0, 0.5, 0.3, 0.8)
CLASSES = len(MEANS)
TRAINING_ROWS, TEST_ROWS = 4000, 200
PRIOR_VARIANCES = (16, 32)
EXTENT, PIXELS = (-5, 4), 120  # of each axis of the map


def draw_rows(rows: int) -> tuple[Tensor, Tensor]:
    """Points (N, 2) and labels (N,)."""
    y = torch.arange(rows) % CLASSES
    return torch.tensor(MEANS)[y] + torch.tensor(DEVIATIONS)[y, None] * torch.randn(rows, 2), y


def draw_problem() -> tuple[tuple[Tensor, Tensor], tuple[Tensor, Tensor]]:
    """The training rows and the test rows."""
    return draw_rows(TRAINING_ROWS), draw_rows(TEST_ROWS)


def plane() -> Tensor:
    """(PIXELS², 2): a grid over EXTENT², row by row from the bottom."""
    axis = torch.linspace(*EXTENT, PIXELS)
    return torch.cartesian_prod(axis, axis).flip(1)


def true_log_probs(x: Tensor) -> Tensor:
    """(N, K): the posterior of the distribution that makes the data, which nothing can beat."""
    classes = torch.distributions.Normal(torch.tensor(MEANS), torch.tensor(DEVIATIONS)[:, None])
    return classes.log_prob(x[:, None]).sum(-1).log_softmax(-1)


@dataclass(frozen=True)
class Architecture:
    """A ReLU network with the prior N(0, prior_variance) on each of its P weights and biases."""

    hidden: int  # 0 makes it linear
    prior_variance: float

    @property
    def widths(self) -> list[int]:
        return [2, self.hidden, CLASSES] if self.hidden else [2, CLASSES]

    @property
    def sizes(self) -> list[int]:
        """How many weights and biases each layer has."""
        return [(inputs + 1) * outputs for inputs, outputs in pairwise(self.widths)]

    def log_probs(self, weights: Tensor, x: Tensor) -> Tensor:
        """(C, K, N), for C sets of weights (C, P) and points (N, 2). It is faster with N last."""
        h = x.T.expand(len(weights), -1, -1)
        layers = zip(weights.split(self.sizes, dim=1), self.widths[1:], strict=True)
        for depth, (flat, outputs) in enumerate(layers):
            layer = flat.unflatten(1, (outputs, -1))  # each unit's bias, then its weights
            h = torch.baddbmm(layer[..., :1], layer[..., 1:], h.relu() if depth else h)
        return h.log_softmax(dim=1)

    def potential(self, weights: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """(C,): the summed cross-entropy less the log prior, up to a constant."""
        fit = self.log_probs(weights, x).gather(1, y.expand(len(weights), 1, -1))
        return weights.square().sum(1) / (2 * self.prior_variance) - fit.double().sum((1, 2))
