"""The task of regression: a Gaussian likelihood, perhaps warped, in the target's own units."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from calibrant.errors import InputError, NumericalFailure
from calibrant.estimators import Examples, Regressor, centres_and_units
from calibrant.gp import predictive
from calibrant.gp.base import SparseGP
from calibrant.gp.fitting import Frozen
from calibrant.gp.likelihoods import Gaussian
from calibrant.gp.models import Model
from calibrant.gp.recipes import FitSettings
from calibrant.gp.starts import start_flow
from calibrant.gp.transform import Transform, chain
from calibrant.metrics import GaussianMixture, Warped
from calibrant.numerics import Floats
from calibrant.numerics.folds import folds
from calibrant.settings import NamedFlow, Positive, Rate

FOLDS = 5
ROUGH = 25  # inducing points, and iterations, of a rough fit
THESIS_ZERO = 1e-8  # what a target of 0 is taken for, under a warp that never reaches it
KNOTS = torch.linspace(-12, 12, 6001, dtype=torch.float64).sinh()  # of a warp's table


@dataclass(eq=False, repr=False, kw_only=True)
class Regression(Regressor, SparseGP):
    """The settings and the predictions of every regressor.

    Args:
        noise: Where σ² starts.
        hold_noise: The share of the thesis recipe's epochs for which σ² stays there.
        standardise_target: A target under a positive flow is scaled but never centred.
    """

    noise: Positive = 0.05
    hold_noise: Rate = 0.0
    standardise_target: bool = True

    def _learn(self, examples: Examples) -> None:
        super()._learn(examples)
        if self.recipe == "tuned" and len(np.unique(examples.groups)) < len(examples.y):
            self.stretch_ = self._stretch_for_new_groups(examples)

    def _stretch_for_new_groups(self, examples: Examples) -> float:
        """How much too narrow a rough GP's 95% intervals are on unseen groups, if at all.

        A GP takes rows to be independent, so it is too sure of what a few groups have in common.
        """
        rows, errors = np.arange(len(examples.y)), []
        rough = Regression(
            inducing=min(self.inducing, ROUGH), epochs=min(self.epochs or ROUGH, ROUGH)
        )
        for part in folds(examples.groups, FOLDS, self.seed):
            others = examples.take(np.delete(rows, part))
            with warnings.catch_warnings(action="ignore"), suppress(ValueError, NumericalFailure):
                mean, std = rough.fit(others.X, others.y).predict(examples.X[part], return_std=True)
                errors += list(abs(examples.y[part] - mean) / std)
        return max(1.0, float(np.quantile(errors or [0], 0.95)) / 1.96)

    def _predict(self, X: Floats) -> GaussianMixture | Warped:
        mixture = self._in_chunks(X, _mixture)
        is_used = mixture[0].any(axis=1)
        weights, means, variances = (part[is_used].T for part in mixture)
        scales = np.sqrt(variances)
        if stretch := getattr(self, "stretch_", None):
            mean = (weights * means).sum(axis=1, keepdims=True)
            means, scales = mean + stretch * (means - mean), stretch * scales
        centre, unit = self.target_centre_, self.target_unit_
        warp = self.model_.parts(Gaussian)[0].warp
        if warp is None:
            return GaussianMixture(weights, centre + unit * means, unit * scales)
        with torch.no_grad():
            values = centre + unit * warp(KNOTS[None].to(self.device))[0].cpu().numpy()
        latent = GaussianMixture(weights, means, scales)
        return Warped.from_table(latent, KNOTS.numpy(), values, self.zero_, unit)

    def _learn_targets(self, y: Floats, protocol: FitSettings) -> Tensor:
        (centres, units), warp = centres_and_units(y[:, None]), self._warp()
        is_centred = self.standardise_target and not self._is_positive()
        self.target_centre_ = float(centres[0]) if is_centred else 0.0
        self.target_unit_ = float(units[0]) if self.standardise_target else 1.0
        self.zero_ = 0.0
        if warp and warp.is_positive:
            if y.min() < 0 or y.max() == 0:
                raise InputError(
                    f"this warp gives only positive values, but row {y.argmin()} has {y.min():g}. "
                    "Remove softplus from it."
                )
            # At 1e-8 a zero is an outlier, and its Jacobian of 1e8 swamps the NLL.
            self.zero_ = float(y[y > 0].min() / 2) if protocol.guards else THESIS_ZERO
            y = np.where(y == 0, self.zero_, y)
        if warp and np.ptp(y) == 0:
            raise InputError("every target is the same, so there is nothing to warp. Use svgp.")
        if warp and protocol.guards:
            y = _without_ties(y, warp.is_positive)
        return self._tensor((y - self.target_centre_) / self.target_unit_)

    def _likelihood(self, protocol: FitSettings) -> Gaussian:
        return Gaussian(self.noise, protocol.noise_floor, self._warp(), self.marks_.shape[1])

    def _held(self, model: Model, protocol: FitSettings) -> Frozen:
        return Frozen([model.parts(Gaussian)[0].log_noise], self.hold_noise)

    def _warp(self) -> Transform | None:
        return None

    def _is_positive(self) -> bool:
        return False


@dataclass(eq=False, repr=False, kw_only=True)
class WarpedRegression(Regression):
    """Regression that may warp its likelihood.

    Args:
        warp: Flows from the noisy latent value to the target, in the order applied (eq. 5.30).
        flow_start: Whether flows start at the identity, or fitted to the targets (appendix B.1).
    """

    warp: Sequence[NamedFlow] = ()
    flow_start: Literal["identity", "data"] = "identity"

    def _warp(self) -> Transform | None:
        return chain(self.warp, invertible=True) if self.warp else None

    def _is_positive(self) -> bool:
        return bool((warp := self._warp()) and warp.is_positive)

    def _start(self, model: Model, x: Tensor, y: Tensor, protocol: FitSettings) -> None:
        if warp := model.parts(Gaussian)[0].warp:
            start_flow(warp, self._chosen.flow_start, y, protocol)
        super()._start(model, x, y, protocol)


def _without_ties(y: Floats, is_positive: bool) -> Floats:
    """Equal targets spread out, since on a tie a warp builds a spike.

    They fill the usual gap between values or, if it is wider, their share of the targets' spread.
    """
    values, which, counts = np.unique(y, return_inverse=True, return_counts=True)
    spread = np.abs(y - y.mean()).mean()
    width = np.maximum(np.median(np.diff(values)), 2 * spread * counts[which] / len(y))
    spread_out = y + (counts[which] > 1) * width * (torch.rand(len(y)).numpy() - 0.5)
    return np.abs(spread_out) if is_positive else spread_out


def _mixture(model: Model, x: Tensor, draws: int) -> Tensor:
    """(3, C, N): weights, means and variances."""
    mixture = predictive.mixture(model, x, draws)
    return torch.stack(
        predictive.merged(mixture) if len(mixture.means) > predictive.BINS else mixture
    )
