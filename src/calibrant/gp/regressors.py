"""The GP models of thesis chapter 5. Each one's `as_classifier` is the same model for labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from calibrant.gp import classifiers
from calibrant.gp.kinds import Deep, InputDependent, Transformed
from calibrant.gp.regression import Regression, WarpedRegression
from calibrant.gp.stacks import fit_together
from calibrant.gp.transform import chain
from calibrant.registry import register
from calibrant.settings import NamedFlow


@register("gp", "svgp", family="sparse", title="Sparse variational GP")
class SVGPRegressor(Regression):
    """The sparse variational GP of Hensman et al. (2013), eq. 5.9."""

    _classifier = classifiers.SVGPClassifier

    def fit_as_stack(self, X: NDArray, y: NDArray, splits: Sequence[NDArray]) -> list[Self]:
        """Not for a subclass, whose own `fit` would be passed over, nor for rows with gaps."""
        is_plain = type(self) is SVGPRegressor and not np.isnan(X).any()
        return fit_together(self, X, y, splits) if is_plain else []


@register("gp", "dgp2", family="deep", title="Deep GP of two layers")
@dataclass(eq=False, repr=False, kw_only=True)
class DGP2Regressor(Deep, Regression):
    """The doubly stochastic deep GP, with one hidden layer."""

    layers = 2
    _classifier = classifiers.DGP2Classifier


@register("gp", "dgp3", family="deep", title="Deep GP of three layers")
class DGP3Regressor(DGP2Regressor):
    layers = 3
    _classifier = classifiers.DGP3Classifier


@register("gp", "dgp4", family="deep", title="Deep GP of four layers")
class DGP4Regressor(DGP2Regressor):
    layers = 4
    _classifier = classifiers.DGP4Classifier


@register("gp", "tgp", family="transformed", title="Transformed GP")
@dataclass(eq=False, repr=False, kw_only=True)
class TGPRegressor(Transformed, WarpedRegression):
    """The transformed GP, y = G(f₀) + ε. With a `warp` as well it is the model of eq. 5.31."""

    _classifier = classifiers.TGPClassifier

    def _is_positive(self) -> bool:
        return super()._is_positive() or chain(self._chosen.flow).is_positive


@register("gp", "batgp", family="transformed", title="Bayesian input-dependent TGP")
@dataclass(eq=False, repr=False, kw_only=True)
class BATGPRegressor(InputDependent, TGPRegressor):
    """The Bayesian input-dependent TGP (eq. 5.29), which averages over draws of its networks."""

    _classifier = classifiers.BATGPClassifier


@register(
    "gp",
    "petgp",
    family="transformed",
    fitted_as="batgp",
    title="Point-estimate input-dependent TGP",
)
class PETGPRegressor(BATGPRegressor):
    """The point-estimate input-dependent TGP: BATGP's fit, predicting without its noise."""

    _draws: ClassVar[int] = 0
    _classifier = classifiers.PETGPClassifier


@register("gp", "vwgp", family="warped", title="Variational warped GP")
@dataclass(eq=False, repr=False, kw_only=True)
class VWGPRegressor(WarpedRegression):
    """The variational warped GP, y = G(f₀ + ε) (section 5.5)."""

    warp: Sequence[NamedFlow] = ("sinh_arcsinh", "affine")
