"""What the calibrators that are neural networks share: their schedule, their loop, their state."""

import math
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Annotated, Any, TypeVar

import numpy as np
import torch
from annotated_types import MinLen
from torch import Tensor, nn

from calibrant.calibrators.base import Calibrator, Rows
from calibrant.calibrators.temperature import scaled_to, tempered_log_probs
from calibrant.errors import InputError
from calibrant.nn.resuming import resumable_epochs
from calibrant.nn.tensors import descend, require_finite, seeded, shuffled_batches
from calibrant.numerics import Floats
from calibrant.runtime import progress
from calibrant.runtime.memory import require_memory
from calibrant.settings import Count, Positive

TUNED_BATCH_SIZE = 500
LARGEST_INPUT = 1e9  # in size, so that a network's variances stay within float32
BYTES_PER_WEIGHT = 16  # in float32, with its gradient and Adam's two moments


@dataclass(frozen=True, kw_only=True)
class NetworkSettings:
    """A recipe's values for a calibrator's settings."""

    hidden: Sequence[int]
    batch_size: int
    stages: Sequence[tuple[int, float]]


AnySettings = TypeVar("AnySettings", bound=NetworkSettings)


@dataclass(kw_only=True)
class Neural(Calibrator):
    """A network from K logits to K logits.

    Args (each left as None takes its recipe's value):
        hidden: Widths of the hidden layers.
        stages: Pairs of (epochs, learning rate) for Adam. The last stage's rate falls linearly.
    """

    hidden: Sequence[Count] | None = None
    batch_size: Count | None = None
    stages: Annotated[Sequence[tuple[Count, Positive]], MinLen(1)] | None = None

    takes_weights = True

    @abstractmethod
    def _untrained(self) -> nn.Module:
        """A network of `widths_`. For `tuned`, its inputs have the root mean square `spread_`."""

    def state(self) -> dict[str, Any]:
        weights = {name: t.cpu().numpy() for name, t in self.network_.state_dict().items()}
        return super().state() | {"network_": weights}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        with seeded(0):
            self.network_: nn.Module = self._untrained().double().requires_grad_(False)
        self.network_.load_state_dict({k: torch.tensor(v) for k, v in state["network_"].items()})
        self.network_.to(self.device)

    def _override(self, protocol: AnySettings) -> AnySettings:
        given = {field.name: getattr(self, field.name) for field in fields(protocol)}
        return replace(protocol, **{name: v for name, v in given.items() if v is not None})

    def _start(self, rows: Rows, protocol: NetworkSettings) -> tuple[Tensor, Tensor, Tensor]:
        """Make `network_`. Returns its inputs (N, K), and labels and weights (N,) of mean 1."""
        classes = rows.logits.shape[1]
        self.widths_ = [classes, *protocol.hidden, classes]
        require_memory(
            BYTES_PER_WEIGHT * self._weights(),
            f"a network of widths {self.widths_}",
            "Narrow `hidden` or, if the classes are too many, use svs or ts.",
        )
        if self.recipe == "tuned":
            self.temperature_ = scaled_to(rows).temperature_
            self.spread_ = self._inputs(rows.logits).square().mean().sqrt().clamp(min=0.1).item()
        self.network_ = self._untrained().to(self.device, torch.float32)
        y = torch.tensor(rows.labels, device=self.device)
        w = torch.tensor(rows.weights / rows.weights.mean(), device=self.device)
        return self._inputs(rows.logits).float(), y, w.float()

    def _weights(self) -> int:
        """At least so many numbers are learned."""
        return weights_of(self.widths_)

    def _inputs(self, logits: Floats) -> Tensor:
        """The logits as they are for `thesis`, and those of `ts`, centred, for `tuned`."""
        if self.recipe == "tuned":
            logits = tempered_log_probs(logits, self.temperature_)
            logits -= logits.mean(axis=1, keepdims=True)
        elif np.abs(logits).max() > LARGEST_INPUT:
            warnings.warn(f"Logits beyond ±{LARGEST_INPUT:g} were clipped to that.", stacklevel=1)
            logits = logits.clip(-LARGEST_INPUT, LARGEST_INPUT)
        return torch.tensor(np.ascontiguousarray(logits), device=self.device)

    def _epochs(
        self,
        loss_of: Callable[[Tensor], Tensor],
        rows: int,
        protocol: NetworkSettings,
        restarts: bool,
        adam: Callable[..., torch.optim.Adam] = torch.optim.Adam,
    ) -> Iterator[int]:
        """Train `network_` down the loss of each batch of row indices, pausing after each epoch.

        With `restarts` Adam forgets its moments as in the published runs.
        """
        optimiser = adam(self.network_.parameters(), fused=True)
        schedule = list(learning_rates(protocol.stages))
        # A tuned fit takes seconds, and `ne`'s has state of its own between the epochs.
        epochs = progress.count(len(schedule), "epoch")
        if self.recipe == "thesis":
            epochs = resumable_epochs(len(schedule), self.network_, optimiser)
        for epoch in epochs:
            optimiser.param_groups[0]["lr"], is_restart = schedule[epoch - 1]
            if restarts and is_restart:
                optimiser.state.clear()
            for batch in shuffled_batches(rows, protocol.batch_size, torch.device(self.device)):
                loss = descend(optimiser, loss_of(batch))
            require_finite(loss, epoch)
            yield epoch

    def _freeze(self) -> None:
        # In float64 a row's prediction does not depend on which rows come with it.
        self.network_.double().requires_grad_(False)


def split_rows(rows: Rows, groups: np.ndarray, share: float) -> tuple[Rows, Rows]:
    """A random `share` of the groups, and the rest."""
    names, member = np.unique(groups, return_inverse=True)
    if len(names) < 2:
        raise InputError(
            "one row, or one group, cannot be split in two. Give more or, under the thesis "
            "recipe, give `train`."
        )
    is_first = torch.randperm(len(names)).numpy()[member] < min(share * len(names), len(names) - 1)
    return rows.take(is_first), rows.take(~is_first)


def weights_of(widths: Sequence[int]) -> int:
    return sum(n * m for n, m in pairwise(widths))


def learning_rates(stages: Sequence[tuple[int, float]]) -> Iterator[tuple[float, bool]]:
    """Each epoch's rate, and whether the published runs reset Adam's moments before it."""
    *constant, (epochs, rate) = stages
    for stage_epochs, stage_rate in constant:
        yield from ((stage_rate, epoch == 0) for epoch in range(stage_epochs))
    yield from ((rate * (1 - epoch / epochs), True) for epoch in range(epochs))


def epochs_for(steps: int, rows: int) -> int:
    """The tuned recipes take about so many steps, however many rows there are."""
    return math.ceil(steps / math.ceil(rows / TUNED_BATCH_SIZE))
