"""The kinds of model beyond the sparse GP. Each serves both regression and classification."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from torch import Tensor

from calibrant.errors import InputError, NumericalFailure, unknown
from calibrant.estimators import Examples
from calibrant.gp.base import SparseGP
from calibrant.gp.deep import DeepGP, HiddenLayer, linear_mean
from calibrant.gp.likelihoods import Gaussian
from calibrant.gp.models import Model
from calibrant.gp.networks import MeanFieldNetworks, Networks
from calibrant.gp.recipes import FitSettings
from calibrant.gp.starts import start_flow, start_networks
from calibrant.gp.transform import Transform, chain
from calibrant.metrics import nll
from calibrant.runtime.progress import logger
from calibrant.settings import OF_A_FLOW, Candidate, Count, NamedFlow, Rate

DRAWS = 100
WIDEST_LAYER = 30


@dataclass(eq=False, repr=False, kw_only=True)
class Deep(SparseGP):
    """`layers` GPs in a row. A hidden one is as wide as the input, up to 30 with a named kernel."""

    layers: ClassVar[int]
    _draws: ClassVar[int] = DRAWS

    def _build(self, z: Tensor, x: Tensor, protocol: FitSettings) -> Model:
        likelihood, width, hidden = self._likelihood(protocol).to(z), self._width(x.shape[1]), []
        for _ in range(self.layers - 1):
            latent, projection = self._latent(z, width, protocol), linear_mean(x, width)
            latent.working_dtype = protocol.working_dtype
            hidden.append(HiddenLayer(latent, projection).to(z))
            x, z = x @ projection, z @ projection
        return Model(DeepGP(hidden, self._latent(z, likelihood.outputs, protocol)), likelihood)

    def _latent_count(self, features: int, protocol: FitSettings) -> int:
        return (self.layers - 1) * self._width(features) + super()._latent_count(features, protocol)

    def _width(self, features: int) -> int:
        return min(features, WIDEST_LAYER) if isinstance(self.kernel, str) else features


@dataclass(eq=False, repr=False, kw_only=True)
class Transformed(SparseGP):
    """f = G(f₀), with one flow G for all inputs (section 5.3.1).

    Args:
        flow: The registered flows of one block, in the order applied. The default is SAL.
        blocks: How often the block is repeated, each time with parameters of its own.
        flow_start: Whether G starts at the identity, or fitted to the targets (appendix B.1).
        candidates: Settings of the flow to try in place of these. Each is fitted without the
            validation rows, and the one with the least NLL there is fitted to all the rows.
    """

    flow: Sequence[NamedFlow] = ("sinh_arcsinh", "affine")
    blocks: Count = 1
    flow_start: Literal["identity", "data"] = "identity"
    candidates: Sequence[Candidate] = ()

    def _choose(self, examples: Examples, is_held_out: NDArray) -> None:
        if not self.candidates:
            return
        valid = self.get_params(deep=False).keys() & OF_A_FLOW
        if others := set().union(*self.candidates) - valid:
            raise unknown("setting of a candidate", min(others), valid)
        share = self.validation if self.validation < 1 else is_held_out.mean()
        X, y, *_ = examples.take(is_held_out)
        self.validation_nlls_ = np.full(len(self.candidates), np.inf)
        for index, settings in enumerate(self.candidates):
            trial = copy(self).set_params(**settings, candidates=(), validation=share)
            try:
                trial._learn(examples.take(~is_held_out))
                self.validation_nlls_[index] = loss = nll(trial._distribution(X), y)
                logger.info("candidate %s has a validation NLL of %.4f", settings, loss)
            except NumericalFailure as failure:
                logger.info("candidate %s broke down: %s", settings, failure)
        if np.isinf(self.validation_nlls_).all():
            raise NumericalFailure("no candidate flow had a finite NLL on the validation rows")
        self.candidate_ = int(self.validation_nlls_.argmin())

    @property
    def _chosen(self) -> Self:
        if not hasattr(self, "candidate_"):
            return self
        return clone(self).set_params(**self.candidates[self.candidate_])

    def _build(self, z: Tensor, x: Tensor, protocol: FitSettings) -> Model:
        model = super()._build(z, x, protocol)
        model.flows.extend(self._chosen._flow(z, protocol) for _ in range(model.likelihood.outputs))
        return model

    def _flow(self, z: Tensor, protocol: FitSettings) -> Transform:
        return chain(list(self.flow) * self.blocks, self.flow_start == "data").to(z)

    def _start(self, model: Model, x: Tensor, y: Tensor, protocol: FitSettings) -> None:
        super()._start(model, x, y, protocol)
        start = self._chosen.flow_start
        if isinstance(model.likelihood, Gaussian):
            values = model.likelihood.unwarped(y)[0].detach()
        elif start == "data":
            raise InputError("a flow cannot start from class labels. Remove `flow_start`.")
        else:
            values = x.new_tensor([-4, 4])  # the thesis does not record its range
        for flow in model.flows:
            assert isinstance(flow, Transform)
            start_flow(flow, start, values, protocol)
            start_networks(flow, x, protocol.network_epochs)


@dataclass(eq=False, repr=False, kw_only=True)
class InputDependent(Transformed):
    """Each input-dependent parameter of the flow is a network of x, with these settings.

    Args:
        weights: q(W), by Monte Carlo dropout as in the thesis, or a mean-field Gaussian.
    """

    hidden: Sequence[Count] = (25,)
    activation: Literal["relu", "tanh"] = "tanh"
    dropout: Rate = 0.5
    weights: Literal["dropout", "mean_field"] = "dropout"

    _draws: ClassVar[int] = DRAWS

    def _flow(self, z: Tensor, protocol: FitSettings) -> Transform:
        flow = super()._flow(z, protocol)
        if not flow.input_dependent:
            raise InputError(
                "no parameter of this flow can depend on the input, so the model would be a "
                "plain TGP. Include sinh_arcsinh in `flow`, or use tgp."
            )
        kind = Networks if self.weights == "dropout" else MeanFieldNetworks
        widths = [z.shape[1], *self.hidden]
        networks = kind(len(flow.input_dependent), widths, self.activation, self.dropout)
        flow.networks = networks.to(z.device, protocol.working_dtype)
        return flow
