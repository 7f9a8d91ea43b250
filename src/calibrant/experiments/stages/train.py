"""The stage that trains a network."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, get_args

import torch
from torch import nn

from calibrant.data import Images
from calibrant.errors import InputError
from calibrant.experiments.prepared import Prepared
from calibrant.experiments.stages import Outcome
from calibrant.nn.resuming import arrays
from calibrant.runtime.checkpointing import Checkpoints
from calibrant.runtime.progress import logger
from calibrant.training.activations import Keeping
from calibrant.training.learner import Learner
from calibrant.training.loop import Diverged, predict_logits, train
from calibrant.training.losses import Loss
from calibrant.training.networks import CUDNN, Weights, repeatable
from calibrant.training.schedule import Schedule


def train_network(
    images: Images,
    *,
    backbone: Callable[..., nn.Module],
    loss: Callable[..., Loss],
    training: Callable[[], Schedule],
    validation: float,
    seed: int,
    device: str,
    pretrained: str = "",
    weights: Weights | None = None,
    search: dict[str, Any] | None = None,
    compiled: bool = False,
    checkpoints: Checkpoints | None = None,
) -> Outcome:
    """Train on the training rows, and give the last epoch's weights and logits for every row.

    If the GPU's memory runs out, it starts again, or from its checkpoint, in a more sparing way.
    """
    schedule, chosen = training(), search["chosen"] if search else {}
    data = Prepared.of(images, validation, schedule, pretrained, device)
    for keeping in get_args(Keeping):
        with repeatable(seed, device):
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
    learner: Learner, data: Prepared, chosen: dict[str, Any], checkpoints: Checkpoints | None
) -> Outcome:
    network = learner.network
    found = chosen | {"parameters": sum(p.numel() for p in network.parameters())}
    found["precision"] = str(learner.dtype).removeprefix("torch.")
    if learner.device.type == "cuda":
        found["cudnn"] = CUDNN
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
    files["network.safetensors"] = arrays(network.state_dict())
    return Outcome(files, found | {"inputs": data.description()})
