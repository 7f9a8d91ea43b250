"""How a network is fed and optimised: a study's `training` block."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from calibrant.settings import Count, NonNegative, Positive, Rate, Recipe

WARM_UP = 0.1  # share of the tuned recipe's steps


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """The defaults are the thesis's for a ResNet, without augmentation.

    `thesis` multiplies the rate by `decay` as each of `decay_epochs` begins. Under `tuned` the
    rate rises linearly, then falls along a cosine, whatever the number of epochs.

    Args:
        pretrained_share: Of the learning rate, for layers that start from pretrained weights.
        crop: The side of the image that the network sees, if not that of the stored one.
        mean, deviation: By channel, of pixels in [0, 1]. By default, those of the training rows.
        precision: Of the network in training. "auto" is mixed on a GPU and on a processor that
            has bfloat16, and float32 elsewhere.
    """

    recipe: Recipe = "tuned"
    optimiser: Literal["sgd", "adamw", "muon"] = "sgd"
    epochs: Count = 200
    batch_size: Count = 128
    learning_rate: Positive = 0.1
    pretrained_share: NonNegative = 0.1
    momentum: Rate = 0.9
    weight_decay: NonNegative = 1e-4
    decay_epochs: Sequence[Count] = (80, 120)
    decay: Positive = 0.1
    augmentation: Literal["none", "flip", "crop", "crop_flip", "resized_crop_flip"] = "none"
    crop: Count | None = None
    mean: Sequence[float] | None = None
    deviation: Sequence[Positive] | None = None
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"

    def rate(self, epoch: int, step: int, steps: int) -> float:
        """The learning rate at `step` (from 0) of the `steps` in `epoch` (from 1)."""
        if self.recipe == "thesis":
            return self.learning_rate * self.decay ** sum(epoch >= e for e in self.decay_epochs)
        done = (epoch - 1 + (step + 0.5) / steps) / self.epochs
        if done < WARM_UP:
            return self.learning_rate * done / WARM_UP
        return self.learning_rate * (1 + math.cos(math.pi * (done - WARM_UP) / (1 - WARM_UP))) / 2
