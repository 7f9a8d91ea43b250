"""Post-hoc calibrators: maps from a network's logits to better probabilities."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from calibrant.calibrators.affine import (
    DirichletCalibration,
    MatrixScaling,
    StructuredMatrixScaling,
    StructuredVectorScaling,
    VectorScaling,
)
from calibrant.calibrators.base import Calibrator, Rows, Uncalibrated
from calibrant.calibrators.binning import BBQ, HistogramBinning, Isotonic
from calibrant.calibrators.gpcal import GPCalibrator
from calibrant.calibrators.logistic import BetaCalibration, Platt, Quadratic, Spline
from calibrant.calibrators.temperature import EnsembleTemperatureScaling, TemperatureScaling
from calibrant.calibrators.venn_abers import VennAbers

if TYPE_CHECKING:
    from calibrant.calibrators.bayesian import GVI, MFVI, MFVILR, BayesianLinear
    from calibrant.calibrators.ensemble import NetworkEnsemble
    from calibrant.calibrators.sampled import HMC

__all__ = [
    "BBQ", "GVI", "HMC", "MFVI", "MFVILR", "BayesianLinear", "BetaCalibration", "Calibrator",
    "DirichletCalibration", "EnsembleTemperatureScaling", "GPCalibrator", "HistogramBinning",
    "Isotonic", "MatrixScaling", "NetworkEnsemble", "Platt", "Quadratic", "Rows", "Spline",
    "StructuredMatrixScaling", "StructuredVectorScaling", "TemperatureScaling", "Uncalibrated",
    "VectorScaling", "VennAbers",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    # Only those who ask for a neural calibrator wait for torch.
    if name in __all__:
        module = {"NetworkEnsemble": "ensemble", "HMC": "sampled"}.get(name, "bayesian")
        return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
