"""The Bayesian linear model by Hamiltonian Monte Carlo, which thesis 4.4 proposes."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from annotated_types import Ge
from torch import Tensor

from calibrant.calibrators.base import Calibrator, Rows
from calibrant.calibrators.neural import LARGEST_INPUT
from calibrant.calibrators.temperature import scaled_to, tempered_log_probs
from calibrant.errors import InputError
from calibrant.nn import hmc
from calibrant.nn.tensors import seeded
from calibrant.numerics import Floats, log_softmax
from calibrant.numerics.laplace import empirical_bayes
from calibrant.numerics.multinomial import Design, minimise
from calibrant.registry import register

CHAINS = 2
LEAPFROG_STEPS = (3, 7)  # few, since the posterior is nearly round where the chains move
KEPT = 50  # draws, spread evenly over the chains
MOST_CLASSES = 300  # the Laplace covariance has K³ entries


@register("calibrator", "hmc", family="bayesian", title="Hamiltonian Monte Carlo")
@dataclass(kw_only=True)
class HMC(Calibrator):
    """The mean of softmax(offset + b + Wx) over the posterior of b and W, given the held-out rows.

    `thesis` has x = z, no offset, and the prior N(0, 1). `tuned` corrects `ts`, as `bayes_linear`
    does, and the prior's variances for b and for W maximise the marginal likelihood.

    Args:
        iterations: Of each chain. The first third tune its step size, and are not kept.
    """

    iterations: Annotated[int, Ge(12)] = 120

    takes_weights = True

    def learn(self, held_out: Rows, train: Rows | None) -> None:
        z, y = held_out
        if z.shape[1] > MOST_CLASSES:
            raise InputError(f"hmc takes up to {MOST_CLASSES} classes. Use bayes_linear.")
        if self.recipe == "tuned":
            self.temperature_ = scaled_to(held_out).temperature_
            x = tempered_log_probs(z, self.temperature_)
            self.spread_ = max(0.1, float(np.sqrt(x.var(axis=1).sum() * x.shape[1] / len(x))))
        design = self._design(z).counting(held_out.weights)
        if self.recipe == "tuned":
            terms = design.join(0, np.arange(design.width).clip(max=1))
            mode, variances, *_ = empirical_bayes(design, y, terms)
            precision = 1 / variances[terms]
        else:
            precision = design.join(1.0, 1.0)
            mode, _ = minimise(design, y, precision)
        with seeded(self.seed):
            self.weights_ = self._sample(design, held_out, mode, precision)

    def recalibrate(self, logits: Floats) -> Floats:
        design, total = self._design(logits), np.full(logits.shape, -np.inf)
        for weights in self.weights_:
            total = np.logaddexp(total, log_softmax(design.logits(weights)))
        return total

    def _design(self, z: Floats) -> Design:
        if self.recipe == "thesis":
            offset, x = np.zeros_like(z), z.clip(-LARGEST_INPUT, LARGEST_INPUT)
        else:
            offset = tempered_log_probs(z, self.temperature_)
            x = (offset - offset.mean(axis=1, keepdims=True)) / self.spread_
        return Design(offset, common=np.c_[np.ones(len(z)), x])

    def _sample(self, design: Design, rows: Rows, mode: Floats, precision: Floats) -> Floats:
        """(KEPT, weights). The chains move u, where class k's weights are modeₖ + Lₖuₖ.

        LₖLₖᵀ is the Laplace covariance, which makes them mix quickly and changes no draw's law.
        """
        p = np.exp(log_softmax(design.logits(mode)))
        covariance = design.curvature(p).covariance(precision)
        variances, axes = np.linalg.eigh(covariance.classes.entries)  # type: ignore[union-attr]
        L = torch.tensor(axes * np.sqrt(np.abs(variances))[:, None])  # (K, D, D)
        x, offset, y, counts, centre, ridge = map(
            torch.tensor,
            (design.common.T, design.offset.T, rows.labels, rows.weights, mode, precision),
        )

        def weights(u: Tensor) -> Tensor:
            return centre + torch.einsum("kde,cke->ckd", L, u.view(-1, *L.shape[:2])).flatten(1)

        def potential(u: Tensor) -> Tensor:
            w = weights(u)
            log_p = (offset + w.view(-1, *L.shape[:2]) @ x).log_softmax(1)  # (C, K, N)
            return w**2 @ ridge / 2 - log_p[:, y, torch.arange(len(y))] @ counts

        start, warm_up = torch.randn(CHAINS, len(mode), dtype=torch.float64), self.iterations // 3
        draws, size = self.iterations - warm_up, len(mode) ** -0.25
        chains = hmc.sample(potential, start, warm_up, draws, LEAPFROG_STEPS, size)
        self.acceptance_ = chains.acceptance
        kept = chains.draws.flatten(0, 1)
        return weights(kept[torch.linspace(0, len(kept) - 1, KEPT).round().long()]).numpy()
