"""Post-hoc calibrators: maps from a network's logits to better probabilities."""

from typing import TYPE_CHECKING, Any

from calibrant.calibrators.base import Calibrator, Rows, Uncalibrated
from calibrant.calibrators.temperature import TemperatureScaling

if TYPE_CHECKING:
    from calibrant.calibrators.mfvilr import MFVILR

__all__ = ["MFVILR", "Calibrator", "Rows", "TemperatureScaling", "Uncalibrated"]


def __getattr__(name: str) -> Any:
    # Only those who ask for the Bayesian calibrator wait for torch.
    if name == "MFVILR":
        from calibrant.calibrators.mfvilr import MFVILR

        return MFVILR
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
