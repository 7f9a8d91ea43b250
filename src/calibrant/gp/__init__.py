"""Sparse and transformed Gaussian processes, as scikit-learn estimators."""

from calibrant.gp.estimators import BATGPRegressor, PETGPRegressor, SVGPRegressor, TGPRegressor
from calibrant.gp.flows import Flow

__all__ = ["BATGPRegressor", "Flow", "PETGPRegressor", "SVGPRegressor", "TGPRegressor"]
