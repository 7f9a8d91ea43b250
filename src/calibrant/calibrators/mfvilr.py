"""The decoupled Bayesian network of thesis chapter 4."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Annotated

import numpy as np
import torch
from annotated_types import MinLen
from torch import Tensor, nn

from calibrant import progress
from calibrant.calibrators.base import Calibrator, Rows
from calibrant.calibrators.mean_field import TemperatureResidual, published_network, total_kl
from calibrant.calibrators.temperature import TemperatureScaling
from calibrant.errors import InputError, NumericalFailure
from calibrant.metrics import Categorical, ece
from calibrant.metrics.distributions import Floats
from calibrant.registry import register
from calibrant.settings import Count, NonNegative, Positive
from calibrant.tensors import descend, require_finite, seeded, shuffled_batches


@dataclass(frozen=True, kw_only=True)
class Protocol:
    hidden: Sequence[int]
    samples: int
    batch_size: int
    stages: Sequence[tuple[int, float]]
    beta: float
    draws: int


THESIS = Protocol(
    hidden=(64, 64),
    samples=10,
    batch_size=100,
    stages=((10, 0.01), (100, 0.001)),
    beta=0.1,
    draws=3000,
)


def tuned(rows: int, steps: int = 1000, batch_size: int = 500) -> Protocol:
    """A fixed number of steps on the untempered bound, however many rows there are."""
    epochs = math.ceil(steps / math.ceil(rows / batch_size))
    return Protocol(
        hidden=(8,),
        samples=2,
        batch_size=batch_size,
        stages=((epochs, 0.03),),
        beta=1 / rows,
        draws=200,
    )


@register("calibrator", "mfvilr", family="bayesian")
@dataclass(kw_only=True)
class MFVILR(Calibrator):
    """A mean-field Bayesian network on the logits, fitted with the local reparameterisation.

    It minimises the batch-mean cross-entropy + β KL[q ‖ p], and predicts the mean softmax over
    draws of the weights (eq. 4.2). The KL is a sum, so eq. 4.8's weight is N times this β.

    `thesis` fits on the network's training rows and chooses the number of draws by held-out ECE.
    `tuned` fits a correction to temperature scaling on the held-out rows, with β = 1/N.

    Args (each left as None takes its recipe's value):
        hidden: Widths of the hidden layers.
        samples: Draws per training step.
        stages: Pairs of (epochs, learning rate). The last stage's rate falls linearly.
        beta: β.
        draws: Draws per prediction; for `thesis`, the most that it may choose.
    """

    hidden: Sequence[Count] | None = None
    samples: Count | None = None
    batch_size: Count | None = None
    stages: Annotated[Sequence[tuple[Count, Positive]], MinLen(1)] | None = None
    beta: NonNegative | None = None
    draws: Count | None = None

    def learn(self, held_out: Rows, train: Rows | None) -> None:
        with seeded(self.seed, self.device):
            if self.recipe == "thesis":
                self._learn_as_published(held_out, train)
            else:
                self._learn_tuned(held_out)

    def recalibrate(self, logits: Floats) -> Floats:
        with seeded(self.seed, self.device):
            sums = self._running_sums(logits)
            for _ in range(self.draws_):
                total = next(sums)
        return total

    def _learn_tuned(self, held_out: Rows) -> None:
        z, y = held_out
        protocol = self._override(tuned(len(y)))
        temperature = TemperatureScaling().fit(z, y).temperature_
        spread = float(np.sqrt(z.var(axis=1).mean())) or 1.0
        widths = [z.shape[1], *protocol.hidden, z.shape[1]]
        self._train(TemperatureResidual(widths, temperature, spread), held_out, protocol)
        self.draws_ = protocol.draws

    def _learn_as_published(self, held_out: Rows, train: Rows | None) -> None:
        protocol = self._override(THESIS)
        self.split_calibration_rows_ = train is None
        if train is None:
            train, held_out = _halves(held_out)
        classes = train.logits.shape[1]
        self._train(published_network([classes, *protocol.hidden, classes]), train, protocol)
        # The same stream as in `recalibrate`, so that the draws chosen are the draws used.
        with seeded(self.seed, self.device):
            sums = self._running_sums(held_out.logits)
            errors = [
                ece(Categorical.from_logits(next(sums)), held_out.labels)
                for _ in progress.count(protocol.draws, "draw")
            ]
        self.draws_ = int(np.argmin(errors)) + 1

    def _override(self, protocol: Protocol) -> Protocol:
        given = {field.name: getattr(self, field.name) for field in fields(protocol)}
        return replace(protocol, **{name: v for name, v in given.items() if v is not None})

    def _train(self, network: nn.Module, rows: Rows, protocol: Protocol) -> None:
        self.network_ = network.to(self.device, torch.float32)
        z = torch.tensor(rows.logits, dtype=torch.float32, device=self.device)
        y = torch.tensor(rows.labels, device=self.device)
        optimiser = torch.optim.Adam(network.parameters(), fused=True)
        schedule = list(learning_rates(protocol.stages))
        for epoch in progress.count(len(schedule), "epoch"):
            optimiser.param_groups[0]["lr"], restarts = schedule[epoch - 1]
            if restarts and self.recipe == "thesis":
                optimiser.state.clear()
            for batch in shuffled_batches(len(y), protocol.batch_size, y.device):
                loss = objective(network, z[batch], y[batch], protocol.samples, protocol.beta)
                descend(optimiser, loss)
            require_finite(loss, epoch)
        # In float64 a row's prediction does not depend on which rows come with it.
        network.double().requires_grad_(False)

    def _running_sums(self, logits: Floats) -> Iterator[Floats]:
        """log Σₖ softmax(network(z; θₖ)), of shape (N, K), after each further draw θₖ."""
        z = torch.tensor(logits, device=self.device)
        total = torch.full_like(z, -math.inf)
        while True:
            total = torch.logaddexp(total, self.network_(z, None).log_softmax(-1))
            if total.isnan().any():
                raise NumericalFailure("a draw of the weights gave NaN")
            yield total.cpu().numpy()


def objective(network: nn.Module, z: Tensor, y: Tensor, samples: int, beta: float) -> Tensor:
    """(1/B) Σᵢ (1/S) Σₛ −log p(yᵢ | zᵢ, θₛ) + β KL, for logits z (B, K) and labels y (B,)."""
    logits = network(z, samples).flatten(0, 1)  # (S B, K)
    return nn.functional.cross_entropy(logits, y.repeat(samples)) + beta * total_kl(network)


def learning_rates(stages: Sequence[tuple[int, float]]) -> Iterator[tuple[float, bool]]:
    """Each epoch's rate, and whether the published runs reset Adam's moments before it."""
    *constant, (epochs, rate) = stages
    for stage_epochs, stage_rate in constant:
        yield from ((stage_rate, epoch == 0) for epoch in range(stage_epochs))
    yield from ((rate * (1 - epoch / epochs), True) for epoch in range(epochs))


def _halves(rows: Rows) -> tuple[Rows, Rows]:
    if len(rows.labels) < 2:
        raise InputError("one calibration row cannot be split in two. Give more, or give `train`.")
    first, second = np.array_split(torch.randperm(len(rows.labels)).numpy(), 2)
    return Rows(rows.logits[first], rows.labels[first]), Rows(
        rows.logits[second], rows.labels[second]
    )
