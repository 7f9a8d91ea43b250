"""Penalties on miscalibration, each from logits (N, K) and labels (N,) to a scalar.

They compute in float32 or better, under autocast too, and never wait for the device.
"""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from calibrant.errors import InputError, unknown

KERNEL_WIDTH = 0.4
SMALLEST_SQUARE = 1e-30  # the root's slope is infinite at 0


class Penalty(nn.Module):
    """`penalty(logits, labels)` gives the scalar to add to a loss."""

    def mixed(self, logits: Tensor, first: Tensor, second: Tensor, gamma: float) -> Tensor:
        """On images mixed from the labels `first` and `second`, in the shares γ and 1 − γ."""
        return gamma * self(logits, first) + (1 - gamma) * self(logits, second)


class ARC(Penalty):
    """Auto-regularised confidence (eq. 3.5), over equal bins of confidence closed on the right.

        v1 = Σ_b (n_b/n) (c̄_b − a_b)²        v2 = (1/n) Σᵢ (cᵢ − a_b(i))²

    The accuracies a carry no gradient. Bins are weighted by their mass, as in the published
    runs, and not by 1/M as the equation is printed.

    Args:
        bins: M. With several, the mean of the penalty over them.
    """

    def __init__(self, variant: Literal["v1", "v2"] = "v1", bins: int | Sequence[int] = 1) -> None:
        super().__init__()
        self.variant = variant
        self.bins = (bins,) if isinstance(bins, int) else tuple(bins)
        if variant not in ("v1", "v2"):
            raise unknown("variant of ARC", variant, ("v1", "v2"))
        if min(self.bins, default=0) < 1:
            raise InputError(f"ARC cannot have {bins} bins. Give 1 or more.")

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        return self.mixed(logits, labels, labels, 1.0)

    def mixed(self, logits: Tensor, first: Tensor, second: Tensor, gamma: float) -> Tensor:
        """A prediction is right by the share that its class has in the image."""
        confidence, predicted = _probabilities(logits).max(1)
        is_first, is_second = ((predicted == y).to(confidence.dtype) for y in (first, second))
        right = gamma * is_first + (1 - gamma) * is_second
        return torch.stack([self._binned(confidence, right, bins) for bins in self.bins]).mean()

    def _binned(self, confidence: Tensor, right: Tensor, bins: int) -> Tensor:
        position = (confidence.detach() * bins).ceil()  # from 1, since confidence > 0
        shared = position[:, None] == position  # (N, N): whether two rows share a bin

        def bin_mean(values: Tensor) -> Tensor:
            return (shared * values).sum(1) / shared.sum(1)

        matched = bin_mean(confidence) if self.variant == "v1" else confidence
        return (matched - bin_mean(right)).square().mean()


class MMCE(Penalty):
    """Maximum mean calibration error, in the weighted form of Kumar et al. (2018).

    √(Σᵢⱼ wᵢ wⱼ exp(−|cᵢ − cⱼ| / 0.4)), where wᵢ = (1 − cᵢ)/m for each of the m right predictions
    and wᵢ = −cᵢ/(n − m) for the wrong ones.
    """

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        c, predicted = _probabilities(logits).max(1)
        right = predicted == labels
        w = (right.to(c.dtype) - c) / torch.where(right, right.sum(), (~right).sum())
        kernel = (-(c[:, None] - c).abs() / KERNEL_WIDTH).exp()
        return (w[:, None] * kernel * w).sum().clamp_min(SMALLEST_SQUARE).sqrt()


class CrossEntropy(Penalty):
    """The log score, which thesis 3.5 proposes to try in the place of ARC."""

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(_widened(logits), labels)


class Brier(Penalty):
    """The mean of Σ_k (p_k − [y = k])² (eq. 2.15), which thesis 3.5 proposes likewise."""

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        p = _probabilities(logits)
        return (p - torch.zeros_like(p).scatter(1, labels[:, None], 1.0)).square().sum(1).mean()


def _probabilities(logits: Tensor) -> Tensor:
    return _widened(logits).softmax(1)


def _widened(logits: Tensor) -> Tensor:
    return logits.to(torch.promote_types(logits.dtype, torch.float32))
