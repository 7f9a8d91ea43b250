"""The contract of a training loss."""

from functools import partial

import torch
from torch import Tensor, nn

from calibrant.contracts import samples
from calibrant.contracts.base import Contract, Remark, clause
from calibrant.contracts.checks import case, require, require_same, require_shape, require_type
from calibrant.experiments.stages.train import train_network
from calibrant.nn.tensors import seeded
from calibrant.training import Batch, Loss
from calibrant.training.schedule import Schedule

SIDE = 8


class LossContract(Contract):
    @clause("it is a Loss", "Subclass calibrant.training.Loss.", essential=True)
    def is_a_loss(self) -> None:
        require_type(self.method(), Loss)

    @clause(
        "it gives a finite scalar",
        "Write `forward(self, network, batch)`, and return the mean over the rows as a tensor. "
        "For more than one batch, set `batches` or `takes_validation`.",
        essential=True,
    )
    def gives_a_scalar(self) -> None:
        self._value(*self._problem())

    @clause(
        "its gradient reaches the network",
        "Compute it from network(x) in torch, without detach(), item() or NumPy.",
        essential=True,
    )
    def has_a_gradient(self) -> None:
        require(self._gradient(*self._problem()).any(), "the gradient is zero")

    @clause(
        "all-right and all-wrong batches have a finite gradient",
        "Work from log_softmax, and guard each root, logarithm and division against 0.",
    )
    def takes_extremes(self) -> None:
        for outcome, pick in (("right", torch.argmax), ("wrong", torch.argmin)):
            for manner, gain in (("unsure", 1), ("certain", 1e4)):
                network, batches = self._problem(gain=gain)
                with case(f"a network that is {manner} and always {outcome}"):
                    self._gradient(network, [(x, pick(network(x), 1)) for x, _ in batches])

    @clause(
        "two classes and two rows work",
        "Take the numbers of rows and classes from the logits. A class may have no row.",
    )
    def takes_small_batches(self) -> None:
        network, batches = self._problem(rows=2, classes=2)
        self._gradient(network, [(x, 0 * y) for x, y in batches])

    @clause("a seed repeats", "Draw from torch's global stream, which is seeded. NumPy's is not.")
    def repeats(self) -> None:
        first, second = (self._gradient(*self._problem()) for _ in range(2))
        require_same(first, second, "on a second try, the gradient")

    @clause("its batches stay unchanged", "Work on a copy: write x = x + d, and not x += d.")
    def leaves_batches(self) -> None:
        (network, batches), (_, originals) = self._problem(), self._problem()
        self._value(network, batches)
        for (x, y), (x_before, y_before) in zip(batches, originals, strict=True):
            require_same(x.detach(), x_before, "the images")
            require_same(y, y_before, "the labels")

    @clause(
        "it trains a network",
        "Return what is to be minimised, and detach whatever is kept between steps.",
    )
    def trains(self) -> None:
        outcome = train_network(
            samples.images(96, channels=3, side=SIDE, classes=4),
            backbone=_linear,
            loss=self.method,
            training=partial(Schedule, epochs=3, batch_size=16, learning_rate=0.02),
            validation=16,
            seed=0,
            device="cpu",
        )
        require(outcome.failure is None, str(outcome.failure))
        test = outcome.files["logits.parquet"].of("test")
        if (accuracy := (test.logits.argmax(1) == test.labels).mean()) < 0.5:
            raise Remark(f"it reached an accuracy of {accuracy:.0%} on four easy classes")

    def _problem(
        self, rows: int = 16, classes: int = 5, gain: float = 1
    ) -> tuple[nn.Module, list[Batch]]:
        """A network whose logits are multiplied by `gain`, and the batches of one step."""
        loss = self.method()
        with seeded(0):
            network = _linear(3, classes)
            for parameter in network.parameters():
                parameter.data *= gain
            return network, [
                (torch.randn(rows, 3, SIDE, SIDE), torch.randint(classes, (rows,)))
                for _ in range(loss.batches + loss.takes_validation)
            ]

    def _value(self, network: nn.Module, batches: list[Batch]) -> Tensor:
        with seeded(0):
            value = self.method()(network, *batches)
        require_type(value, Tensor)
        require_shape(value, ())
        require(value.isfinite(), f"the loss is {value.item()}")
        return value

    def _gradient(self, network: nn.Module, batches: list[Batch]) -> Tensor:
        self._value(network, batches).backward()
        parts = [p.grad.flatten() for p in network.parameters() if p.grad is not None]
        require(parts, "no parameter of the network has a gradient")
        gradient = torch.cat(parts)
        require(gradient.isfinite().all(), "the gradient holds NaN or inf")
        return gradient


def _linear(channels: int, classes: int) -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Linear(channels * SIDE**2, classes))
