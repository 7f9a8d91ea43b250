"""The contract of a shift."""

from typing import get_args

import torch
from torch import Tensor

from calibrant.contracts.base import Contract, clause
from calibrant.contracts.checks import case, require, require_same, require_shape, require_type
from calibrant.nn.tensors import seeded
from calibrant.settings import Severity


class ShiftContract(Contract):
    @clause(
        "it changes a batch of images, and keeps its shape and type",
        "Return a function from uint8 images (N, channels, H, W) to others like them.",
        essential=True,
    )
    def changes_images(self) -> None:
        for severity in get_args(Severity) if "severity" in self.choice.settings else [None]:
            with case(f"the severity {severity}"):
                shifted = self._shifted(**{"severity": severity} if severity else {})
                require_type(shifted, Tensor)
                require_shape(shifted, tuple(_images().shape))
                require(shifted.dtype == torch.uint8, f"it gave {shifted.dtype}")
                require(not shifted.equal(_images()), "it gave the images unchanged")

    @clause("it repeats", "Draw from torch's own generator, which a study seeds.")
    def repeats(self) -> None:
        require_same(self._shifted(), self._shifted(), "with the same seed, a pixel")

    def _shifted(self, **settings: int) -> Tensor:
        with seeded(0):
            return self.method(**settings)(_images())


def _images() -> Tensor:
    with seeded(1):
        return torch.randint(256, (4, 3, 32, 32), dtype=torch.uint8)
