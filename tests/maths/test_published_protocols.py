"""The thesis recipes against plain loops written from the published settings."""

import math

import numpy as np
import pytest
import torch
from sklearn.cluster import KMeans
from torch.distributions import MultivariateNormal, Normal, kl_divergence
from torch.nn.functional import cross_entropy, softplus

from calibrant.calibrators import MFVI, MFVILR
from calibrant.gp import BATGPRegressor, SVGPRegressor, TGPRegressor
from calibrant.gp.recipes import protocol_for
from calibrant.nn.tensors import seeded


def plain_gp(x, y, inducing, steps, with_flow):
    """The bound per row at the last of `steps` of Adam. No GPyTorch, and nothing of ours."""
    x, y = (torch.tensor((v - v.mean(0)) / v.std(0)) for v in (x, y))
    centres = KMeans(inducing, n_init=10, random_state=0).fit(x.numpy()).cluster_centers_
    eye, two = torch.eye(inducing).double(), math.log(math.expm1(2))
    starts = [centres, [two] * x.shape[1], two, math.log(0.05), [0] * inducing]
    starts += [1e-5**0.5 * np.eye(inducing), [0, 1, 0, 1]]
    parameters = [torch.tensor(v, dtype=torch.float64, requires_grad=True) for v in starts]
    z, lengths, variance, log_noise, m, root, sal = parameters
    t, w = map(torch.tensor, np.polynomial.hermite.hermgauss(100))

    def kernel(a, b):
        distances = ((a[:, None] - b) / softplus(lengths)).square().sum(-1)
        return softplus(variance) * torch.exp(-distances / 2)

    optimiser = torch.optim.Adam(parameters, lr=0.01)
    for _ in range(steps):
        A = torch.linalg.solve(torch.linalg.cholesky(kernel(z, z)), kernel(z, x))
        v = softplus(variance) - A.square().sum(0) + (root.tril().T @ A).square().sum(0)
        f = m @ A + (2 * v).sqrt() * t[:, None]
        a, b, c, d = sal
        g = d * torch.sinh(b * f.asinh() - a) + c if with_flow else f
        expected = w @ Normal(g, (log_noise / 2).exp()).log_prob(y) / math.sqrt(math.pi)
        q_u = MultivariateNormal(m, root.tril() @ root.tril().T)
        elbo = expected.sum() - kl_divergence(q_u, MultivariateNormal(0 * eye[0], eye))
        optimiser.zero_grad()
        (-elbo).backward()
        optimiser.step()
    return elbo.item() / len(y)


@pytest.fixture
def regression():
    random = np.random.default_rng(0)
    x = random.normal(size=(60, 3))
    return x, np.exp(x[:, 0]) + random.normal(size=60)


@pytest.mark.parametrize("model", [SVGPRegressor, TGPRegressor])
def test_gps_take_the_published_steps(regression, model):
    fitted = model(inducing=6, recipe="thesis", epochs=40).fit(*regression)
    expected = plain_gp(*regression, inducing=6, steps=40, with_flow=model is TGPRegressor)
    assert fitted.elbo_ == pytest.approx(expected, rel=1e-5)


def test_weight_decay_falls_on_the_flows_networks_alone(regression, monkeypatch):
    optimisers, adam = [], torch.optim.Adam

    def spy(*arguments, **keywords):
        optimisers.append(adam(*arguments, **keywords))
        return optimisers[-1]

    monkeypatch.setattr(torch.optim, "Adam", spy)
    model = BATGPRegressor(inducing=6, recipe="thesis", epochs=1).fit(*regression).model_
    *starts, main = optimisers
    (start,) = starts  # the networks of a and b are one stack
    assert [int(start.state[p]["step"]) for p in model.flows[0].networks.parameters()] == [2000] * 4
    decay = {p: group["weight_decay"] for group in main.param_groups for p in group["params"]}
    for name, parameter in model.named_parameters():
        assert decay[parameter] == (1e-5 if ".networks." in name else 0), name
    assert [protocol_for("thesis", rows).epochs for rows in (41_157, 463_715)] == [15_000, 200]


@pytest.mark.parametrize("method", [MFVI, MFVILR])
def test_bayesian_networks_take_the_published_steps(method):
    random = np.random.default_rng(0)
    z, y = (
        torch.tensor(random.normal(size=(250, 3))).float(),
        torch.tensor(random.integers(3, size=250)),
    )
    with seeded(0):
        bias = torch.randn if method is MFVI else torch.zeros
        start = [torch.randn(3, 3), torch.randn(3, 3), bias(3), bias(3)]
        parameters = w_mean, w_log_var, b_mean, b_log_var = [p.requires_grad_() for p in start]
        for epoch, rate in enumerate([0.05, 0.05, 0.03, 0.02, 0.01]):
            if epoch != 1:  # a new stage, or an epoch of the decaying one
                optimiser = torch.optim.Adam(parameters, lr=rate)
            for rows in torch.randperm(250).split(100):
                if method is MFVI:
                    w = w_mean + (w_log_var / 2).exp() * torch.randn(10, 3, 3)
                    draws = z[rows] @ w + b_mean + (b_log_var / 2).exp() * torch.randn(10, 1, 3)
                else:
                    variance = z[rows] ** 2 @ w_log_var.exp() + b_log_var.exp()
                    noise = variance.sqrt() * torch.randn(10, len(rows), 3)
                    draws = z[rows] @ w_mean + b_mean + noise
                posteriors = (
                    Normal(w_mean, (w_log_var / 2).exp()),
                    Normal(b_mean, (b_log_var / 2).exp()),
                )
                kl = sum(kl_divergence(q, Normal(0, 1)).sum() for q in posteriors)
                optimiser.zero_grad()
                (sum(cross_entropy(draw, y[rows]) for draw in draws) / 10 + 0.1 * kl).backward()
                optimiser.step()

    ours = method(recipe="thesis", hidden=[], samples=10, stages=[(2, 0.05), (3, 0.03)], draws=1)
    ours.fit(z, y, train=(z, y))
    for found, expected in zip(ours.network_.parameters(), parameters, strict=True):
        torch.testing.assert_close(found.float(), expected, atol=1e-4, rtol=0)
