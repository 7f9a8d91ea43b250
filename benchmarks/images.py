"""CIFAR's augmentation, from 8-bit pixels to a standardised batch; and an epoch of training."""

import os
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from benchmarks.harness import Options, Timing, seconds_for
from benchmarks.rows import Row
from calibrant.config.choices import choose
from calibrant.registry.catalogue import Catalogue
from calibrant.runtime.startup import keep_freed_memory
from calibrant.training import Baseline
from calibrant.training.feed import Feed, Inputs
from calibrant.training.learner import Learner
from calibrant.training.loop import predict_logits, train
from calibrant.training.networks import repeatable
from calibrant.training.schedule import Schedule

BATCH, CLASSES = 128, 10
MEAN, DEVIATION = [0.4914, 0.4822, 0.4465], [0.2023, 0.1994, 0.2010]
SCHEDULE = Schedule(  # whose rate is constant
    recipe="thesis",
    epochs=1,
    batch_size=BATCH,
    learning_rate=0.01,
    augmentation="crop_flip",
    mean=MEAN,
    deviation=DEVIATION,
)
ON_A_GPU, ON_A_CPU = 48_000, {"resnet18": 2 * BATCH, "resnet7": 30 * BATCH}  # training images
STANDARDISE = [transforms.ToTensor(), transforms.Normalize(MEAN, DEVIATION)]
AUGMENT = [transforms.RandomCrop(32, padding=4), transforms.RandomHorizontalFlip(), *STANDARDISE]
Rows = tuple[np.ndarray, np.ndarray]


def synthetic(count: int) -> tuple[Rows, Rows]:
    """`count` images to train on, and a third as many to test: noise, tinted by the class."""
    random, labels = np.random.default_rng(0), np.arange(count * 4 // 3) % CLASSES
    tints = random.integers(16, size=(CLASSES, 3, 1, 1), dtype=np.uint8)
    pixels = tints[labels] + random.integers(240, size=(len(labels), 3, 32, 32), dtype=np.uint8)
    return (pixels[:count], labels[:count]), (pixels[count:], labels[count:])


def feed_of(rows: Rows, device: str) -> Feed:
    return Feed(*rows, np.arange(len(rows[1])), device)


class OneByOne(Dataset):
    """As torchvision's CIFAR10 holds and serves its images."""

    def __init__(self, rows: Rows, steps: list) -> None:
        self.stored, self.labels = np.ascontiguousarray(rows[0].transpose(0, 2, 3, 1)), rows[1]
        self.transform = transforms.Compose(steps)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.transform(Image.fromarray(self.stored[index])), int(self.labels[index])


def our_batch(options: Options) -> Timing:
    feed = feed_of(synthetic(BATCH)[0], options.device)
    inputs = Inputs.of(feed, SCHEDULE)

    def batch() -> Tensor:
        return inputs.augmented(next(feed.batches([torch.randperm(BATCH)]))[0])

    return Timing(seconds_for(batch, 200, warm_up=10))


def torchvisions_batch(options: Options) -> Timing:
    dataset = OneByOne(synthetic(BATCH)[0], AUGMENT)

    def batch() -> Tensor:
        return torch.stack([dataset[index][0] for index in range(BATCH)]).to(options.device)

    return Timing(seconds_for(batch, 50, warm_up=3))


def our_epoch(backbone: str, options: Options) -> Timing:
    """The second epoch, as a study's job runs it: in mixed precision on a GPU, else in float32."""
    keep_freed_memory()
    device = options.device
    rows, test_rows = synthetic(ON_A_CPU[backbone] if device == "cpu" else ON_A_GPU)
    schedule = replace(SCHEDULE, precision="float32" if device == "cpu" else "auto")
    training, test = feed_of(rows, device), feed_of(test_rows, device)
    none_held_out = Feed(*rows, np.arange(0), device)
    with repeatable(0, device):
        network = _network(backbone).to(device, memory_format=torch.channels_last)
        learner, inputs = Learner(network, Baseline(), schedule), Inputs.of(training, SCHEDULE)
        seconds = seconds_for(lambda: train(learner, inputs, training, none_held_out), warm_up=1)
    return Timing(seconds, cross_entropy(predict_logits(network, inputs, test), test.labels).item())


def torchvisions_epoch(backbone: str, options: Options) -> Timing:
    """The second epoch, in float32. On a CPU it loads on the threads that it trains on, as ours."""
    device, network = options.device, _network(backbone).to(options.device)
    rows, test_rows = synthetic(ON_A_CPU[backbone] if device == "cpu" else ON_A_GPU)
    workers = 0 if device == "cpu" else min(4, os.cpu_count() or 1)
    loader = DataLoader(
        OneByOne(rows, AUGMENT),
        BATCH,
        shuffle=True,
        num_workers=workers,
        persistent_workers=workers > 0,
        pin_memory=device == "cuda",
    )
    optimiser = torch.optim.SGD(
        network.parameters(),
        SCHEDULE.learning_rate,
        SCHEDULE.momentum,
        weight_decay=SCHEDULE.weight_decay,
    )

    def epoch() -> None:
        for x, y in loader:
            optimiser.zero_grad()
            cross_entropy(network(x.to(device, non_blocking=True)), y.to(device)).backward()
            optimiser.step()

    seconds = seconds_for(epoch, warm_up=1)
    network.eval().requires_grad_(False)
    test = DataLoader(OneByOne(test_rows, STANDARDISE), BATCH)
    logits = torch.cat([network(x.to(device)).cpu() for x, _ in test])
    return Timing(seconds, cross_entropy(logits, torch.tensor(test_rows[1])).item())


def _network(backbone: str) -> nn.Module:
    torch.manual_seed(0)
    make = choose(Catalogue(), "backbone", backbone).bind()
    return make(channels=3, classes=CLASSES, size=32)


ROWS = {
    "augmentation": Row(
        f"CIFAR augmentation, {BATCH} images",
        our_batch,
        {"torchvision, one by one": torchvisions_batch},
        target=20,
    ),
    **{
        name: Row(
            f"`{backbone}`, an epoch of CIFAR-sized images",
            partial(our_epoch, backbone),
            {"a torchvision loop": partial(torchvisions_epoch, backbone)},
            target=1.5,
        )
        for name, backbone in {"training": "resnet18", "training-small": "resnet7"}.items()
    },
}
