"""A set of images, split and ready for a network."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from calibrant.data import Images
from calibrant.data.predictions import Logits
from calibrant.data.splits import Indices, image_split
from calibrant.training.feed import Feed, Inputs
from calibrant.training.networks import Weights, built
from calibrant.training.schedule import Schedule


@dataclass(frozen=True)
class Prepared:
    images: Images
    rows: dict[str, Indices]
    feeds: dict[str, Feed]
    inputs: Inputs

    @classmethod
    def of(
        cls, images: Images, validation: float, schedule: Schedule, pretrained: str, device: str
    ) -> "Prepared":
        """`pretrained` is the timm name of the weights that the network starts from, or ""."""
        if 0 < validation < 1:
            validation = max(1, round(validation * int((~images.is_test).sum())))
        rows = image_split(images, int(validation))
        feeds = {name: Feed(images.pixels, images.labels, r, device) for name, r in rows.items()}
        if pretrained and schedule.recipe == "tuned":
            schedule = _standardised_for(pretrained, schedule, channels=images.pixels.shape[1])
        return cls(images, rows, feeds, Inputs.of(feeds["train"], schedule))

    @property
    def classes(self) -> int:
        return max(len(self.images.classes), int(self.images.labels.max()) + 1)

    def network(self, backbone: Callable[..., nn.Module], weights: Weights | None) -> nn.Module:
        return built(backbone, self._example(), self.classes, weights)

    def description(self) -> dict[str, Any]:
        """What `load_network` needs, for the run's record."""
        moments = {"mean": self.inputs.mean, "deviation": self.inputs.deviation}
        shares = {name: (values / 255).tolist() for name, values in moments.items()}
        shape = list(self._example().shape[1:])
        return shares | {"shape": shape, "crop": self.inputs.crop, "classes": self.classes}

    def labelled(self, logits: dict[str, Tensor]) -> Logits:
        """From the (N, K) logits of some splits."""
        rows = np.concatenate([self.rows[split] for split in logits])
        splits = np.repeat(list(logits), [len(part) for part in logits.values()])
        values = torch.cat(list(logits.values())).cpu().numpy()
        groups = None if self.images.groups is None else self.images.groups[rows]
        return Logits(rows, splits, self.images.labels[rows].astype(np.int64), values, groups)

    def _example(self) -> Tensor:
        ((pixels, _),) = self.feeds["train"].batches([torch.zeros(2, dtype=torch.int64)])
        return self.inputs.plain(pixels)


def _standardised_for(pretrained: str, schedule: Schedule, channels: int) -> Schedule:
    """With the mean and deviation that those weights expect, where the study gives none."""
    import timm

    expected: Any = timm.get_pretrained_cfg(pretrained)
    mean, deviation = (
        list(values) if len(values) == channels else [float(np.mean(values))]
        for values in (expected.mean, expected.std)
    )
    return replace(schedule, mean=schedule.mean or mean, deviation=schedule.deviation or deviation)
