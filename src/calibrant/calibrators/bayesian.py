"""The decoupled Bayesian networks of thesis chapter 4."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from calibrant import progress
from calibrant.calibrators.base import Rows
from calibrant.calibrators.mean_field import (
    Noise,
    TemperatureResidual,
    objective,
    posteriors,
    published_network,
)
from calibrant.calibrators.neural import (
    TUNED_BATCH_SIZE,
    Neural,
    Protocol,
    epochs_for,
)
from calibrant.errors import InputError, NumericalFailure
from calibrant.metrics import Categorical, ece
from calibrant.metrics.distributions import with_floor
from calibrant.multinomial import Floats
from calibrant.registry import register
from calibrant.settings import Count, NonNegative
from calibrant.tensors import seeded

TUNED_STEPS = 300


@dataclass(frozen=True, kw_only=True)
class Variational(Protocol):
    samples: int
    beta: float
    batch_size: int = 100
    draws: int = 3000


@dataclass(kw_only=True)
class BayesianNetwork(Neural):
    """A mean-field Bayesian ReLU network on the logits.

    It minimises the batch-mean cross-entropy + β KL[q ‖ p], and predicts the mean softmax over
    draws of the weights (eq. 4.2). The KL is a sum, so eq. 4.8's weight is N times this β.

    `thesis` fits on the network's training rows and chooses the number of draws by held-out ECE.
    `tuned` fits a correction to temperature scaling on the held-out rows, with β = 1/N.

    Args (each left as None takes its recipe's value):
        samples: Draws per training step.
        beta: β.
        draws: Draws per prediction; for `thesis`, the most that it may choose.
        checkpoint: The epoch at which to stop, counted across the stages of the whole schedule.
        learn_prior: Whether each weight's prior has a mean and a variance that are learned.
    """

    samples: Count | None = None
    beta: NonNegative | None = None
    draws: Count | None = None
    checkpoint: Count | None = None
    learn_prior: bool = False

    LOCAL: ClassVar[bool]
    PUBLISHED: ClassVar[Variational]

    def learn(self, held_out: Rows, train: Rows | None) -> None:
        with seeded(self.seed, self.device):
            if self.recipe == "thesis":
                self._learn_as_published(held_out, train)
            else:
                protocol = self._override(self._tuned(len(held_out.labels)))
                self._train(held_out, protocol)
                self.draws_ = protocol.draws

    def recalibrate(self, logits: Floats) -> Floats:
        with seeded(self.seed, self.device):
            return next(islice(self._running_sums(logits), self.draws_ - 1, None))

    def ece_by_draws(self, logits: Floats, labels: np.ndarray, draws: int) -> Floats:
        """(draws,): the ECE of the mean of the first 1, 2, … of the draws that predictions use."""
        with seeded(self.seed, self.device):
            sums = self._running_sums(with_floor(logits, self.floor_))
            means = (Categorical.from_logits(next(sums)) for _ in progress.count(draws, "draw"))
            return np.array([ece(mean, labels) for mean in means])

    def _tuned(self, rows: int) -> Variational:
        return Variational(
            hidden=(16,),
            samples=1 if self.LOCAL else 4,
            batch_size=TUNED_BATCH_SIZE,
            stages=((epochs_for(TUNED_STEPS, rows), 0.05),),
            beta=1 / rows,
            draws=100,
        )

    def _learn_as_published(self, held_out: Rows, train: Rows | None) -> None:
        protocol = self._override(self.PUBLISHED)
        self.split_calibration_rows_ = train is None
        if train is None:
            train, held_out = _halves(held_out, self._groups)
        self._train(train, protocol)
        self.held_out_ece_ = self.ece_by_draws(*held_out, protocol.draws)
        self.draws_ = int(self.held_out_ece_.argmin()) + 1

    def _untrained(self) -> nn.Module:
        network: nn.Module
        if self.recipe == "thesis":
            network = published_network(self.widths_, random_bias=not self.LOCAL)
        else:
            network = TemperatureResidual(self.widths_, self.spread_)
        if self.learn_prior:
            for q in posteriors(network):
                q.learn_prior()
        return network

    def _train(self, rows: Rows, protocol: Variational) -> None:
        if (self.checkpoint or 0) > (total := sum(epochs for epochs, _ in protocol.stages)):
            raise InputError(
                f"checkpoint={self.checkpoint} is past the {total} epochs of `stages`. Lower it."
            )
        z, y = self._start(rows, protocol)
        self.parameters_ = sum(tensor.numel() for tensor in self.network_.parameters())
        noise = Noise(protocol.samples, self.LOCAL)
        for epoch in self._epochs(
            lambda batch: objective(self.network_, z[batch], y[batch], noise, protocol.beta),
            len(y),
            protocol,
            restarts=self.recipe == "thesis",
        ):
            if epoch == self.checkpoint:
                break
        self._freeze()

    def _running_sums(self, logits: Floats) -> Iterator[Floats]:
        """log Σₖ softmax(network(z; θₖ)), of shape (N, K), after each further draw θₖ."""
        z = self._inputs(logits)
        total = torch.full_like(z, -math.inf)
        while True:
            total = torch.logaddexp(total, self.network_(z, None).log_softmax(-1))
            if total.isnan().any():
                raise NumericalFailure("a draw of the weights gave NaN")
            yield total.cpu().numpy()


@register("calibrator", "mfvi", family="bayesian")
class MFVI(BayesianNetwork):
    """Each of a step's draws is of all the weights, and serves the whole batch (eq. 4.6)."""

    LOCAL = False
    PUBLISHED = Variational(hidden=(128, 128), samples=100, stages=((110, 0.001),), beta=0.1)


@register("calibrator", "mfvilr", family="bayesian")
class MFVILR(BayesianNetwork):
    """The local reparameterisation: the same bound as `mfvi`'s, with less noise in its gradient."""

    LOCAL = True
    PUBLISHED = Variational(
        hidden=(64, 64), samples=10, stages=((10, 0.01), (100, 0.001)), beta=0.1
    )


@register("calibrator", "bayes_linear", family="bayesian")
class BayesianLinear(BayesianNetwork):
    """`mfvilr` without a hidden layer: the Bayesian model of Table 4.1 (eq. 4.9)."""

    LOCAL = True
    PUBLISHED = Variational(hidden=(), samples=100, stages=((10, 0.1), (100, 0.01)), beta=1e-4)

    def _tuned(self, rows: int) -> Variational:
        return replace(super()._tuned(rows), hidden=())


def _halves(rows: Rows, groups: np.ndarray) -> tuple[Rows, Rows]:
    names, member = np.unique(groups, return_inverse=True)
    if len(names) < 2:
        raise InputError(
            "one row, or one group, cannot be split in two. Give more, or give `train`."
        )
    is_first = torch.randperm(len(names)).numpy()[member] < len(names) / 2
    return rows.take(is_first), rows.take(~is_first)
