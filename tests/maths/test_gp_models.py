"""The bound and the predictive distributions, against independent answers."""

import gpytorch
import numpy as np
import pytest
import torch
from scipy.integrate import quad
from scipy.special import softmax
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor

from calibrant.errors import NumericalFailure
from calibrant.gp import collapsed, predictive
from calibrant.gp.deep import DeepGP, HiddenLayer, linear_mean
from calibrant.gp.kernels import covariances, make_kernel, variances
from calibrant.gp.likelihoods import Gaussian, Probit, Softmax
from calibrant.gp.models import Model
from calibrant.gp.networks import MeanFieldNetworks, Networks
from calibrant.gp.transform import chain
from calibrant.nn.tensors import seeded
from tests.maths.gp_helpers import KERNEL, NOISE, latent_gp, problem, shaken

SAL = ["sinh_arcsinh", "affine"]


def tensors(*arrays):
    return [torch.tensor(array) for array in arrays]


def at_the_optimum(x, y):
    """Inducing points at the data, with the q(u) that makes the bound tight."""
    latent = latent_gp(x)
    collapsed.set_best_q(latent, Gaussian(NOISE, 0), *tensors(x, y))
    return latent


def sal(a, b):
    flow = chain(SAL)
    flow.chain[0].a.data.fill_(a)
    flow.chain[0].b.data.fill_(b)
    return flow


def draws_of(latent, x, count=400_000):
    """(S, K, N)."""
    mean, variance = (moment.detach().numpy() for moment in latent.marginals(x))
    return np.random.default_rng(0).normal(mean, np.sqrt(variance), size=(count, *mean.shape))


@torch.no_grad()
def test_inducing_points_at_the_data_give_scikit_learns_exact_gp():
    (x, y), (x_new, _) = problem(15), problem(30, seed=1)
    exact = GaussianProcessRegressor(KERNEL, alpha=NOISE, optimizer=None).fit(x, y)
    model = Model(at_the_optimum(x, y), Gaussian(NOISE, 0))
    bound = model.elbo(*tensors(x, y), len(y), nodes=20).item()
    assert bound == pytest.approx(exact.log_marginal_likelihood_value_, abs=1e-5)
    mean, deviation = exact.predict(x_new, return_std=True)
    ours = predictive.mixture(model, torch.tensor(x_new), draws=0)
    np.testing.assert_allclose(ours.means[0], mean, atol=1e-6)
    np.testing.assert_allclose(ours.variances[0], deviation**2 + NOISE, atol=1e-6)


@pytest.mark.parametrize(
    "kernel",
    [
        "rbf",
        "matern32",
        gpytorch.kernels.PeriodicKernel(active_dims=[1]) + make_kernel("rbf", 2, 1),
    ],
    ids=["rbf", "matern32", "own"],
)
def test_marginals_kl_and_their_gradients_are_gpytorchs(kernel):
    (z, _), (x, _) = problem(6), problem(9, seed=1)
    latent, x = shaken(latent_gp(z, outputs=3, kernel=kernel)), torch.tensor(x)
    joint = latent(x)
    theirs = joint.mean, joint.variance, latent.variational_strategy.kl_divergence().sum()
    ours = *latent.marginals(x), latent.kl()
    torch.testing.assert_close(ours, theirs)
    gradients = [
        torch.autograd.grad(sum(part.square().sum() for part in parts), list(latent.parameters()))
        for parts in (ours, theirs)
    ]
    torch.testing.assert_close(*gradients)


@torch.no_grad()
def test_the_fused_kernel_is_gpytorchs():
    z, x = tensors(problem(6)[0], problem(9, seed=1)[0])
    ours = shaken(make_kernel("rbf", 2, 2.0))
    plain = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel(ard_num_dims=2)).double()
    plain.load_state_dict(ours.state_dict())
    torch.testing.assert_close(covariances(ours, z, x), covariances(plain, z, x))
    torch.testing.assert_close(variances(ours, x).expand(9), variances(plain, x))


@pytest.mark.parametrize("warp", [None, SAL])
def test_the_collapsed_bound_is_the_elbo_at_its_best_q(warp, monkeypatch):
    monkeypatch.setattr(collapsed, "CHUNK", 15)
    x, y = problem(40)
    model = Model(latent_gp(x[:7]), Gaussian(NOISE, 0, warp and shaken(chain(warp, True))))
    x, y = tensors(x, y)
    per_row = collapsed.set_best_q(model.latent, model.likelihood, x, y)
    elbo = model.elbo(x, y, 40, nodes=20)
    assert 40 * per_row == pytest.approx(elbo.item())
    for gradient in torch.autograd.grad(elbo, model.latent.q_u, retain_graph=True):
        assert gradient.abs().max() < 1e-8
    others = [model.latent.z, *model.likelihood.parameters()]
    bound = collapsed.collapsed_bound(model.latent, model.likelihood, x, y)[0]
    torch.testing.assert_close(*(torch.autograd.grad(b, others) for b in (bound, elbo)))


@torch.no_grad()
@pytest.mark.parametrize(("flows", "warp"), [([SAL], None), ([], SAL), ([SAL], SAL)])
def test_an_identity_flow_gives_the_sparse_gp(flows, warp):
    x, y = problem(15)
    latent = at_the_optimum(x[:12], y[:12])
    sparse = Model(latent, Gaussian(NOISE, 0))
    other = Model(latent, Gaussian(NOISE, 0, warp and chain(warp, True)), list(map(chain, flows)))
    x, y = tensors(x, y)
    torch.testing.assert_close(other.elbo(x, y, 15, nodes=8), sparse.elbo(x, y, 15, nodes=8))
    densities = [predictive.log_density(m, x[:12], y[:12], draws=0) for m in (sparse, other)]
    torch.testing.assert_close(*densities)


@torch.no_grad()
def test_correlated_rows_are_scored_one_by_one():
    """The two have variance 1 and correlation 0.9, so their joint NLL would be 0.7669 a row."""
    latent = latent_gp(np.array([[100.0]]))
    latent.kernel.outputscale = 0.9
    x, y = tensors(np.zeros((2, 1)), np.ones(2))
    densities = predictive.log_density(Model(latent, Gaussian(0.1, 0)), x, y, draws=0)
    np.testing.assert_allclose(-densities, 1.4189, atol=5e-5)


def test_minibatches_average_to_the_whole_bound():
    x, y = problem(40)
    model = Model(at_the_optimum(x[:5], y[:5]), Gaussian(NOISE, 0), [sal(0.3, 1.2)])
    x, y = tensors(x, y)
    halves = model.elbo(x[:20], y[:20], 40, 20) + model.elbo(x[20:], y[20:], 40, 20)
    torch.testing.assert_close(halves / 2, model.elbo(x, y, 40, 20))


@torch.no_grad()
def test_quadrature_agrees_with_monte_carlo_under_both_flows():
    x, y = problem(10)
    warp = chain(["affine", "softplus"], invertible=True)
    model = Model(at_the_optimum(x, y), Gaussian(NOISE, 0, warp), [sal(0.3, 1.4)])
    z = np.sinh(1.4 * np.arcsinh(y) - 0.3)
    x, positive = tensors(x + 0.2, np.logaddexp(0, z))
    g = np.sinh(1.4 * np.arcsinh(draws_of(model.latent, x)[:, 0]) - 0.3)
    log_densities = norm.logpdf(z, g, NOISE**0.5) + np.logaddexp(0, -z)  # eq. 5.30
    expected = model.elbo(x, positive, 10, nodes=20) + model.latent.kl()
    assert expected.item() == pytest.approx(log_densities.mean(0).sum(), abs=0.05)
    density = predictive.log_density(model, x, positive, draws=0).exp()
    np.testing.assert_allclose(density, np.exp(log_densities).mean(0), rtol=0.01)


@torch.no_grad()
@pytest.mark.parametrize("flows", [[], [sal(0.3, 1.4)]], ids=["plain", "transformed"])
def test_probit_agrees_with_monte_carlo(flows):
    x, y = problem(6)
    model = Model(shaken(latent_gp(x[:3])), Probit(), flows)
    x, labels = tensors(x, (y > 0).astype(int))
    f = draws_of(model.latent, x)[:, 0]
    g = np.sinh(1.4 * np.arcsinh(f) - 0.3) if flows else f
    probs = predictive.log_probs(model, x, draws=0).exp()
    np.testing.assert_allclose(probs[1], norm.cdf(g).mean(0), atol=0.003)
    expected = model.elbo(x, labels, 6, nodes=100) + model.latent.kl()
    by_draws = norm.logcdf(np.where(y > 0, g, -g)).mean(0).sum()
    assert expected.item() == pytest.approx(by_draws, rel=0.01)


@torch.no_grad()
def test_softmax_agrees_with_monte_carlo():
    x, _ = problem(4)
    flows = [sal(a, 1) for a in (-0.5, 0, 0.5)]
    model = Model(shaken(latent_gp(x[:3], outputs=3)), Softmax(3), flows)
    x, labels = tensors(x, np.array([0, 2, 1, 2]))
    g = np.sinh(np.arcsinh(draws_of(model.latent, x, 100_000)) - np.array([[-0.5], [0], [0.5]]))
    with seeded(0):
        expected = model.elbo(x, labels, 4, nodes=50_000) + model.latent.kl()
        probs = predictive.log_probs(model, x, draws=0, nodes=50_000).exp()
    by_draws = softmax(g, axis=1)
    np.testing.assert_allclose(probs, by_draws.mean(0), atol=0.01)
    assert expected.item() == pytest.approx(
        np.log(by_draws[:, labels, range(4)]).mean(0).sum(), 0.02
    )


@torch.no_grad()
def test_a_deep_gp_integrates_over_its_hidden_layer():
    z = np.linspace(-2, 2, 4)[:, None]
    inner, last = shaken(latent_gp(z)), shaken(latent_gp(z), seed=1)
    model = Model(DeepGP([HiddenLayer(inner, torch.eye(1).double())], last), Gaussian(NOISE, 0))
    x, y = tensors(np.array([[0.7]]), np.array([0.2]))
    mean, variance = (moment.item() for moment in inner.marginals(x))

    def density(h):
        m, v = (moment.item() for moment in last.marginals(torch.tensor([[h]]).double()))
        return norm.pdf(h, 0.7 + mean, variance**0.5) * norm.pdf(0.2, m, (v + NOISE) ** 0.5)

    with seeded(0):
        ours = predictive.log_density(model, x, y, draws=500).exp().item()
    assert ours == pytest.approx(quad(density, -8, 8, points=[0.7 + mean])[0], rel=0.05)
    torch.testing.assert_close(model.latent.kl(), inner.kl() + last.kl())


def test_a_narrowing_layer_keeps_the_leading_directions():
    x = torch.tensor(np.random.default_rng(0).normal(size=(2000, 3)) * [1, 9, 3])
    np.testing.assert_allclose(linear_mean(x, 2).abs(), [[0, 0], [1, 0], [0, 1]], atol=0.05)


@torch.no_grad()
@pytest.mark.parametrize("kind", [Networks, MeanFieldNetworks])
def test_networks_have_one_distribution_in_training_and_prediction(kind):
    with seeded(0):
        networks, x = kind(2, [3, 20], "relu", 0.3), torch.randn(1, 3)
        trained = networks(x.expand(4000, 3))
        point = networks.eval()(x)[:, 0]
        networks.is_sampled = True
        predicted = torch.cat([networks(x) for _ in range(1500)], 1)
    torch.testing.assert_close(trained.std(1), predicted.std(1), rtol=0.08, atol=0)
    for draws in (trained, predicted):
        assert ((draws.mean(1) - point).abs() < 0.1 * draws.std(1)).all()


def test_mean_field_weights_pay_their_kl_in_the_bound():
    x, y = problem(10)
    flow = chain(SAL)
    flow.networks = MeanFieldNetworks(2, [2, 4], "tanh", 0.5).double()
    model = Model(latent_gp(x[:3]), Gaussian(NOISE, 0), [flow])
    normal = torch.distributions.Normal
    kl = sum(
        torch.distributions.kl_divergence(normal(mean, np.exp(-5.0)), normal(0, 1)).sum()
        for mean in [*flow.networks.weights, *flow.networks.biases]
    )
    torch.testing.assert_close(-model.elbo(*tensors(x, y), 0, 8), model.latent.kl() + kl)


@torch.no_grad()
def test_merging_ten_thousand_components_keeps_the_density():
    x, y = problem(30)
    flow = chain(SAL)
    with seeded(0):
        flow.networks = Networks(2, [2, 20], "tanh", 0.5).double()
        flow.networks.biases[-1][1] += 1
        model = Model(at_the_optimum(x, y), Gaussian(NOISE, 0), [flow])
        many = predictive.mixture(model, torch.tensor(x + 0.1), draws=100)
    few = predictive.merged(many)
    assert (len(many.means), len(few.means)) == (10_000, predictive.BINS)
    for z in tensors(y, y + 1):
        torch.testing.assert_close(few.log_density(z), many.log_density(z), atol=1e-4, rtol=1e-3)


def test_jitter_is_the_least_that_works_and_is_bounded():
    z = np.array([[0.0], [1], [1]])
    apart, repeated = latent_gp(z[:2]), latent_gp(np.repeat(z, 5, axis=0))
    for latent in (apart, repeated):
        latent.marginals(torch.tensor(z))
    assert (apart.most_jitter, repeated.most_jitter) == (0, 1e-8)
    with pytest.raises(NumericalFailure, match=r"jitter of 0\.0001"):
        latent_gp(z * np.nan).marginals(torch.tensor(z))


@torch.no_grad()
def test_with_marks_of_gaps_the_collapsed_bound_is_the_exact_gp_of_unequal_noises():
    x, y = problem(12)
    x = np.c_[x, np.arange(12) % 3 == 0]
    likelihood = Gaussian(NOISE, 0, marks=1)
    likelihood.log_gap_noise.fill_(np.log(0.7))
    exact = GaussianProcessRegressor(KERNEL, alpha=NOISE + 0.7 * x[:, 2], optimizer=None).fit(x, y)
    model = Model(latent_gp(x), likelihood)
    bound = 12 * collapsed.set_best_q(model.latent, likelihood, *tensors(x, y))
    assert bound == pytest.approx(exact.log_marginal_likelihood_value_, abs=1e-5)
    assert model.elbo(*tensors(x, y), 12, nodes=1).item() == pytest.approx(bound, abs=1e-5)
