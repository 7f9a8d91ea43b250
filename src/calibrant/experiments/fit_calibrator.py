"""The one way to fit a calibrator."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # `score` fits nothing, so should not wait for SciPy
    from calibrant.calibrators.base import Calibrator

Factory = Callable[..., Any]  # of a calibrator or a recalibrator, with its settings


def fit_calibrator(make: Factory, held_out: Any, train: Any, masks: bool) -> "Calibrator":
    """To a run's `Logits` or a file's `Outputs`. Probabilities have no `masks`, only rounding."""
    calibrator: Calibrator = make() if masks else make(masks=False)
    calibrator.fit(held_out.logits, held_out.labels, **further_arguments(held_out, train))
    return calibrator


def further_arguments(held_out: Any, train: Any) -> dict[str, Any]:
    """Only those that there are, since a plug-in's own `fit` need not take the rest."""
    own = (train.logits, train.labels) if train and len(train.logits) else None
    further = {"groups": held_out.groups, "sample_weight": held_out.weights}
    return {"train": own} | {name: values for name, values in further.items() if values is not None}
