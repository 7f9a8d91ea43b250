"""One training loop, and the losses that it serves."""

from calibrant.training.losses import Baseline, Batch, Loss, Mixup

__all__ = ["Baseline", "Batch", "Loss", "Mixup"]
