"""The penalised losses that a study can name."""

from collections.abc import Sequence
from typing import Annotated, Literal

from annotated_types import MinLen

from calibrant.registry import register
from calibrant.settings import Count, NonNegative, Positive
from calibrant.training.losses import Loss, Penalised, PenalisedMixup, PenalisedOnValidation
from calibrant.training.penalties import ARC, MMCE, Brier, CrossEntropy


@register("loss", "arc", family="penalty")
def arc(
    *,
    beta: NonNegative = 1.0,
    variant: Literal["v1", "v2"] = "v1",
    bins: Annotated[Sequence[Count], MinLen(1)] = (1,),
) -> Loss:
    return Penalised(ARC(variant, bins), beta)


@register("loss", "arc_mixup", family="mixup")
def arc_mixup(
    *,
    beta: NonNegative = 1.0,
    variant: Literal["v1", "v2"] = "v1",
    bins: Annotated[Sequence[Count], MinLen(1)] = (1,),
    alpha: Positive = 1.0,
    mode: Literal["pair", "mixed"] = "pair",
) -> Loss:
    return PenalisedMixup(ARC(variant, bins), beta, alpha=alpha, mode=mode)


@register("loss", "arc_validation", family="validation")
def arc_validation(
    *,
    beta: NonNegative = 1.0,
    variant: Literal["v1", "v2"] = "v1",
    bins: Annotated[Sequence[Count], MinLen(1)] = (1,),
) -> Loss:
    return PenalisedOnValidation(ARC(variant, bins), beta)


@register("loss", "mmce", family="penalty")
def mmce(*, beta: NonNegative = 0.5) -> Loss:
    return Penalised(MMCE(), beta)


@register("loss", "mmce_mixup", family="mixup")
def mmce_mixup(
    *, beta: NonNegative = 0.4, alpha: Positive = 1.0, mode: Literal["pair", "mixed"] = "pair"
) -> Loss:
    return PenalisedMixup(MMCE(), beta, alpha=alpha, mode=mode)


@register("loss", "brier", family="penalty")
def brier(*, beta: NonNegative = 1.0) -> Loss:
    return Penalised(Brier(), beta)


@register("loss", "brier_mixup", family="mixup")
def brier_mixup(
    *, beta: NonNegative = 1.0, alpha: Positive = 1.0, mode: Literal["pair", "mixed"] = "pair"
) -> Loss:
    return PenalisedMixup(Brier(), beta, alpha=alpha, mode=mode)


@register("loss", "ce_mixup", family="mixup")
def ce_mixup(*, beta: NonNegative = 1.0, alpha: Positive = 1.0) -> Loss:
    """On the pair alone. On the mixed image, or without mixup, it would only rescale the loss."""
    return PenalisedMixup(CrossEntropy(), beta, alpha=alpha)
