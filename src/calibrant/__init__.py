"""A reproducible benchmark of calibration and uncertainty methods."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from calibrant.registry import register

if TYPE_CHECKING:
    from calibrant.deploy.classifier import CalibratedClassifier
    from calibrant.deploy.network import load_network
    from calibrant.deploy.torch_form import to_torch
    from calibrant.experiments.compare_arrays import compare
    from calibrant.regression import AutoRegressor
    from calibrant.report.comparison.table_models import compare_models
    from calibrant.store.models import load, load_decider, save

__all__ = [
    "AutoRegressor", "CalibratedClassifier", "compare", "compare_models", "load", "load_decider",
    "load_network", "register", "save", "to_torch",
]  # fmt: skip
__version__ = "0.1.0"
# These need NumPy and SciPy, for which `calibrant --help` should not wait.
_HOMES = {
    "AutoRegressor": "regression",
    "CalibratedClassifier": "deploy.classifier",
    "compare": "experiments.compare_arrays",
    "compare_models": "report.comparison.table_models",
    "load": "store.models",
    "load_decider": "store.models",
    "load_network": "deploy.network",
    "save": "store.models",
    "to_torch": "deploy.torch_form",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
