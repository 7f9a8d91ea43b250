"""Training objectives. Each runs the network itself, since some change its inputs."""

import math
from typing import Annotated, ClassVar, Literal

import torch
from annotated_types import Ge
from torch import Tensor, nn
from torch.distributions import Beta
from torch.nn.functional import cross_entropy, nll_loss

from calibrant.errors import unknown
from calibrant.registry import register
from calibrant.settings import NonNegative, Positive
from calibrant.training.dropout import dropout_passes
from calibrant.training.penalties import CrossEntropy, Penalty

Batch = tuple[Tensor, Tensor]  # inputs (N, …) and labels (N,)


class Loss(nn.Module):
    """`loss(network, *batches)` gives the scalar to minimise."""

    batches: ClassVar[int] = 1  # independent training batches of equal size that one step takes
    takes_validation: ClassVar[bool] = False  # whether a batch of held-out rows follows them


@register("loss", "baseline", family="likelihood", title="Cross-entropy")
class Baseline(Loss):
    """CE(x, y), the batch mean of the cross-entropy."""

    def forward(self, network: nn.Module, batch: Batch) -> Tensor:
        x, y = batch
        return cross_entropy(network(x), y)


@register("loss", "mixup", family="mixup", title="Mixup")
class Mixup(Loss):
    """γ CE(x̃, y₁) + (1 − γ) CE(x̃, y₂), where x̃ = γx₁ + (1 − γ)x₂ (eq. 3.4; Zhang et al. 2018).

    Args:
        alpha: ν of the thesis. One γ ~ Beta(alpha, alpha) serves the whole step, unless given.
    """

    batches = 2

    def __init__(self, *, alpha: Positive = 1.0) -> None:
        super().__init__()
        self.weight = Beta(float(alpha), float(alpha))  # on the CPU, so a draw waits for nothing
        self.fit = CrossEntropy()

    def forward(
        self, network: nn.Module, first: Batch, second: Batch, gamma: float | None = None
    ) -> Tensor:
        logits, gamma = self._on_mixture(network, first[0], second[0], gamma)
        return self.fit.mixed(logits, first[1], second[1], gamma)

    def _on_mixture(
        self, network: nn.Module, x1: Tensor, x2: Tensor, gamma: float | None
    ) -> tuple[Tensor, float]:
        gamma = self.weight.sample().item() if gamma is None else gamma
        return network(gamma * x1 + (1 - gamma) * x2), gamma


class Penalised(Loss):
    """CE(x, y) + β P(x, y), for a penalty P (eq. 3.6)."""

    def __init__(self, penalty: Penalty, beta: float = 1.0) -> None:
        super().__init__()
        self.penalty, self.beta = penalty, beta

    def forward(self, network: nn.Module, batch: Batch) -> Tensor:
        x, y = batch
        logits = network(x)
        return cross_entropy(logits, y) + self.beta * self.penalty(logits, y)


class PenalisedMixup(Mixup):
    """Mixup's loss, plus β P(x₁, y₁) + β P(x₂, y₂) in the mode "pair", or β P(x̃) in "mixed"."""

    def __init__(
        self,
        penalty: Penalty,
        beta: float = 1.0,
        *,
        alpha: float = 1.0,
        mode: Literal["pair", "mixed"] = "pair",
    ) -> None:
        super().__init__(alpha=alpha)
        if mode not in ("pair", "mixed"):
            raise unknown("mode", mode, ("pair", "mixed"))
        self.penalty, self.beta, self.mode = penalty, beta, mode

    def forward(
        self, network: nn.Module, first: Batch, second: Batch, gamma: float | None = None
    ) -> Tensor:
        (x1, y1), (x2, y2) = first, second
        logits, gamma = self._on_mixture(network, x1, x2, gamma)
        if self.mode == "pair":
            penalty = self.penalty(network(x1), y1) + self.penalty(network(x2), y2)
        else:
            penalty = self.penalty.mixed(logits, y1, y2, gamma)
        return self.fit.mixed(logits, y1, y2, gamma) + self.beta * penalty


class PenalisedOnValidation(Loss):
    """CE(x, y) + β P(x′, y′), where x′ and y′ are held-out rows (thesis 3.4.4)."""

    takes_validation = True

    def __init__(self, penalty: Penalty, beta: float = 1.0) -> None:
        super().__init__()
        self.penalty, self.beta = penalty, beta

    def forward(self, network: nn.Module, batch: Batch, held_out: Batch) -> Tensor:
        (x, y), (x_held, y_held) = batch, held_out
        return cross_entropy(network(x), y) + self.beta * self.penalty(network(x_held), y_held)


@register("loss", "adversarial", family="adversarial", title="Adversarial training")
class Adversarial(Loss):
    """The mean of CE(x, y) and CE(x + ε sign ∇ₓCE, y) (Lakshminarayanan et al. 2017).

    Args:
        epsilon: In the units of x, which the training loop has standardised.
    """

    def __init__(self, *, epsilon: NonNegative = 0.01) -> None:
        super().__init__()
        self.epsilon = epsilon

    def forward(self, network: nn.Module, batch: Batch) -> Tensor:
        x, y = batch[0].detach().requires_grad_(), batch[1]
        clean = cross_entropy(network(x), y)
        # Of the sum, whose slopes are less likely to vanish in float16 than the mean's.
        (slope,) = torch.autograd.grad(clean * len(y), x, retain_graph=True)
        return (clean + cross_entropy(network(x.detach() + self.epsilon * slope.sign()), y)) / 2


@register("loss", "vwci", family="dropout", title="Variance-weighted confidence-integrated loss")
class VWCI(Loss):
    """The mean over T dropout passes of (1 − α) CE(pⱼ, y) + α KL(uniform ‖ pⱼ) (Seo et al. 2019).

    A row's α = 1 − meanⱼ Σₖ √(pⱼₖ mₖ) is the passes' disagreement with their mean m. It is a
    weight, and carries no gradient.

    Args:
        passes: T.
    """

    def __init__(self, *, passes: Annotated[int, Ge(2)] = 5) -> None:
        super().__init__()
        self.passes = passes

    def forward(self, network: nn.Module, batch: Batch) -> Tensor:
        x, y = batch
        log_p = torch.stack([*dropout_passes(network, x, self.passes)]).log_softmax(2)  # (T, N, K)
        p = log_p.detach().exp()
        alpha = 1 - (p * p.mean(0)).sqrt().sum(2).mean(0)  # (N,)
        fit = nll_loss(log_p.mean(0), y, reduction="none")
        from_uniform = -log_p.mean((0, 2)) - math.log(log_p.shape[2])
        return ((1 - alpha) * fit + alpha * from_uniform).mean()
