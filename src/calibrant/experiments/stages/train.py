"""The stages that run a network."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from inspect import signature
from typing import Any, get_args

import numpy as np
import torch
from torch import nn

from calibrant.data import Images
from calibrant.data.predictions import Logits
from calibrant.data.splits import Indices, image_split
from calibrant.errors import InputError
from calibrant.experiments.stages import Outcome
from calibrant.nn.resuming import arrays, tensors
from calibrant.nn.tensors import seeded
from calibrant.runtime.checkpointing import Checkpoints
from calibrant.runtime.progress import Reporter, logger
from calibrant.training.activations import Keeping
from calibrant.training.dropout import has_dropout, running_means
from calibrant.training.feed import Feed, Inputs
from calibrant.training.learner import Learner
from calibrant.training.loop import Diverged, predict_logits, train
from calibrant.training.losses import Loss
from calibrant.training.schedule import Schedule

Weights = dict[str, np.ndarray]


def train_network(
    images: Images,
    *,
    backbone: Callable[..., nn.Module],
    loss: Callable[..., Loss],
    training: Callable[[], Schedule],
    validation: float,
    seed: int,
    device: str,
    weights: Weights | None = None,
    search: dict[str, Any] | None = None,
    compiled: bool = False,
    checkpoints: Checkpoints | None = None,
) -> Outcome:
    """Train on the training rows, and give the last epoch's logits for every row.

    If the GPU's memory runs out, it starts again, or from its checkpoint, in a more sparing way.
    """
    schedule, chosen = training(), search["chosen"] if search else {}
    data = Prepared.of(images, validation, schedule, device)
    for keeping in get_args(Keeping):
        with seeded(seed, device):
            network: Any = data.network(backbone, weights)
            kept = (
                {*network.parameters()} - {*network.get_classifier().parameters()}
                if weights
                else ()
            )
            learner = Learner(network, loss(**chosen).to(device), schedule, kept, compiled, keeping)
            try:
                return _trained(learner, data, chosen, checkpoints)
            except torch.OutOfMemoryError:
                logger.warning("the GPU ran out of memory, with activations kept %s", keeping)
        del network, kept, learner
    raise InputError(
        "the network does not fit this GPU. Ask for a larger one with `slurm_gpu_type`, or lower "
        "`batch_size`."
    )


def _trained(
    learner: Learner, data: "Prepared", chosen: dict[str, Any], checkpoints: Checkpoints | None
) -> Outcome:
    network = learner.network
    found = chosen | {"parameters": sum(p.numel() for p in network.parameters())}
    found["precision"] = str(learner.dtype).removeprefix("torch.")
    try:
        with checkpoints or nullcontext():
            curves = train(
                learner, data.inputs, data.feeds["train"], data.feeds["val"], checkpoints
            )
    except Diverged as failure:
        found["epoch"] = len(failure.curves)
        return Outcome({"curves.parquet": failure.curves}, found, failure=str(failure))

    files: dict[str, Any] = {"curves.parquet": curves}
    found |= {"epoch": len(curves), "loss": curves[-1]["loss"]}
    feeds = {split: feed for split, feed in data.feeds.items() if len(feed)}
    logits = {split: predict_logits(network, data.inputs, feed) for split, feed in feeds.items()}
    if not all(part.isfinite().all() for part in logits.values()):
        return Outcome(files, found, failure=f"the logits after epoch {len(curves)} are not finite")
    files["logits.parquet"] = data.labelled(logits)
    if has_dropout(network):  # only MC dropout reads weights, and they would fill a disk
        files["network.safetensors"] = arrays(network.state_dict())
    return Outcome(files, found)


def predict_under_dropout(
    trained: Weights,
    *,
    images: Images,
    backbone: Callable[..., nn.Module],
    training: Callable[[], Schedule],
    validation: float,
    passes: Sequence[int],
    seed: int,
    device: str,
    weights: Weights | None = None,
) -> Outcome:
    """The test rows' mean softmax after each number of passes."""
    data, reporter = Prepared.of(images, validation, training(), device), Reporter()
    test, parts, done = data.feeds["test"], defaultdict(list), 0
    with seeded(seed, device):
        network = data.network(backbone, weights)
        network.load_state_dict(tensors(trained))
        for pixels, _ in test.in_order():
            for count, mean in running_means(network, data.inputs.plain(pixels), passes).items():
                parts[count].append(mean)
            reporter.say("image %d of %d", done := done + len(pixels), len(test))
    return Outcome(
        {f"passes-{n}.parquet": data.labelled({"test": torch.cat(parts[n])}) for n in passes}
    )


@dataclass(frozen=True)
class Prepared:
    """A data set, split and ready for a network."""

    images: Images
    rows: dict[str, Indices]
    feeds: dict[str, Feed]
    inputs: Inputs

    @classmethod
    def of(cls, images: Images, validation: float, schedule: Schedule, device: str) -> "Prepared":
        if 0 < validation < 1:
            validation = max(1, round(validation * int((~images.is_test).sum())))
        rows = image_split(images, int(validation))
        feeds = {name: Feed(images.pixels, images.labels, r, device) for name, r in rows.items()}
        return cls(images, rows, feeds, Inputs.of(feeds["train"], schedule))

    def network(self, backbone: Callable[..., nn.Module], weights: Weights | None) -> nn.Module:
        """Built, and tried on two images, which also gives lazy layers their shapes."""
        feed = self.feeds["train"]
        classes = max(len(self.images.classes), int(self.images.labels.max()) + 1)
        optional = {"size": self.inputs.side, "weights": weights and tensors(weights)}
        taken = {name: optional[name] for name in optional.keys() & signature(backbone).parameters}
        network = backbone(channels=feed.shape[0], classes=classes, **taken).to(feed.labels.device)
        ((pixels, _),) = feed.batches([torch.zeros(2, dtype=torch.int64)])
        with torch.no_grad():
            shape = tuple(network.eval()(self.inputs.plain(pixels)).shape)
        if shape != (2, classes):
            raise InputError(
                f"the backbone gave {shape} for 2 images. Make it give (2, {classes})."
            )
        for parameter in network.parameters():
            if parameter.ndim == 4:
                parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
        return network

    def labelled(self, logits: dict[str, torch.Tensor]) -> Logits:
        """From the (N, K) logits of some splits."""
        rows = np.concatenate([self.rows[split] for split in logits])
        splits = np.repeat(list(logits), [len(part) for part in logits.values()])
        values = torch.cat(list(logits.values())).cpu().numpy()
        groups = None if self.images.groups is None else self.images.groups[rows]
        return Logits(rows, splits, self.images.labels[rows].astype(np.int64), values, groups)
