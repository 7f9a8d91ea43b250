"""The one way to fit a calibrator."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:  # `score` fits nothing, so should not wait for SciPy
    from calibrant.calibrators.base import Calibrator
    from calibrant.decisions import Decider

Factory = Callable[..., "Calibrator"]


class Labelled(Protocol):
    """Rows of a user's file, or of a run's."""

    @property
    def logits(self) -> Any: ...
    @property
    def labels(self) -> Any: ...
    @property
    def groups(self) -> Any: ...
    @property
    def weights(self) -> Any: ...


def fit_calibrator(
    make: Factory, held_out: Labelled, train: Labelled | None, masks: bool
) -> "Calibrator":
    """`masks` is False for logits that came from probabilities, whose zeros may be rounded."""
    calibrator = make() if masks else make(masks=False)
    calibrator.fit(held_out.logits, held_out.labels, **_further(held_out, train))
    return calibrator


def decider_for(
    fit: "Calibrator", held_out: Labelled, train: Labelled | None, sets_by: "Calibrator | None"
) -> "Decider":
    from calibrant.decisions import Decider

    return Decider.of(
        fit, held_out.logits, held_out.labels, sets_by=sets_by, **_further(held_out, train)
    )


def _further(held_out: Labelled, train: Labelled | None) -> dict[str, Any]:
    own = (train.logits, train.labels) if train and len(train.logits) else None
    further = {"groups": held_out.groups, "sample_weight": held_out.weights}
    # Only what there is, since a plug-in's own `fit` need not take the rest.
    return {"train": own} | {name: values for name, values in further.items() if values is not None}
