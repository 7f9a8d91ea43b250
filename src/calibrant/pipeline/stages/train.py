from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from calibrant.data import Images
from calibrant.data.predictions import Logits
from calibrant.data.splits import image_split
from calibrant.errors import NumericalFailure
from calibrant.pipeline.stages import Outcome
from calibrant.tensors import seeded
from calibrant.training.loop import predict_logits, standardiser, train
from calibrant.training.losses import Loss
from calibrant.training.schedule import Schedule


def train_network(
    images: Images,
    *,
    backbone: Callable[..., nn.Module],
    loss: Callable[[], Loss],
    training: Callable[[], Schedule],
    validation: int,
    seed: int,
    device: str,
) -> Outcome:
    """Train on the training rows, and give the last epoch's logits for every row."""
    rows = image_split(images.is_test, validation)
    pixels = torch.tensor(images.pixels[rows["train"]], device=device)
    labels = torch.tensor(images.labels[rows["train"]], dtype=torch.int64, device=device)
    prepare = standardiser(pixels)
    with seeded(seed, device):
        network = backbone(channels=pixels.shape[1], classes=int(images.labels.max()) + 1)
        last_loss = train(
            network.to(device), loss().to(device), pixels, labels, prepare, training()
        )

    order = np.concatenate(list(rows.values()))
    logits = predict_logits(network, torch.tensor(images.pixels[order], device=device), prepare)
    if not logits.isfinite().all():
        raise NumericalFailure("the trained network's logits are not finite")
    splits = np.repeat(list(rows), [len(split) for split in rows.values()])
    output = Logits(order, splits, images.labels[order], logits.cpu().numpy())
    parameters = sum(parameter.numel() for parameter in network.parameters())
    return Outcome({"logits.parquet": output}, {"loss": last_loss, "parameters": parameters})
