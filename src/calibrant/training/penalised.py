"""The penalised losses that a study can name."""

from collections.abc import Sequence
from typing import Annotated, Literal

from annotated_types import MinLen

from calibrant.registry import register
from calibrant.settings import Count, NonNegative, Positive
from calibrant.training.losses import Loss, Penalised, PenalisedMixup, PenalisedOnValidation
from calibrant.training.penalties import ARC, MMCE, Brier, CrossEntropy


@register("loss", "arc", family="penalty", title="Auto-regularised confidence")
def arc(
    *,
    beta: NonNegative = 1.0,
    variant: Literal["v1", "v2"] = "v1",
    bins: Annotated[Sequence[Count], MinLen(1)] = (1,),
) -> Loss:
    return Penalised(ARC(variant, bins), beta)


@register("loss", "arc_mixup", family="mixup", title="ARC with mixup")
def arc_mixup(
    *,
    beta: NonNegative = 1.0,
    variant: Literal["v1", "v2"] = "v1",
    bins: Annotated[Sequence[Count], MinLen(1)] = (1,),
    alpha: Positive = 1.0,
    mode: Literal["pair", "mixed"] = "pair",
) -> Loss:
    return PenalisedMixup(ARC(variant, bins), beta, alpha=alpha, mode=mode)


@register("loss", "arc_validation", family="validation", title="ARC on held-out rows")
def arc_validation(
    *,
    beta: NonNegative = 1.0,
    variant: Literal["v1", "v2"] = "v1",
    bins: Annotated[Sequence[Count], MinLen(1)] = (1,),
) -> Loss:
    return PenalisedOnValidation(ARC(variant, bins), beta)


@register("loss", "mmce", family="penalty", title="Maximum mean calibration error")
def mmce(*, beta: NonNegative = 0.5) -> Loss:
    return Penalised(MMCE(), beta)


@register("loss", "mmce_mixup", family="mixup", title="MMCE with mixup")
def mmce_mixup(
    *, beta: NonNegative = 0.4, alpha: Positive = 1.0, mode: Literal["pair", "mixed"] = "pair"
) -> Loss:
    return PenalisedMixup(MMCE(), beta, alpha=alpha, mode=mode)


@register("loss", "brier", family="penalty", title="Brier penalty")
def brier(*, beta: NonNegative = 1.0) -> Loss:
    return Penalised(Brier(), beta)


@register("loss", "brier_mixup", family="mixup", title="Brier penalty with mixup")
def brier_mixup(
    *, beta: NonNegative = 1.0, alpha: Positive = 1.0, mode: Literal["pair", "mixed"] = "pair"
) -> Loss:
    return PenalisedMixup(Brier(), beta, alpha=alpha, mode=mode)


@register("loss", "ce_mixup", family="mixup", title="Cross-entropy with mixup")
def ce_mixup(*, beta: NonNegative = 1.0, alpha: Positive = 1.0) -> Loss:
    """On the pair alone. On the mixed image, or without mixup, it would only rescale the loss."""
    return PenalisedMixup(CrossEntropy(), beta, alpha=alpha)
