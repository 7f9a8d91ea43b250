"""A reproducible benchmark of calibration and uncertainty methods."""

from calibrant.registry import register

__all__ = ["register"]
__version__ = "0.1.0"
