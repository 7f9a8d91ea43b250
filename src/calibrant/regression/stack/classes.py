"""`auto` for classes: the members' log-probabilities, added with weights."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize_scalar

from calibrant.numerics import Floats, log_softmax
from calibrant.regression.stack.members import Fits, weights_of_logits
from calibrant.regression.stack.parts import Part

SMOOTHING = 0.02  # what a forest's or a GP's vote of 0 is taken for, over all the classes


@dataclass
class ClassStack(Part):
    members: dict[str, Any]
    weights: Floats  # (M,)
    biases: Floats  # (K,)
    sharpness: float  # of the GP's scores, as logits

    @classmethod
    def fitted(cls, fits: Fits, Y: Floats) -> tuple[Self, Floats]:
        """Also gives the held-out logits (N, K)."""
        fit = cls({}, np.empty(0), np.empty(0), 1.0)
        if "GP" in fits:
            scores = fits["GP"][1].centre
            fit.sharpness = minimize_scalar(
                lambda s: -np.vdot(log_softmax(s * scores), Y), bounds=(0, 20)
            ).x
        logits = np.array([fit._logits(name, guess.centre) for name, (_, guess) in fits.items()])
        weights, fit.biases = weights_of_logits(logits, Y)
        is_kept = (weights > 0) | (weights == weights.max())
        fit.members = {n: fits[n][0] for n, kept in zip(fits, is_kept, strict=True) if kept}
        fit.weights = weights[is_kept]
        return fit, np.tensordot(weights, logits, 1) + fit.biases

    def __call__(self, x: Floats) -> Floats:
        logits = [self._logits(name, member(x).centre) for name, member in self.members.items()]
        return np.tensordot(self.weights, logits, 1) + self.biases

    def _logits(self, name: str, scores: Floats) -> Floats:
        if name == "forest":
            return np.log(scores + SMOOTHING / scores.shape[1])
        return log_softmax(scores * (self.sharpness if name == "GP" else 1))
