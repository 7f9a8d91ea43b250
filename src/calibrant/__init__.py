"""A reproducible benchmark of calibration and uncertainty methods."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from calibrant.registry import register

if TYPE_CHECKING:
    from calibrant.experiments.compare import compare
    from calibrant.regression import AutoRegressor
    from calibrant.store.models import load, save

__all__ = ["AutoRegressor", "compare", "load", "register", "save"]
__version__ = "0.1.0"
# These need NumPy and SciPy, for which `calibrant --help` should not wait.
_HOMES = {
    "AutoRegressor": "regression",
    "compare": "experiments.compare",
    "load": "store.models",
    "save": "store.models",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
