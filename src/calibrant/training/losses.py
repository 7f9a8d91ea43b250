"""Training objectives. Each runs the network itself, since some change its inputs."""

from typing import ClassVar

from torch import Tensor, nn
from torch.distributions import Beta
from torch.nn.functional import cross_entropy

from calibrant.registry import register
from calibrant.settings import Positive

Batch = tuple[Tensor, Tensor]  # inputs (N, …) and labels (N,)


class Loss(nn.Module):
    """`loss(network, *batches)` gives the scalar to minimise."""

    batches: ClassVar[int] = 1  # independent batches of equal size that one step takes


@register("loss", "baseline", family="likelihood")
class Baseline(Loss):
    """CE(x, y), the batch mean of the cross-entropy."""

    def forward(self, network: nn.Module, batch: Batch) -> Tensor:
        x, y = batch
        return cross_entropy(network(x), y)


@register("loss", "mixup", family="mixup")
class Mixup(Loss):
    """γ CE(x̃, y₁) + (1 − γ) CE(x̃, y₂), where x̃ = γx₁ + (1 − γ)x₂ (eq. 3.4; Zhang et al. 2018).

    Args:
        alpha: ν of the thesis. One γ ~ Beta(alpha, alpha) serves the whole step.
    """

    batches = 2

    def __init__(self, *, alpha: Positive = 1.0) -> None:
        super().__init__()
        self.weight = Beta(float(alpha), float(alpha))

    def forward(self, network: nn.Module, first: Batch, second: Batch) -> Tensor:
        (x1, y1), (x2, y2) = first, second
        gamma = self.weight.sample().item()
        logits = network(gamma * x1 + (1 - gamma) * x2)
        return gamma * cross_entropy(logits, y1) + (1 - gamma) * cross_entropy(logits, y2)
