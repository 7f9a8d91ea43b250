"""A fitted calibrator as a torch module, in operations that ONNX has.

Each formula is that of its class's `recalibrate`, and a test holds the two together.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from calibrant import registry
from calibrant.calibrators import gp_prior, logistic
from calibrant.calibrators.base import Calibrator
from calibrant.calibrators.temperature import LEAST_LOG_PROB, USUAL_TEMPERATURE
from calibrant.deploy.torch_gpcal import gp_correction, log_odds
from calibrant.errors import InputError
from calibrant.metrics.distributions import are_probabilities, as_array, sum_tolerance


class Fit(nn.Module):
    """What a calibrator learned, under the same names, as buffers."""

    def __init__(self, state: Mapping[str, Any]) -> None:
        super().__init__()
        for name, value in state.items():
            if isinstance(value, Mapping):
                self.add_module(name, Fit(value))
            elif isinstance(value, tuple):
                self.add_module(name, Fit(value._asdict()))  # type: ignore[attr-defined]
            elif not isinstance(value, bool | np.bool_):
                self.register_buffer(name, torch.tensor(np.array(value, np.float64)))


class TorchCalibrator(nn.Module):
    """From logits (N, K), or (N,) of the second of two classes, to log-probabilities (N, K).

    If the calibrator was fitted to probabilities, it takes those too, as `predict_proba` does.
    It computes in float64, or after `.float()` in float32, and answers in the dtype of the logits.
    """

    def __init__(self, method: str, calibrator: Calibrator) -> None:
        super().__init__()
        self.method, self.masks = method, bool(calibrator.masks_)
        self.of_probs = calibrator.kind_ == "probs"
        self.fit: Any = Fit(calibrator.state() | _bases(method))

    def forward(self, logits: Tensor) -> Tensor:
        z = logits.to(self.fit.floor_.dtype)
        z = z.reshape(-1, 1) if z.dim() == 1 else z
        if self.of_probs:
            z = _log_probs(z)
        elif not torch.compiler.is_compiling() and are_probabilities(as_array(z)):
            raise InputError("these are probabilities, but it was fitted to logits. Give logits.")
        elif z.shape[1] == 1:
            z = nn.functional.pad(z, (1, 0))
        is_out = z == -math.inf
        finite = torch.where(is_out, z.amax(1, keepdim=True) + self.fit.floor_, z)
        scores = FORMULAS[self.method](self.fit, finite)
        scores = torch.where(is_out, z, scores) if self.masks else scores
        return scores.log_softmax(1).to(logits.dtype)


def to_torch(calibrator: Calibrator) -> nn.Module:
    """A module from a network's logits to calibrated log-probabilities, to put after the network.

    It serves `gpcal`, the scaling methods, and `platt`, `beta`, `quadratic` and `spline`.
    """
    method = registry.name_of("calibrator", type(calibrator))
    if method not in FORMULAS:
        raise InputError(
            f"{method or type(calibrator).__name__} has no torch form. Use one of "
            f"{', '.join(FORMULAS)}."
        )
    if not hasattr(calibrator, "n_classes_"):
        raise InputError(f"this {type(calibrator).__name__} is not fitted. Call fit first.")
    if calibrator.of_labels:
        raise InputError("a fit to several labels has no torch form. Use its `predict_proba`.")
    return TorchCalibrator(str(method), calibrator).eval()


def _log_probs(scores: Tensor) -> Tensor:
    """Of probabilities, if every row could be such, and otherwise of logits."""
    p = z = scores
    if scores.shape[1] == 1:
        p, z = torch.cat([1 - scores, scores], 1), nn.functional.pad(scores, (1, 0))
    misfit = (p.sum(1) - 1).abs().amax(0)
    are_probs = (p.amin((0, 1)) >= 0) & (misfit <= sum_tolerance(p.shape[1], decimals=2))
    # The inner choice keeps the logarithm of a negative logit out of the gradient.
    return torch.where(are_probs, torch.where(are_probs, p, 1).log(), z).log_softmax(1)


def _bases(method: str) -> dict[str, Any]:
    """The constant arrays of a formula."""
    if method == "spline":
        return {"knots": logistic.bends().t, "bends": logistic.bends().c}
    return {"curve": gp_prior.curve_basis().T} if method == "gpcal" else {}


def _mixture(log_probs: list[Tensor], log_shares: Tensor) -> Tensor:
    return (torch.stack(log_probs, 2) + log_shares).logsumexp(2)


def _ets(fit: Any, z: Tensor) -> Tensor:
    parts = [z / fit.temperature_, z, torch.zeros_like(z)]
    return _mixture([part.log_softmax(1) for part in parts], fit.weights_.log())


def _smoothed(fit: Any, z: Tensor) -> Tensor:
    epsilon = 1 / (fit.rows_ + 1)
    return ((1 - epsilon) * z.softmax(1) + epsilon / z.shape[1]).log()


def _vector(fit: Any, x: Tensor) -> Tensor:
    b, v = fit.weights_.reshape(-1, 2).T
    return x + b + v * x


def _matrix(fit: Any, offset: Tensor, x: Tensor | None = None) -> Tensor:
    W = fit.weights_.reshape(offset.shape[1], -1)
    return offset + W[:, 0] + (offset if x is None else x) @ W[:, 1:].T


def _dirichlet(fit: Any, z: Tensor) -> Tensor:
    log_p = (z / fit.rescaling_).log_softmax(1).clamp_min(LEAST_LOG_PROB * USUAL_TEMPERATURE)
    return _matrix(fit, log_p * fit.rescaling_ / fit.temperature_, log_p)


def _log_sigmoid(x: Tensor) -> Tensor:
    return x.clamp_max(0) - (1 + (-x.abs()).exp()).log()


def _log_odds(fit: Any, z: Tensor) -> Tensor:
    return log_odds((z / fit.temperature_).log_softmax(1)).clamp(-logistic.WIDEST, logistic.WIDEST)


def _platt(fit: Any, z: Tensor) -> Tensor:
    x, (b, a) = _log_odds(fit, z), fit.weights_.T
    return _log_sigmoid(x + b + a * x)


def _quadratic(fit: Any, z: Tensor) -> Tensor:
    x, (b, a1, a2) = _log_odds(fit, z).maximum(fit.range_[0]).minimum(fit.range_[1]), fit.weights_.T
    return _log_sigmoid(x + b + a1 * x + a2 * x * x)


def _beta(fit: Any, z: Tensor) -> Tensor:
    x, (c, a, b) = _log_odds(fit, z), fit.weights_.T
    return _log_sigmoid(x + c + a * _log_sigmoid(x) - b * _log_sigmoid(-x))


def _spline(fit: Any, z: Tensor) -> Tensor:
    x, w = _log_odds(fit, z), fit.weights_
    asinh = x.sign() * (x.abs() + (x * x + 1).sqrt()).log()
    t = (asinh[..., None] - fit.knots[2:-2]).abs() / (fit.knots[1] - fit.knots[0])
    splines = ((2 - t).clamp_min(0) ** 3 - 4 * (1 - t).clamp_min(0) ** 3) / 6  # (N, K, knots)
    return _log_sigmoid(x + w[:, 0] + w[:, 1] * x + (splines * (w[:, 2:] @ fit.bends.T)).sum(2))


def _gpcal(fit: Any, z: Tensor) -> Tensor:
    x = (z / fit.temperature_).log_softmax(1).clamp_min(LEAST_LOG_PROB)
    affine = [x + weights[0] * x + weights[1:] for weights in fit.affine_]
    models = [z, z / fit.temperature_, *affine, _smoothed(fit, x) + gp_correction(fit, x)]
    return _mixture([model.log_softmax(1) for model in models], fit.log_shares_)


FORMULAS: dict[str, Callable[[Any, Tensor], Tensor]] = {
    "uncalibrated": lambda fit, z: z,
    "ts": lambda fit, z: z / fit.temperature_,
    "ets": _ets,
    "vs": lambda fit, z: _vector(fit, z / fit.temperature_),
    "ms": lambda fit, z: _matrix(fit, z / fit.temperature_),
    "svs": lambda fit, z: _vector(fit, _smoothed(fit, z / fit.temperature_)),
    "sms": lambda fit, z: _matrix(fit, _smoothed(fit, z / fit.temperature_)),
    "dirichlet": _dirichlet,
    "platt": _platt,
    "quadratic": _quadratic,
    "beta": _beta,
    "spline": _spline,
    "gpcal": _gpcal,
}
