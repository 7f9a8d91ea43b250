"""What the calibrators that are neural networks share: their schedule, their loop, their state."""

import math
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Self, TypeVar

import numpy as np
import torch
from annotated_types import Le, MinLen
from torch import Tensor, nn

from calibrant.calibrators.base import Calibrator, Rows
from calibrant.calibrators.candidates import Tried, is_right, require_accuracy
from calibrant.calibrators.temperature import scaled_to, tempered_log_probs
from calibrant.errors import InputError, unknown
from calibrant.metrics import Categorical, ece, nll
from calibrant.nn.resuming import resumable_epochs
from calibrant.nn.tensors import descend, require_finite, seeded, shuffled_batches
from calibrant.numerics import Floats
from calibrant.runtime import progress
from calibrant.runtime.memory import require_memory
from calibrant.settings import Candidate, Count, NonNegative, Positive, check_settings

TUNED_BATCH_SIZE = 500
LARGEST_INPUT = 1e9  # in size, so that a network's variances stay within float32
BYTES_PER_WEIGHT = 16  # in float32, with its gradient and Adam's two moments
CHECKED_ROWS = 1000  # which are enough to show a collapse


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
        candidates: Settings to try in place of these. Of those that keep their accuracy on
            held-out rows, `thesis` takes the least ECE and `tuned` the least NLL.
        max_accuracy_loss: A fit that loses more than this share of its input's accuracy fails.
    """

    hidden: Sequence[Count] | None = None
    batch_size: Count | None = None
    stages: Annotated[Sequence[tuple[Count, Positive]], MinLen(1)] | None = None
    candidates: Sequence[Candidate] = ()
    max_accuracy_loss: Annotated[NonNegative, Le(1)] = 0.1

    takes_weights = True
    SEARCHABLE: ClassVar[tuple[str, ...]]  # the settings that a candidate may have

    def learn(self, held_out: Rows, train: Rows | None) -> None:
        self._learn(held_out, train)
        checked = held_out.take(slice(None, None, math.ceil(len(held_out.labels) / CHECKED_ROWS)))
        require_accuracy(self.recalibrate(checked.logits), checked, self.max_accuracy_loss)

    @abstractmethod
    def _learn(self, held_out: Rows, train: Rows | None) -> None:
        """Fit `network_`."""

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
        # A learned prior is saved too, but plays no part in a prediction.
        weights = {
            name: torch.tensor(state["network_"][name]) for name in self.network_.state_dict()
        }
        self.network_.load_state_dict(weights)
        self.network_.to(self.device)

    def _with(self, settings: Candidate) -> Self:
        """An unfitted copy that has a candidate's settings."""
        if others := settings.keys() - set(self.SEARCHABLE):
            raise unknown("setting of a candidate", min(others), self.SEARCHABLE)
        candidate = replace(self, **settings, candidates=())
        check_settings(candidate)
        return candidate

    def _tried(self, calibrated: Floats, rows: Rows) -> Tried:
        """A candidate, from its logits (N, K) for the rows that choose."""
        metric, p = ece if self.recipe == "thesis" else nll, Categorical.from_logits(calibrated)
        return Tried(metric(p, rows.labels, sample_weight=rows.weights), is_right(calibrated, rows))

    def _parted(self, held_out: Rows, train: Rows | None) -> tuple[Rows, Rows]:
        """Rows to fit, and rows to choose by. If need be, the held-out groups are shared out."""
        if self.recipe == "thesis" and train:
            return train, held_out
        names, member = np.unique(held_out.groups, return_inverse=True)
        if len(names) < 2:
            raise InputError(
                "one row, or one group, cannot be split in two. Give more or, under the thesis "
                "recipe, give `train`."
            )
        share = 0.8 if self.recipe == "tuned" else 0.5
        place = torch.randperm(len(names)).numpy()[member]
        is_fitted = place < min(share * len(names), len(names) - 1)
        return held_out.take(is_fitted), held_out.take(~is_fitted)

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
