"""The stage that shows a trained network further images, or the same ones under MC dropout."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.transforms.v2.functional import center_crop, resize

from calibrant.data import Images
from calibrant.data.predictions import Logits
from calibrant.errors import InputError, NumericalFailure, unknown
from calibrant.experiments.prepared import Prepared
from calibrant.experiments.stages import Outcome
from calibrant.nn.resuming import tensors
from calibrant.nn.tensors import seeded
from calibrant.runtime.progress import Reporter
from calibrant.settings import UNFAMILIAR
from calibrant.training.dropout import running_means
from calibrant.training.feed import Feed
from calibrant.training.networks import Weights, repeatable
from calibrant.training.schedule import Schedule
from calibrant.training.shifts import Transform


def predict(
    trained: Weights,
    *,
    images: Images,
    backbone: Callable[..., nn.Module],
    training: Callable[[], Schedule],
    validation: float,
    seed: int,
    device: str,
    pretrained: str = "",
    weights: Weights | None = None,
    passes: Sequence[int] = (),
    shift: Callable[[], Transform] | None = None,
    second: Images | None = None,
    unfamiliar: Images | None = None,
) -> Outcome:
    """The logits of the test images, or their mean softmax after so many `passes` of MC dropout.

    Args:
        shift: Changes the images first.
        second: Images of the same classes, all of which stand in for the test images.
        unfamiliar: Images of other classes, whose test rows follow ours.
    """
    data = Prepared.of(images, validation, training(), pretrained, device)
    own = second or images
    rows = {"test": np.arange(len(own.labels)) if second else data.rows["test"]}
    feeds = [Feed(own.pixels, _labels_of(second, data) if second else own.labels, rows["test"])]
    if unfamiliar:
        rows[UNFAMILIAR] = np.flatnonzero(unfamiliar.is_test)
        feeds.append(Feed(unfamiliar.pixels, unfamiliar.labels, rows[UNFAMILIAR]))

    parts, reporter, done = defaultdict(list), Reporter(), 0
    with repeatable(seed, device), torch.no_grad():
        network = data.network(backbone, weights)
        network.load_state_dict(tensors(trained))
        for feed in feeds:
            for pixels in _batches(feed, images.pixels.shape[1:], shift and shift()):
                x = data.inputs.plain(pixels.to(device))
                found = running_means(network, x, passes) if passes else {0: network(x)}
                for count, logits in found.items():
                    parts[f"passes-{count}.parquet" if count else "logits.parquet"].append(logits)
                reporter.say("image %d of %d", done := done + len(x), sum(map(len, feeds)))

    values = {name: torch.cat(each).cpu().numpy() for name, each in parts.items()}
    if not all(np.isfinite(logits).all() for logits in values.values()):
        raise NumericalFailure("the logits are not finite")
    groups = None if unfamiliar or own.groups is None else own.groups[rows["test"]]
    splits = np.repeat(list(rows), list(map(len, feeds)))
    labels = torch.cat([feed.labels for feed in feeds]).numpy()
    every = np.concatenate(list(rows.values()))
    return Outcome({name: Logits(every, splits, labels, z, groups) for name, z in values.items()})


def _batches(feed: Feed, shape: tuple[int, ...], shift: Transform | None) -> Iterator[Tensor]:
    """uint8, of the `shape` (channels, H, W) of the network's own images."""
    for number, (pixels, _) in enumerate(feed.in_order()):
        if pixels.shape[1] != shape[0]:
            pixels = (
                pixels.float().mean(1, keepdim=True).round().byte().expand(-1, shape[0], -1, -1)
            )
        if pixels.shape[2:] != shape[1:]:
            pixels = center_crop(resize(pixels, [max(shape[1:])]), list(shape[1:]))
        if shift:
            with seeded(number):  # so that every network meets the same images
                pixels = shift(pixels)
        if pixels.dtype != torch.uint8 or pixels.shape[1:] != shape:
            raise InputError("a shift must keep its images' shape and type. See `calibrant check`.")
        yield pixels


def _labels_of(second: Images, data: Prepared) -> np.ndarray:
    """(N,) positions among the network's classes, matched by name. It may lack some of them."""
    classes = data.images.classes or tuple(map(str, range(data.classes)))
    if others := sorted(set(second.classes) - set(classes)):
        raise unknown("class, in the folder under `shifts`,", others[0], classes)
    return np.array([classes.index(name) for name in second.classes])[second.labels]
