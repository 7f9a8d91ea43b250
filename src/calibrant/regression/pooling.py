"""Combining several models' predictions, by parameters that fit their held-out rows."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from calibrant.gp.lbfgs import minimise
from calibrant.metrics import GaussianMixture
from calibrant.numerics import Floats

ITERATIONS, TOLERANCE = 100, 1e-7
# The deviations of weak priors, which matter when few rows are held out.
LOGIT_SCALE, LOG_STRETCH_SCALE, APART_SCALE = 3.0, 0.5, 1.0


class Pool(NamedTuple):
    """A mixture of M models. Each is stretched about its own mean, and moved towards their mean.

    A plain mixture is too wide, since the mean of the models errs less than each of them does.
    """

    shares: Floats  # (M,)
    stretches: Floats  # (M,)
    apart: float  # what is left of each model's distance from their mean

    @classmethod
    def fitted(cls, models: Sequence[GaussianMixture], floor: float, y: Floats) -> Self:
        """By the NLL of targets y (N,). No scale is shrunk below `floor`."""
        free = torch.zeros(2 * len(models) + 1, dtype=torch.float64, requires_grad=True)
        priors = torch.tensor([LOGIT_SCALE, LOG_STRETCH_SCALE]).repeat_interleave(len(models))
        priors, parts = torch.cat([priors, torch.tensor([APART_SCALE])]), _Parts.of(models, floor)

        def parameters() -> tuple[Tensor, Tensor, Tensor]:
            logits, log_stretches = free[:-1].chunk(2)
            return logits.softmax(0), log_stretches.exp(), free[-1].sigmoid()

        def loss() -> Tensor:
            weights, means, scales = parts.pooled(*parameters())
            z = (torch.tensor(y)[:, None] - means) / scales
            log_p = (weights.clamp_min(1e-300).log() - z**2 / 2 - scales.log()).logsumexp(1)
            return ((free / priors).square().sum() / 2 - log_p.sum()) / len(y)

        minimise(loss, [free], ITERATIONS, TOLERANCE)
        shares, stretches, apart = (each.detach().numpy() for each in parameters())
        return cls(shares, stretches, float(apart))

    def __call__(self, models: Sequence[GaussianMixture], floor: float) -> GaussianMixture:
        pooled = _Parts.of(models, floor).pooled(*(torch.tensor(np.asarray(each)) for each in self))
        return GaussianMixture(*(each.numpy() for each in pooled))


class _Parts(NamedTuple):
    """The C components of all the models, side by side."""

    model: Tensor  # (C,)
    floor: Tensor  # (), below which shrinking a scale would build spikes on tied targets
    centres: Tensor  # (N, M)
    weights: Tensor  # (N, C), as are the next two
    means: Tensor
    scales: Tensor

    @classmethod
    def of(cls, models: Sequence[GaussianMixture], floor: float) -> Self:
        model = np.repeat(range(len(models)), [each.weights.shape[1] for each in models])
        arrays = [np.hstack([vars(m)[name] for m in models]) for name in cls._fields[3:]]
        centres = np.column_stack([each.mean for each in models])
        return cls(*map(torch.tensor, [model, np.array(floor), centres, *arrays]))

    def pooled(self, shares: Tensor, stretches: Tensor, apart: Tensor) -> tuple[Tensor, ...]:
        centre, own = (self.centres @ shares)[:, None], self.centres[:, self.model]
        means = centre + apart * (own - centre) + stretches[self.model] * (self.means - own)
        scales = (stretches[self.model] * self.scales).maximum(self.scales.minimum(self.floor))
        return shares[self.model] * self.weights, means, scales


def shares_of_classifiers(log_likelihoods: Floats) -> Floats:
    """(M,): the mixture of least NLL, by EM, from each model's log-likelihoods (N, M)."""
    shares = np.full(log_likelihoods.shape[1], 1 / log_likelihoods.shape[1])
    for _ in range(ITERATIONS):
        shares = softmax(np.log(shares) + log_likelihoods, axis=1).mean(axis=0).clip(1e-9)
    return shares / shares.sum()
