"""The baselines of the GPs, as one would write them from GPyTorch's own tutorials.

Inputs x (N, D) and targets y (N,) are standardised, in float64.
"""

import math
from collections.abc import Callable

import gpytorch
import numpy as np
import torch
from gpytorch.distributions import MultivariateNormal
from gpytorch.kernels import InducingPointKernel, RBFKernel, ScaleKernel
from gpytorch.models.deep_gps import DeepGP, DeepGPLayer
from gpytorch.variational import CholeskyVariationalDistribution, VariationalStrategy
from sklearn.cluster import KMeans
from torch import Tensor, nn
from torch.nn.functional import softplus

DRAWS = 100  # in prediction


def centres(x: Tensor, count: int) -> Tensor:
    return x.new_tensor(KMeans(count, n_init=1, random_state=0).fit(x.cpu()).cluster_centers_)


def kernel(features: int) -> ScaleKernel:
    made = ScaleKernel(RBFKernel(ard_num_dims=features))
    made.outputscale, made.base_kernel.lengthscale = 2.0, 2.0
    return made


def gaussian() -> gpytorch.likelihoods.GaussianLikelihood:
    likelihood = gpytorch.likelihoods.GaussianLikelihood()
    likelihood.noise = 0.05
    return likelihood


class Sparse(gpytorch.models.ApproximateGP):
    def __init__(self, z: Tensor) -> None:
        super().__init__(VariationalStrategy(self, z, CholeskyVariationalDistribution(len(z))))
        self.kernel = kernel(z.shape[1])

    def forward(self, x: Tensor) -> MultivariateNormal:
        return MultivariateNormal(x.new_zeros(len(x)), self.kernel(x))


class Variational(nn.Module):
    """A model that Adam fits on the whole of its rows."""

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        raise NotImplementedError

    def log_density(self, x: Tensor, y: Tensor) -> Tensor:
        """(N,), of the predictive distribution."""
        raise NotImplementedError

    def stepper(self, x: Tensor, y: Tensor) -> Callable[[], None]:
        optimiser = torch.optim.Adam(self.to(x).parameters(), lr=0.01)

        def step() -> None:
            optimiser.zero_grad()
            self.loss(x, y).backward()
            optimiser.step()

        return step


class SVGP(Variational):
    def __init__(self, z: Tensor) -> None:
        super().__init__()
        self.gp, self.likelihood = Sparse(z), gaussian()

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        return -gpytorch.mlls.VariationalELBO(self.likelihood, self.gp, len(y))(self.gp(x), y)

    def log_density(self, x: Tensor, y: Tensor) -> Tensor:
        return self.likelihood.log_marginal(y, self.gp.eval()(x))


class Transformed(Variational):
    """A flow G between the GP and the likelihood, with 100 nodes of quadrature."""

    def __init__(self, z: Tensor) -> None:
        super().__init__()
        self.gp, self.likelihood = Sparse(z), gaussian()
        nodes, weights = map(z.new_tensor, np.polynomial.hermite_e.hermegauss(100))
        self.nodes, self.weights = nodes, weights / weights.sum()

    def flow(self, f: Tensor, x: Tensor) -> Tensor:
        """G(f), for f (N, nodes)."""
        raise NotImplementedError

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        expected = (self._at_nodes(x, y) @ self.weights).sum()
        return self.gp.variational_strategy.kl_divergence() - expected

    def log_density(self, x: Tensor, y: Tensor) -> Tensor:
        draws = [(self._at_nodes(x, y) + self.weights.log()).logsumexp(1) for _ in range(DRAWS)]
        return torch.stack(draws).logsumexp(0) - math.log(DRAWS)

    def _at_nodes(self, x: Tensor, y: Tensor) -> Tensor:
        """(N, nodes): log p(y | G(f)), for one draw of any dropout masks."""
        q = self.gp(x)
        g = self.flow(q.mean[:, None] + q.stddev[:, None] * self.nodes, x)
        return torch.distributions.Normal(g, self.likelihood.noise.sqrt()).log_prob(y[:, None])


class TGP(Transformed):
    """With the published flow for energy: fifteen blocks, of four tanh steps and an affine map."""

    def __init__(self, z: Tensor) -> None:
        super().__init__(z)
        self.steps = nn.Parameter(torch.randn(15, 4, 4) / 10 + torch.tensor([[0], [-3], [0], [0]]))
        self.affine = nn.Parameter(torch.tensor([[0.0, 1.0]] * 15))

    def flow(self, f: Tensor, x: Tensor) -> Tensor:
        for (a, b, c, d), (shift, scale) in zip(self.steps, self.affine, strict=True):
            steps = torch.tanh((f[..., None] - c) / softplus(d)) @ softplus(b)
            f = scale * (f + a.sum() + steps) + shift
        return f


class BATGP(Transformed):
    """With the published flow for power: three SAL blocks, and 2 x 50 networks with dropout."""

    def __init__(self, z: Tensor) -> None:
        super().__init__(z)
        self.networks = nn.ModuleList(self._network(z.shape[1], start) for start in (0, 1) * 3)
        self.affine = nn.Parameter(torch.tensor([[0.0, 1.0]] * 3))

    def flow(self, f: Tensor, x: Tensor) -> Tensor:
        for a, b, (c, d) in zip(self.networks[::2], self.networks[1::2], self.affine, strict=True):
            f = d * torch.sinh(b(x) * f.asinh() - a(x)) + c
        return f

    @staticmethod
    def _network(features: int, start: float) -> nn.Module:
        head = nn.Linear(50, 1)
        nn.init.zeros_(head.weight), nn.init.constant_(head.bias, start)
        hidden = [(nn.Linear(n, 50), nn.ReLU(), nn.Dropout(0.25)) for n in (features, 50)]
        return nn.Sequential(*hidden[0], *hidden[1], head)


class Layer(DeepGPLayer):
    """A hidden one keeps the width of its input, which is its mean."""

    def __init__(self, z: Tensor, is_hidden: bool) -> None:
        shape = torch.Size([z.shape[1]] * is_hidden)
        q = CholeskyVariationalDistribution(len(z), batch_shape=shape)
        strategy = VariationalStrategy(self, z.expand(*shape, -1, -1).clone(), q)
        super().__init__(strategy, z.shape[1], z.shape[1] if is_hidden else None)
        self.kernel, self.is_hidden = kernel(z.shape[1]), is_hidden

    def forward(self, x: Tensor) -> MultivariateNormal:
        mean = x.diagonal(dim1=-3, dim2=-1).mT if self.is_hidden else x.new_zeros(x.shape[:-1])
        return MultivariateNormal(mean, self.kernel(x))


class TwoLayers(DeepGP):
    def __init__(self, z: Tensor) -> None:
        super().__init__()
        self.hidden, self.last = Layer(z, is_hidden=True), Layer(z, is_hidden=False)

    def forward(self, x: Tensor) -> MultivariateNormal:
        return self.last(self.hidden(x))


class DGP2(Variational):
    def __init__(self, z: Tensor) -> None:
        super().__init__()
        self.gp, self.likelihood = TwoLayers(z), gaussian()

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        bound = gpytorch.mlls.VariationalELBO(self.likelihood, self.gp, len(y))
        with gpytorch.settings.num_likelihood_samples(1):
            return -gpytorch.mlls.DeepApproximateMLL(bound)(self.gp(x), y)

    def log_density(self, x: Tensor, y: Tensor) -> Tensor:
        with gpytorch.settings.num_likelihood_samples(DRAWS):
            return self.likelihood.log_marginal(y, self.gp.eval()(x)).logsumexp(0) - math.log(DRAWS)


class Collapsed(gpytorch.models.ExactGP):
    """Titsias's bound."""

    def __init__(self, z: Tensor, x: Tensor, y: Tensor) -> None:
        super().__init__(x, y, gaussian())
        self.kernel = InducingPointKernel(kernel(z.shape[1]), z, self.likelihood)
        self.to(x)

    def forward(self, x: Tensor) -> MultivariateNormal:
        return MultivariateNormal(x.new_zeros(len(x)), self.kernel(x))

    def fit(self, iterations: int) -> None:
        bound = gpytorch.mlls.ExactMarginalLogLikelihood(self.likelihood, self)
        optimiser = torch.optim.LBFGS(
            self.parameters(), max_iter=iterations, line_search_fn="strong_wolfe"
        )

        def loss() -> Tensor:
            optimiser.zero_grad()
            value = -bound(self(*self.train_inputs), self.train_targets)
            value.backward()
            return value

        optimiser.step(loss)

    def log_density(self, x: Tensor, y: Tensor) -> Tensor:
        return self.likelihood.log_marginal(y, self.eval()(x))
