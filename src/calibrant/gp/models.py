"""One model for all: a latent GP, shallow or deep, then any flows, then a likelihood."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import torch
from torch import Tensor, nn

from calibrant.gp.deep import DeepGP
from calibrant.gp.latent import LatentGP
from calibrant.gp.likelihoods import Gaussian, Likelihood
from calibrant.gp.networks import Networks
from calibrant.gp.transform import Transform

Part = TypeVar("Part")


class Model(nn.Module):
    """y ~ p(y | G(f₀(x))), with one flow G for each latent output or none at all."""

    def __init__(
        self,
        latent: LatentGP | DeepGP,
        likelihood: Likelihood,
        flows: Sequence[Transform] = (),
        guards: bool = False,
    ) -> None:
        super().__init__()
        self.latent, self.likelihood, self.flows = latent, likelihood, nn.ModuleList(flows)
        self.guards = guards  # against the faults of quadrature in prediction

    def parts(self, kind: type[Part]) -> list[Part]:
        return [module for module in self.modules() if isinstance(module, kind)]

    def transform(self, f: Tensor, x: Tensor) -> Tensor:
        """G(f) for f (K, Q, N) at inputs x (N, D)."""
        if len(self.flows) == 1:
            return self.flows[0](f[0], x)[None]
        return torch.stack([G(f[k], x) for k, G in enumerate(self.flows)]) if self.flows else f

    def elbo(self, x: Tensor, y: Tensor, rows: int, nodes: int) -> Tensor:
        """Σₙ E_q[log p(yₙ | G(f₀))] − KL (eqs. 5.9, 5.29, 5.31), from a batch out of `rows`."""
        mean, variance = self.latent.marginals(x)
        if isinstance(self.likelihood, Gaussian) and not self.flows:
            expected = self.likelihood.mean_expected_log_density(y, mean[0], variance[0], x)
        else:
            f, weights = self.likelihood.nodes(mean, variance, nodes)
            expected = (weights @ self.likelihood.log_density(y, self.transform(f, x), x)).mean()
        kl_of_weights = sum(G.networks.kl() for G in self.flows if isinstance(G.networks, Networks))
        return rows * expected - self.latent.kl() - kl_of_weights

    def draws(self, x: Tensor, count: int) -> Iterator[tuple[Tensor, Tensor]]:
        """The marginals (K, N) of f₀ under each of S draws of the hidden layers and of W.

        With a `count` of 0 there is one pass, with W at its point estimate.
        """
        self.eval()
        for networks in self.parts(Networks):
            networks.is_sampled = count > 0
        fixed = None if isinstance(self.latent, DeepGP) else self.latent.marginals(x)
        for _ in range(max(count, 1)):
            yield fixed or self.latent.marginals(x)
