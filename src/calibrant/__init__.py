"""A reproducible benchmark of calibration and uncertainty methods."""

from typing import TYPE_CHECKING, Any

from calibrant.registry import register

if TYPE_CHECKING:
    from calibrant.store.models import load, save

__all__ = ["load", "register", "save"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # These two need NumPy and SciPy, for which `calibrant --help` should not wait.
    if name in __all__:
        from calibrant.store import models

        return getattr(models, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
