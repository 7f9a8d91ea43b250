"""One training loop, the losses that it serves, and MC dropout."""

from calibrant.training.dropout import mc_dropout
from calibrant.training.losses import (
    VWCI,
    Adversarial,
    Baseline,
    Batch,
    Loss,
    Mixup,
    Penalised,
    PenalisedMixup,
    PenalisedOnValidation,
)
from calibrant.training.penalties import ARC, MMCE, Brier, CrossEntropy, Penalty

__all__ = [
    "ARC",
    "MMCE",
    "VWCI",
    "Adversarial",
    "Baseline",
    "Batch",
    "Brier",
    "CrossEntropy",
    "Loss",
    "Mixup",
    "Penalised",
    "PenalisedMixup",
    "PenalisedOnValidation",
    "Penalty",
    "mc_dropout",
]
