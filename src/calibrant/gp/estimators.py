"""The GP models of thesis chapter 5, for regression in the target's own units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal, Self

import numpy as np
import torch
from linear_operator.utils.errors import NanError, NotPSDError
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from calibrant.errors import InputError, NumericalFailure
from calibrant.gp.fitting import RECIPES, Protocol, maximise_elbo
from calibrant.gp.latent import LatentGP, inducing_points
from calibrant.gp.models import SparseGP, TransformedGP
from calibrant.gp.transform import Transform, dropout_network
from calibrant.metrics import GaussianMixture
from calibrant.registry import create, register
from calibrant.settings import Count, NamedFlow, Rate, Recipe, Whole, check_settings
from calibrant.tensors import seeded


@register("gp", "svgp", family="sparse")
@dataclass(eq=False, repr=False, kw_only=True)
class SVGPRegressor(RegressorMixin, BaseEstimator):
    """The sparse variational GP of Hensman et al. (2013), eq. 5.9.

    Args:
        inducing: M, the number of inducing points.
        epochs: Replaces the recipe's own number.
    """

    inducing: Count = 100
    recipe: Recipe = "tuned"
    epochs: Count | None = None
    seed: Whole = 0
    device: str = "cpu"

    _dropout_draws: ClassVar[int] = 0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to inputs X (N, D) and targets y (N,), both of which are standardised here."""
        check_settings(self)
        inputs, targets = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        targets = targets.astype(np.float64)[:, None]
        self.input_scaler_ = StandardScaler().fit(inputs)
        self.target_scaler_ = StandardScaler().fit(targets)
        x = self._tensor(self.input_scaler_.transform(inputs))
        t = self._tensor(self.target_scaler_.transform(targets)[:, 0])
        protocol = RECIPES[self.recipe]
        protocol = replace(protocol, epochs=self.epochs or protocol.epochs)
        with seeded(self.seed, self.device):
            model = self._model(x, t, protocol).to(x)
            try:
                self.elbo_ = maximise_elbo(model, x, t, protocol)
            except (NanError, NotPSDError) as error:
                raise NumericalFailure(f"K_zz could not be factorised: {error}") from error
        self.model_ = model
        self.epochs_ = protocol.epochs
        return self

    def predict_distribution(self, X: ArrayLike) -> GaussianMixture:
        """The predictive distribution of y at each row of X (N, D), noise included."""
        check_is_fitted(self, "model_")
        inputs = validate_data(self, X, dtype=np.float64, reset=False)
        x = self._tensor(self.input_scaler_.transform(inputs))
        with seeded(self.seed, self.device), torch.no_grad():
            weights, means, scales = (
                part.cpu().numpy() for part in self.model_.predict(x, self._dropout_draws)
            )
        if not (np.isfinite(means).all() and np.isfinite(scales).all()):
            raise NumericalFailure("the predictive distribution overflowed")
        centre, unit = self.target_scaler_.mean_, self.target_scaler_.scale_
        return GaussianMixture(weights, centre + unit * means, unit * scales)

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        """(N,) predictive means."""
        return self.predict_distribution(X).mean

    def _tensor(self, array: NDArray[np.float64]) -> Tensor:
        return torch.tensor(array, device=self.device)

    def _model(self, x: Tensor, y: Tensor, protocol: Protocol) -> SparseGP:
        return SparseGP(LatentGP(inducing_points(x, self.inducing)), protocol.noise_floor)


@register("gp", "tgp", family="transformed")
@dataclass(eq=False, repr=False, kw_only=True)
class TGPRegressor(SVGPRegressor):
    """The transformed GP: f = G(f₀), with one flow G for all inputs (section 5.3.1).

    Args:
        flow: The registered flows of one block, in the order applied. The default is SAL.
        blocks: How often the block is repeated, each time with parameters of its own.
    """

    flow: Sequence[NamedFlow] = ("sinh_arcsinh", "affine")
    blocks: Count = 1

    def _model(self, x: Tensor, y: Tensor, protocol: Protocol) -> SparseGP:
        latent = LatentGP(inducing_points(x, self.inducing))
        flow = self._transform(x, y, protocol)
        return TransformedGP(latent, protocol.noise_floor, flow, protocol.nodes)

    def _transform(self, x: Tensor, y: Tensor, protocol: Protocol) -> Transform:
        elements = [create("flow", named) for _ in range(self.blocks) for named in self.flow]
        flow = Transform(elements).to(x)
        grid = torch.linspace(y.min() - 1, y.max() + 1, protocol.identity_points).to(x)
        flow.start_at_identity(grid, protocol.identity_steps)
        return flow


@register("gp", "batgp", family="transformed")
@dataclass(eq=False, repr=False, kw_only=True)
class BATGPRegressor(TGPRegressor):
    """The Bayesian input-dependent TGP (eq. 5.29), predicting by Monte Carlo dropout.

    Each input-dependent parameter of the flow is a network of x, with these settings.
    """

    hidden: Sequence[Count] = (25,)
    activation: Literal["relu", "tanh"] = "tanh"
    dropout: Rate = 0.5

    _dropout_draws: ClassVar[int] = 100

    def _transform(self, x: Tensor, y: Tensor, protocol: Protocol) -> Transform:
        flow = super()._transform(x, y, protocol)
        if not any(element.input_dependent for element in flow.elements):
            raise InputError(
                "no parameter of this flow can depend on the input, so the model would be a "
                "plain TGP. Include sinh_arcsinh in `flow`, or use tgp."
            )
        network = partial(dropout_network, x.shape[1], self.hidden, self.activation, self.dropout)
        flow.depend_on(x, network, protocol.network_steps)
        return flow


@register("gp", "petgp", family="transformed", fitted_as="batgp")
class PETGPRegressor(BATGPRegressor):
    """The point-estimate input-dependent TGP: BATGP's fit, predicting with dropout off."""

    _dropout_draws: ClassVar[int] = 0
