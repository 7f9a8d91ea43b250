"""How a network is optimised: a study's `training` block."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from calibrant.settings import Count, NonNegative, Positive, Rate, Recipe

WARM_UP = 0.1  # share of the tuned recipe's steps


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """SGD with momentum. The defaults are the thesis's for a ResNet.

    `thesis` multiplies the rate by `decay` as each of `decay_epochs` begins. Under `tuned` the
    rate rises linearly, then falls along a cosine, whatever the number of epochs.
    """

    recipe: Recipe = "tuned"
    epochs: Count = 200
    batch_size: Count = 128
    learning_rate: Positive = 0.1
    momentum: Rate = 0.9
    weight_decay: NonNegative = 1e-4
    decay_epochs: Sequence[Count] = (80, 120)
    decay: Positive = 0.1

    def rate(self, epoch: int, step: int, steps: int) -> float:
        """The learning rate at `step` (from 0) of the `steps` in `epoch` (from 1)."""
        if self.recipe == "thesis":
            return self.learning_rate * self.decay ** sum(epoch >= e for e in self.decay_epochs)
        done = (epoch - 1 + (step + 0.5) / steps) / self.epochs
        if done < WARM_UP:
            return self.learning_rate * done / WARM_UP
        return self.learning_rate * (1 + math.cos(math.pi * (done - WARM_UP) / (1 - WARM_UP))) / 2
