"""Sparse, deep, transformed and warped Gaussian processes, as scikit-learn estimators."""

from calibrant.gp.classifiers import (
    BATGPClassifier,
    DGP2Classifier,
    DGP3Classifier,
    DGP4Classifier,
    PETGPClassifier,
    SVGPClassifier,
    TGPClassifier,
)
from calibrant.gp.flows import Flow
from calibrant.gp.regressors import (
    BATGPRegressor,
    DGP2Regressor,
    DGP3Regressor,
    DGP4Regressor,
    PETGPRegressor,
    SVGPRegressor,
    TGPRegressor,
    VWGPRegressor,
)

__all__ = [
    "BATGPClassifier", "BATGPRegressor", "DGP2Classifier", "DGP2Regressor", "DGP3Classifier",
    "DGP3Regressor", "DGP4Classifier", "DGP4Regressor", "Flow", "PETGPClassifier", "PETGPRegressor",
    "SVGPClassifier", "SVGPRegressor", "TGPClassifier", "TGPRegressor", "VWGPRegressor",
]  # fmt: skip
