"""Decoupled network ensembles, the thesis's point-estimate rival to its Bayesian networks."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from calibrant.calibrators.base import Rows
from calibrant.calibrators.candidates import Tried, best_of
from calibrant.calibrators.neural import TUNED_BATCH_SIZE, NetworkSettings, Neural, epochs_for
from calibrant.errors import NumericalFailure
from calibrant.nn.tensors import cross_entropy, seeded
from calibrant.numerics import Floats
from calibrant.registry import register
from calibrant.settings import Count, NonNegative

# The thesis records none of its settings. These follow its Bayesian networks' usual ones.
THESIS = NetworkSettings(hidden=(64, 64), batch_size=100, stages=((50, 0.001),))
TUNED_STEPS = 200


class Members(nn.Module):
    """M ReLU networks as one, from (M, N, K) or (N, K) to (M, N, K).

    Given the `spread` r of its inputs, each is z + h(z / r), and starts with h = 0.
    """

    def __init__(self, count: int, widths: Sequence[int], spread: float | None = None) -> None:
        super().__init__()
        sizes = list(pairwise(widths))
        self.weights = nn.ParameterList(torch.randn(count, n, m) / n**0.5 for n, m in sizes)
        self.biases = nn.ParameterList(torch.zeros(count, 1, m) for _, m in sizes)
        self.spread = spread
        if spread:
            nn.init.zeros_(self.weights[-1])

    def forward(self, z: Tensor, nudge: Tensor | float = 0.0) -> Tensor:
        """`nudge` is added to the input of h alone."""
        if self.spread:
            return z + self._networks((z + nudge) / self.spread)
        return self._networks(z + nudge)

    def _networks(self, x: Tensor) -> Tensor:
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = (x.relu() if layer else x) @ weight + bias
        return x


@register("calibrator", "ne", family="ensemble", title="Network ensemble")
@dataclass(kw_only=True)
class NetworkEnsemble(Neural):
    """The mean softmax of networks on the logits (thesis 4.3.1; Lakshminarayanan et al. 2017).

    Each has its own start and order of batches, and minimises CE(z) + CE(z + ε sign ∇CE(z)).

    `thesis` fits plain networks to the network's training rows, if given. `tuned` fits corrections
    to temperature scaling on the held-out rows. Each member leaves out a different share of them,
    in whole groups, and all stop at the epoch with the least NLL there.

    Args:
        members: M.
        epsilon: ε, as a share of each logit's range over the fitted rows.
    """

    members: Count = 5
    epsilon: NonNegative = 0.01

    SEARCHABLE = ("hidden", "batch_size", "stages", "epsilon")

    def _learn(self, held_out: Rows, train: Rows | None) -> None:
        self.fitted_on_train_ = self.recipe == "thesis" and train is not None
        if self.candidates:
            self.restore(self._search(held_out, train).state())
            return
        with seeded(self.seed, self.device):
            if self.recipe == "thesis":
                self._train(train or held_out, self._override(THESIS))
            else:
                stages = ((epochs_for(TUNED_STEPS, len(held_out.labels)), 0.003),)
                tuned = NetworkSettings(hidden=(32,), batch_size=TUNED_BATCH_SIZE, stages=stages)
                self._train(held_out, self._override(tuned))

    def recalibrate(self, logits: Floats) -> Floats:
        return self.network_(self._inputs(logits)).log_softmax(-1).logsumexp(0).cpu().numpy()

    def _search(self, held_out: Rows, train: Rows | None) -> "NetworkEnsemble":
        """The best candidate, fitted to all the rows that its recipe learns from."""
        candidates = [self._with(settings) for settings in self.candidates]
        with seeded(self.seed):
            fitted, scored = self._parted(held_out, train)
        tried: list[Tried | None] = [None] * len(candidates)
        for index, candidate in enumerate(candidates):
            with suppress(NumericalFailure):
                candidate._learn(fitted, train)
                tried[index] = self._tried(candidate.recalibrate(scored.logits), scored)
        self.validation_losses_ = np.array([each.loss if each else np.inf for each in tried])
        self.candidate_ = best_of(tried, scored)
        winner = candidates[self.candidate_]
        if not self.fitted_on_train_:
            winner._learn(held_out, train)
        return winner

    def _untrained(self) -> nn.Module:
        return Members(self.members, self.widths_, self.spread_ if self.recipe == "tuned" else None)

    def _weights(self) -> int:
        return self.members * super()._weights()

    def _train(self, rows: Rows, protocol: NetworkSettings) -> None:
        z, y, w = self._start(rows, protocol)
        network = self.network_
        radius = self.epsilon * (z.amax(0) - z.amin(0))
        left_out, kept = self._shares(rows.groups)

        def loss_of(batch: Tensor) -> Tensor:
            own = kept[:, batch]
            return adversarial_loss(network, z[own], y[own], radius, w[own])

        epochs = self._epochs(loss_of, kept.shape[1], protocol, restarts=False)
        if left_out.numel():
            checked = z[left_out], y[left_out], w[left_out]
            best = _checkpoint(network, checked, epoch=0)
            for epoch in epochs:
                best = min(best, _checkpoint(network, checked, epoch))
            _, self.epochs_, weights = best
            network.load_state_dict(weights)
        else:
            self.epochs_ = max(epochs)
        self._freeze()

    def _shares(self, groups: np.ndarray) -> tuple[Tensor, Tensor]:
        """The rows that each member leaves out, and those that it keeps in its own order."""
        names, group = np.unique(groups, return_inverse=True)
        folds = min(max(self.members, 5), len(names))
        if self.recipe == "tuned" and folds > 1:
            fold = torch.randperm(len(names))[torch.tensor(group)] % folds
            is_left_out = fold == torch.arange(self.members)[:, None] % folds
        else:
            is_left_out = torch.zeros(self.members, len(groups), dtype=torch.bool)
        return _shuffled(is_left_out).to(self.device), _shuffled(~is_left_out).to(self.device)


def _shuffled(is_taken: Tensor) -> Tensor:
    """Each member's rows of (M, N), in random order. Some repeat, to give all members as many."""
    counts = is_taken.sum(1, keepdim=True)
    order = (torch.rand(is_taken.shape) - is_taken.float()).argsort()
    return order.gather(1, torch.arange(int(counts.max())) % counts.clamp(min=1))


def adversarial_loss(
    network: nn.Module, z: Tensor, y: Tensor, radius: Tensor, w: Tensor | float = 1.0
) -> Tensor:
    """CE(z) + CE(z + radius · sign ∇CE(z)), for z (M, B, K), y and w (M, B), radius (K,)."""
    nudge = torch.zeros_like(z, requires_grad=True)
    clean = cross_entropy(network(z, nudge), y, w)
    (slope,) = torch.autograd.grad(clean, nudge, retain_graph=True)
    return clean + cross_entropy(network(z, radius * slope.sign()), y, w)


@torch.no_grad()
def _checkpoint(
    network: nn.Module, rows: tuple[Tensor, ...], epoch: int
) -> tuple[float, int, dict]:
    z, y, w = rows
    weights = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    return cross_entropy(network(z), y, w).item(), epoch, weights
