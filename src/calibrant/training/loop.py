"""The training loop, the same for every backbone and loss."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from calibrant import progress
from calibrant.tensors import descend, require_finite, shuffled_batches
from calibrant.training.losses import Loss
from calibrant.training.schedule import Schedule

Transform = Callable[[Tensor], Tensor]


def standardiser(pixels: Tensor) -> Transform:
    """Maps uint8 batches to floats, by the channel moments of `pixels` (N, channels, H, W)."""
    levels = torch.arange(256.0, device=pixels.device)
    # From histograms, so that the images are never all held as floats.
    counts = torch.stack([c.flatten().bincount(minlength=256) for c in pixels.unbind(1)])
    shares = counts / counts.sum(1, keepdim=True)  # (channels, 256)
    mean = shares @ levels
    deviation = (shares * (levels - mean[:, None]) ** 2).sum(1).sqrt().clamp_min(1)
    return lambda batch: (batch - mean[:, None, None]) / deviation[:, None, None]


def train(
    network: nn.Module,
    loss: Loss,
    pixels: Tensor,
    labels: Tensor,
    prepare: Transform,
    schedule: Schedule,
) -> float:
    """Fit `network` to `pixels` (N, channels, H, W) and `labels` (N,). Returns the final loss.

    The thesis recipe keeps two side effects of the published runs: momentum is cleared every
    epoch, and under mixup the batch-norm statistics also see the clean images.
    """
    optimiser = torch.optim.SGD(
        [*network.parameters(), *loss.parameters()],
        lr=schedule.learning_rate,
        momentum=schedule.momentum,
        weight_decay=schedule.weight_decay,
    )
    as_published = schedule.recipe == "thesis"
    network.train()
    for epoch in progress.count(schedule.epochs, "epoch"):
        if as_published:
            optimiser.state.clear()
        passes = [
            shuffled_batches(len(labels), schedule.batch_size, labels.device)
            for _ in range(loss.batches)
        ]
        steps = len(passes[0])
        mean_loss = torch.zeros((), device=labels.device)
        for step, indices in enumerate(zip(*passes, strict=True)):
            optimiser.param_groups[0]["lr"] = schedule.rate(epoch, step, steps)
            batches = [(prepare(pixels[rows]), labels[rows]) for rows in indices]
            mean_loss += descend(optimiser, loss(network, *batches)) / steps
            if as_published and len(batches) > 1:
                with torch.no_grad():
                    network(batches[0][0])
        require_finite(mean_loss, epoch)
    return mean_loss.item()


@torch.no_grad()
def predict_logits(
    network: nn.Module, pixels: Tensor, prepare: Transform, batch_size: int = 500
) -> Tensor:
    """(N, K) logits in evaluation mode."""
    network.eval()
    return torch.cat([network(prepare(batch)) for batch in pixels.split(batch_size)])
