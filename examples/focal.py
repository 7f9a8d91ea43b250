"""A loss. Try it with `calibrant check examples/focal.py`."""

from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from calibrant import register
from calibrant.settings import NonNegative
from calibrant.training import Batch, Loss


@register("loss", "focal", family="likelihood")
class Focal(Loss):
    """The mean of −(1 − p)^γ log p, where p is the label's probability (Lin et al. 2017).

    It discounts rows that are already right, which curbs overconfidence (Mukhoti et al. 2020).

    Args:
        gamma: γ. At 0 the loss is the cross-entropy.
    """

    def __init__(self, *, gamma: NonNegative = 3.0) -> None:
        super().__init__()
        self.gamma = gamma

    def forward(self, network: nn.Module, batch: Batch) -> Tensor:
        x, y = batch
        log_p = -cross_entropy(network(x), y, reduction="none")  # (N,)
        doubt = (-log_p.expm1()).clamp(min=1e-12)  # 1 − p. At 0, γ < 1 has an infinite slope.
        return -(doubt**self.gamma * log_p).mean()
