"""CIFAR's augmentation, from 8-bit pixels to a standardised batch."""

import numpy as np
import torch
from PIL import Image
from torchvision import transforms

from benchmarks.harness import Options, Row, Timing, seconds_for
from calibrant.training.feed import Feed, Inputs
from calibrant.training.schedule import Schedule

BATCH = 128
MEAN, DEVIATION = [0.4914, 0.4822, 0.4465], [0.2023, 0.1994, 0.2010]
PIXELS = np.random.default_rng(0).integers(256, size=(BATCH, 3, 32, 32), dtype=np.uint8)


def ours(_: Options) -> Timing:
    feed = Feed(PIXELS, np.zeros(BATCH), np.arange(BATCH))
    inputs = Inputs.of(feed, Schedule(augmentation="crop_flip", mean=MEAN, deviation=DEVIATION))

    def batch() -> torch.Tensor:
        return inputs.augmented(next(feed.batches([torch.randperm(BATCH)]))[0])

    return Timing(seconds_for(batch, 200, warm_up=10))


def torchvision(_: Options) -> Timing:
    stored = np.ascontiguousarray(PIXELS.transpose(0, 2, 3, 1))  # as its CIFAR10 holds them
    augment = transforms.Compose(
        [
            transforms.RandomCrop(32, padding=4),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize(MEAN, DEVIATION),
        ]
    )

    def batch() -> torch.Tensor:
        return torch.stack([augment(Image.fromarray(image)) for image in stored])

    return Timing(seconds_for(batch, 50, warm_up=3))


ROWS = {
    "augmentation": Row(
        f"CIFAR augmentation, {BATCH} images", ours, {"torchvision, one by one": torchvision}, 20
    )
}
