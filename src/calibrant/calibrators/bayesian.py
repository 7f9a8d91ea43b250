"""The decoupled Bayesian networks of thesis chapter 4."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Annotated, ClassVar

import numpy as np
import torch
from annotated_types import Gt, Lt
from torch import Tensor, nn

from calibrant.calibrators.base import Rows
from calibrant.calibrators.candidates import Tried, best_of
from calibrant.calibrators.neural import TUNED_BATCH_SIZE, NetworkSettings, Neural, epochs_for
from calibrant.calibrators.residual import TemperatureResidual
from calibrant.calibrators.variational import (
    StackedAdam,
    Variational,
    member_of,
    stacked,
    stacks_of,
    together,
)
from calibrant.errors import NumericalFailure
from calibrant.metrics import Categorical, ece
from calibrant.metrics.distributions import with_floor
from calibrant.nn.mean_field import MeanFieldLinear, Noise, kl, objective, published_network, renyi
from calibrant.nn.tensors import seeded
from calibrant.numerics import Floats
from calibrant.registry import register
from calibrant.runtime import progress
from calibrant.settings import Candidate, Count, NonNegative

TUNED_STEPS = 300
SCORING_DRAWS = 50  # the most of each candidate, on the rows that choose


@dataclass(kw_only=True)
class BayesianNetwork(Neural):
    """A mean-field Bayesian ReLU network on the logits.

    It minimises the batch-mean cross-entropy + β KL[q ‖ p], and predicts the mean softmax over
    draws of the weights (eq. 4.2). The KL is a sum, so eq. 4.8's weight is N times this β.

    `thesis` fits on the network's training rows and chooses the number of draws by held-out ECE.
    `tuned` fits a correction to temperature scaling on the held-out rows, with β = 1/N.
    Candidates that differ only in β and in their rates are fitted together, as one stack.

    Args (each left as None takes its recipe's value):
        samples: Draws per training step.
        beta: β.
        draws: Draws per prediction; for `thesis`, the most that it may choose.
        checkpoint: The epoch at which to stop, counted across the stages of the whole schedule.
        learn_prior: Whether each unit's prior has a mean and a variance that are learned.
    """

    samples: Count | None = None
    beta: NonNegative | None = None
    draws: Count | None = None
    checkpoint: Count | None = None
    learn_prior: bool = False

    SEARCHABLE = ("hidden", "batch_size", "stages", "samples", "beta", "checkpoint")
    LOCAL: ClassVar[bool]
    PUBLISHED: ClassVar[Variational]

    def _learn(self, held_out: Rows, train: Rows | None) -> None:
        chosen = self._search(held_out, train) if self.candidates else {}
        with seeded(self.seed, self.device):
            if self.recipe == "tuned":
                protocol = self._protocol(held_out, chosen)
                self._train(held_out, protocol)
                self.draws_ = protocol.draws
                return
            self.split_calibration_rows_ = train is None
            train, held_out = self._parted(held_out, train)
            protocol = self._protocol(train, chosen)
            if not self.candidates:  # or the search has left its winner, fitted to these rows
                self._train(train, protocol)
            self.held_out_ece_ = self.ece_by_draws(held_out, protocol.draws)
            self.draws_ = int(self.held_out_ece_.argmin()) + 1

    def recalibrate(self, logits: Floats) -> Floats:
        return self._sum_of(self.draws_, logits)

    def divergence(self, mean: Tensor, log_variance: Tensor) -> Tensor:
        return kl(mean, log_variance)

    def ece_by_draws(self, rows: Rows, draws: int) -> Floats:
        """(draws,): the ECE of the mean of the first 1, 2, … of the draws that predictions use."""
        with seeded(self.seed, self.device):
            sums = self._running_sums(with_floor(rows.logits, self.floor_))
            means = (Categorical.from_logits(next(sums)) for _ in progress.count(draws, "draw"))
            return np.array([ece(mean, rows.labels, sample_weight=rows.weights) for mean in means])

    def _tuned(self, rows: Rows) -> Variational:
        return Variational(
            hidden=(16,),
            samples=1 if self.LOCAL else 4,
            batch_size=TUNED_BATCH_SIZE,
            stages=((epochs_for(TUNED_STEPS, len(rows.labels)), 0.05),),
            beta=1 / rows.worth,
            draws=100,
        )

    def _protocol(self, rows: Rows, settings: Candidate) -> Variational:
        """For a fit to `rows`, with `settings` in place of our own."""
        recipe = self._tuned(rows) if self.recipe == "tuned" else self.PUBLISHED
        return self._with(settings)._override(recipe)

    def _untrained(self) -> nn.Module:
        if self.recipe == "thesis":
            return published_network(self.widths_, random_bias=not self.LOCAL)
        return TemperatureResidual(self.widths_, self.spread_)

    def _start(self, rows: Rows, protocol: NetworkSettings) -> tuple[Tensor, Tensor, Tensor]:
        tensors = super()._start(rows, protocol)
        for layer in self.network_.modules():
            if self.learn_prior and isinstance(layer, MeanFieldLinear):
                layer.learn_prior()
        return tensors

    def _train(self, rows: Rows, protocol: Variational) -> None:
        self._descend(self._start(rows, protocol), protocol, torch.optim.Adam)
        self._finish()

    def _descend(
        self, rows: tuple[Tensor, ...], protocol: Variational, adam: Callable[..., torch.optim.Adam]
    ) -> None:
        (z, y, w), noise = rows, Noise(protocol.samples, self.LOCAL)

        def loss_of(batch: Tensor) -> Tensor:
            loss = objective(
                self.network_, z[batch], y[batch], noise, protocol.beta, w[batch], self.divergence
            )
            return loss.nan_to_num(0, 0).sum() if loss.ndim else loss  # a stack outlives a failure

        for epoch in self._epochs(loss_of, len(y), protocol, self.recipe == "thesis", adam):
            if epoch == protocol.checkpoint:
                break

    def _finish(self) -> None:
        self.parameters_ = sum(tensor.numel() for tensor in self.network_.parameters())
        self._freeze()

    def _search(self, held_out: Rows, train: Rows | None) -> Candidate:
        """The best candidate, whose network it leaves in place."""
        with seeded(self.seed, self.device):
            fitted, scored = self._parted(held_out, train)
        protocols = [self._protocol(fitted, settings) for settings in self.candidates]
        trained: dict[int, tuple[nn.Module, list[int]]] = {}
        for stack in stacks_of(protocols, classes=fitted.logits.shape[1]):
            with seeded(self.seed, self.device):
                self._parted(held_out, train)  # so that a candidate draws what it would alone
                networks = self._train_together(fitted, [protocols[index] for index in stack])
            trained |= {index: (n, self.widths_) for index, n in zip(stack, networks, strict=True)}

        def take_up(index: int) -> None:
            self.network_, self.widths_ = trained[index]
            self._finish()

        tried: list[Tried | None] = [None] * len(protocols)
        for index, protocol in enumerate(protocols):
            take_up(index)
            with suppress(NumericalFailure):
                draws = min(protocol.draws, SCORING_DRAWS)
                if self.recipe == "thesis":
                    draws = int(self.ece_by_draws(scored, draws).argmin()) + 1
                tried[index] = self._tried(self._sum_of(draws, scored.logits), scored)
        self.validation_losses_ = np.array([each.loss if each else np.inf for each in tried])
        self.candidate_ = best_of(tried, scored)
        take_up(self.candidate_)
        return self.candidates[self.candidate_]

    def _train_together(self, rows: Rows, protocols: list[Variational]) -> list[nn.Module]:
        tensors = self._start(rows, protocols[0])
        start, self.network_ = self.network_, stacked(self.network_, len(protocols))
        self._descend(tensors, together(protocols, self.device), StackedAdam)
        return [member_of(self.network_, index, like=start) for index in range(len(protocols))]

    def _sum_of(self, draws: int, logits: Floats) -> Floats:
        with seeded(self.seed, self.device):
            return next(islice(self._running_sums(logits), draws - 1, None))

    def _running_sums(self, logits: Floats) -> Iterator[Floats]:
        """log Σₖ softmax(network(z; θₖ)), of shape (N, K), after each further draw θₖ."""
        z = self._inputs(logits)
        total = torch.full_like(z, -math.inf)
        while True:
            total = torch.logaddexp(total, self.network_(z, None).log_softmax(-1))
            if total.isnan().any():
                raise NumericalFailure("a draw of the weights gave NaN")
            yield total.cpu().numpy()


@register("calibrator", "mfvi", family="bayesian", title="Mean-field Bayesian network")
class MFVI(BayesianNetwork):
    """Each of a step's draws is of all the weights, and serves the whole batch (eq. 4.6)."""

    LOCAL = False
    PUBLISHED = Variational(hidden=(128, 128), samples=100, stages=((110, 0.001),), beta=0.1)


@register("calibrator", "mfvilr", family="bayesian", title="MFVI with local reparameterisation")
class MFVILR(BayesianNetwork):
    """The local reparameterisation: the same bound as `mfvi`'s, with less noise in its gradient."""

    LOCAL = True
    PUBLISHED = Variational(
        hidden=(64, 64), samples=10, stages=((10, 0.01), (100, 0.001)), beta=0.1
    )


@register("calibrator", "gvi", family="bayesian", title="Generalised variational inference")
@dataclass(kw_only=True)
class GVI(MFVILR):
    """`mfvilr` with Rényi's divergence in place of the KL (Knoblauch et al. 2019; thesis 4.4).

    Args:
        alpha: Its order. The lower it is, the less the prior pulls the means towards 0.
    """

    alpha: Annotated[float, Gt(0), Lt(1)] = 0.5

    def divergence(self, mean: Tensor, log_variance: Tensor) -> Tensor:
        return renyi(mean, log_variance, self.alpha)


@register("calibrator", "bayes_linear", family="bayesian", title="Bayesian linear model")
class BayesianLinear(BayesianNetwork):
    """`mfvilr` without a hidden layer: the Bayesian model of Table 4.1 (eq. 4.9)."""

    LOCAL = True
    PUBLISHED = Variational(hidden=(), samples=100, stages=((10, 0.1), (100, 0.01)), beta=1e-4)

    def _tuned(self, rows: Rows) -> Variational:
        return replace(super()._tuned(rows), hidden=())
