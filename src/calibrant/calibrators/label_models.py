"""How a calibrator serves several labels to a row. Most fit a copy of themselves to each."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import NumericalFailure
from calibrant.numerics import Floats, Labels
from calibrant.runtime import progress


class LabelModel(ABC):
    """A map from log-odds x (N, L), which may be infinite, to better ones."""

    @abstractmethod
    def learn(self, x: Floats, y: Labels, weights: Floats | None, groups: NDArray | None) -> None:
        """y is (N, L) of 0 and 1."""

    @abstractmethod
    def recalibrate(self, x: Floats) -> Floats: ...

    def state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


class LabelByLabel(LabelModel):
    """A label whose fit breaks down, as one with few positives may, is left as it is."""

    def __init__(self, calibrator: Any) -> None:
        self.calibrator = calibrator
        self.fits: list[Any] = []

    def learn(self, x: Floats, y: Labels, weights: Floats | None, groups: NDArray | None) -> None:
        given = {"sample_weight": weights, "groups": groups}
        roles = {name: values for name, values in given.items() if values is not None}
        labels = progress.each(range(x.shape[1]), "label")
        self.fits = [self._fitted(x[:, k], y[:, k], roles) for k in labels]
        if failed := sum(fit is None for fit in self.fits):
            warnings.warn(
                f"The fit broke down for {failed} of the labels, which are left as they are. "
                "gpcal serves labels with few positives.",
                stacklevel=4,
            )

    def recalibrate(self, x: Floats) -> Floats:
        new = x.copy()
        for k, fit in enumerate(self.fits):
            if fit is not None:
                new[:, k] = np.diff(fit.predict_log_proba(_two_logits(x[:, k])))[:, 0]
        return new

    def state(self) -> dict[str, Any]:
        return {"fits": [fit and fit.state() for fit in self.fits]}

    def restore(self, state: dict[str, Any]) -> None:
        self.fits = [own and self._copy() for own in state["fits"]]
        for fit, own in zip(self.fits, state["fits"], strict=True):
            if own:
                fit.restore(own)

    def _copy(self) -> Any:
        return replace(self.calibrator, masks=False)  # a probability of 0 or 1 is a rounded one

    def _fitted(self, x: Floats, y: Labels, roles: dict[str, Any]) -> Any:
        try:
            (fit := self._copy()).fit(_two_logits(x), y, **roles)
        except NumericalFailure:
            return None
        return None if fit.diverged_ else fit


def _two_logits(x: Floats) -> Floats:
    """(N, 2), as of a classifier that has this one score."""
    return np.where(np.isposinf(x)[:, None], [-np.inf, 0], np.c_[np.zeros(len(x)), x])
