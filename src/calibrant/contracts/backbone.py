"""The contract of a backbone."""

from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from calibrant.contracts import samples
from calibrant.contracts.base import Contract, Remark, clause
from calibrant.contracts.checks import case, require, require_same, require_shape
from calibrant.experiments.stages.train import Prepared
from calibrant.metrics.distributions import on_simplex
from calibrant.nn.resuming import arrays, tensors
from calibrant.nn.tensors import seeded
from calibrant.training.dropout import has_dropout
from calibrant.training.schedule import Schedule

CLASSES = 5
ROUNDING = 1e-3  # of float32, through a hundred layers


class BackboneContract(Contract):
    @cached_property
    def network(self) -> nn.Module:
        return self._built()

    @clause(
        "it gives (rows, classes) for colour images of side 32",
        "Return a torch module that maps (rows, channels, size, size) to finite logits. Images "
        "may be channels-last in memory, so use flatten() or reshape(), and not view().",
        essential=True,
    )
    def takes_colour(self) -> None:
        logits = _logits(self.network, _images())
        require_shape(logits, (3, CLASSES))
        require(logits.isfinite().all(), "the logits hold NaN or inf")

    @clause(
        "it does so for grey images of side 28, and two classes",
        "Size the layers by `channels` and `classes`. Take the argument `size`, or pool globally.",
    )
    def takes_grey(self) -> None:
        self._built(channels=1, side=28, classes=2)

    @clause(
        "it does so for images of side 64",
        "For the larger data sets, take the argument `size`, or pool globally.",
        optional=True,
    )
    def takes_larger(self) -> None:
        self._built(side=64)

    @clause("it gives logits", "Remove the last softmax, since the loss applies its own.")
    def gives_logits(self) -> None:
        logits = _logits(self.network, _images()).double().numpy()
        require(not on_simplex(logits).all(), "it gave probabilities")

    @clause(
        "it is deterministic in evaluation",
        "Use modules such as nn.Dropout, or make the noise depend on `self.training`.",
    )
    def is_deterministic(self) -> None:
        first, second = (_logits(self.network, _images()) for _ in range(2))
        require_same(first, second, "on a second pass, the logits")

    @clause(
        "a row's logits do not depend on its batch",
        "In evaluation use running statistics, not the batch's. Keep both axes: avoid squeeze().",
    )
    def is_row_wise(self) -> None:
        alone, together = _logits(self.network, _images()[1:2]), _logits(self.network, _images())
        require_same(alone, together[1:2], "for an image alone, the logits", ROUNDING)

    @clause("its images stay unchanged", "Work on a copy: write x = x / s, and not x /= s.")
    def leaves_images(self) -> None:
        _logits(self.network, x := _images())
        require_same(x, _images(), "the images")

    @clause("a seed repeats", "Draw from torch's global stream, which is seeded. NumPy's is not.")
    def repeats(self) -> None:
        first, second = (_logits(network, _images()) for network in (self.network, self._built()))
        require_same(first, second, "in a second network, the logits")

    @clause(
        "its `state_dict` holds all its weights",
        "Keep layers in an nn.ModuleList and not a list, and other tensors in buffers.",
    )
    def is_restored(self) -> None:
        other = self._built(seed=1)
        other.load_state_dict(tensors(arrays(self.network.state_dict())))
        first, second = (_logits(network, _images()) for network in (self.network, other))
        require_same(first, second, "in a restored network, the logits", ROUNDING)

    @clause(
        "it has a finite gradient in training",
        "Compute the logits from its parameters in torch, without detach() or NumPy.",
    )
    def has_a_gradient(self) -> None:
        with seeded(0):
            cross_entropy(self.network.train()(_images()), torch.arange(3)).backward()
        parts = [p.grad for p in self.network.parameters() if p.grad is not None]
        require(all(part.isfinite().all() for part in parts), "the gradient holds NaN or inf")
        require(any(part.any() for part in parts), "the gradient is zero")

    @clause(
        "it can be used for MC dropout",
        "For that, take a setting `dropout`, and pass it to nn.Dropout modules.",
    )
    def drops_out(self) -> None:
        if "dropout" not in self.choice.settings:
            raise Remark("it has no setting `dropout`")
        with case("dropout=0.5"):
            require(has_dropout(self._built(dropout=0.5)), "it has no dropout module")

    def _built(
        self, channels: int = 3, side: int = 32, classes: int = CLASSES, seed: int = 0, **given: Any
    ) -> nn.Module:
        """As a study builds it, which refuses logits of the wrong shape."""
        data = Prepared.of(samples.images(8, channels, side, classes), 0, Schedule(), "", "cpu")
        with seeded(seed):
            return data.network(partial(self.method, **given), weights=None)


def _images() -> Tensor:
    with seeded(0):
        return torch.randn(3, 3, 32, 32).contiguous(memory_format=torch.channels_last)


@torch.no_grad()
def _logits(network: nn.Module, images: Tensor) -> Tensor:
    return network.eval()(images)
