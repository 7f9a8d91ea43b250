from functools import partial

import numpy as np
import pytest
import torch
from scipy.stats import norm
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel
from sklearn.model_selection import cross_val_score

from calibrant.errors import InputError
from calibrant.gp import BATGPRegressor, PETGPRegressor, SVGPRegressor
from calibrant.gp.flows import Affine, SinhArcsinh, TanhSteps
from calibrant.gp.latent import LatentGP
from calibrant.gp.models import SparseGP, TransformedGP
from calibrant.gp.transform import Transform, dropout_network
from calibrant.metrics import GaussianMixture, nll
from calibrant.registry.catalogue import Catalogue
from calibrant.tensors import seeded

MODELS = [entry.load() for entry in Catalogue().entries("gp")]
KERNEL, NOISE = ConstantKernel(2.0) * RBF(2.0), 0.05  # the published starting values


def problem(rows, seed=0):
    random = np.random.default_rng(seed)
    x = 3 * random.normal(size=(rows, 2))
    return x, np.sin(x[:, 0]) + 0.2 * random.normal(size=rows)


def latent_at_the_optimum(x, y):
    """Inducing points at the data, with the whitened q(u) that makes the bound tight."""
    root = np.linalg.cholesky(KERNEL(x))
    covariance = np.linalg.inv(np.eye(len(x)) + root.T @ root / NOISE)
    latent = LatentGP(torch.tensor(x))
    q_u = latent.variational_strategy._variational_distribution
    q_u.variational_mean.data = torch.tensor(covariance @ root.T @ y / NOISE)
    q_u.chol_variational_covar.data = torch.tensor(np.linalg.cholesky(covariance))
    return latent


def predictive(model, x, draws=0):
    with torch.no_grad():
        return GaussianMixture(*(part.numpy() for part in model.predict(torch.tensor(x), draws)))


def sal(a, b):
    element = SinhArcsinh()
    element.a.data.fill_(a)
    element.b.data.fill_(b)
    return Transform([element, Affine()]).double()


def test_inducing_points_at_the_data_give_scikit_learns_exact_gp():
    (x, y), (x_new, _) = problem(15), problem(30, seed=1)
    exact = GaussianProcessRegressor(KERNEL, alpha=NOISE, optimizer=None).fit(x, y)
    model = SparseGP(latent_at_the_optimum(x, y), noise_floor=0)
    bound = model.elbo(torch.tensor(x), torch.tensor(y), len(y)).item()
    assert bound == pytest.approx(exact.log_marginal_likelihood_value_, abs=1e-5)
    mean, deviation = exact.predict(x_new, return_std=True)
    ours = predictive(model, x_new)
    np.testing.assert_allclose(ours.mean, mean, atol=1e-6)
    np.testing.assert_allclose(ours.scales[:, 0] ** 2, deviation**2 + NOISE, atol=1e-6)


def test_an_identity_flow_gives_the_sparse_gp():
    x, y = problem(15)
    latent = latent_at_the_optimum(x[:12], y[:12])
    sparse, transformed = SparseGP(latent, 0), TransformedGP(latent, 0, sal(0, 1), nodes=20)
    batch = torch.tensor(x), torch.tensor(y), len(y)
    torch.testing.assert_close(transformed.elbo(*batch), sparse.elbo(*batch))
    densities = [predictive(m, x[:12]).log_density(y[:12]) for m in (sparse, transformed)]
    np.testing.assert_allclose(*densities, atol=1e-8)


def test_minibatches_average_to_the_whole_bound():
    x, y = problem(40)
    model = SparseGP(latent_at_the_optimum(x[:5], y[:5]), 0)
    x, y = torch.tensor(x), torch.tensor(y)
    halves = model.elbo(x[:20], y[:20], 40) + model.elbo(x[20:], y[20:], 40)
    torch.testing.assert_close(halves / 2, model.elbo(x, y, 40))


@torch.no_grad()
def test_quadrature_agrees_with_monte_carlo():
    x, y = problem(10)
    model = TransformedGP(latent_at_the_optimum(x, y), 0, sal(0.3, 1.4), nodes=20)
    x_new = torch.tensor(x + 0.2)
    mean, variance = (moment.numpy() for moment in model.latent.marginals(x_new))
    f = np.random.default_rng(0).normal(mean, np.sqrt(variance), size=(400_000, 10))
    g = np.sinh(1.4 * np.arcsinh(f) - 0.3)
    squared_error = model.expected_squared_error(x_new, torch.tensor(y))
    np.testing.assert_allclose(squared_error, ((y - g) ** 2).mean(0), rtol=0.01)
    density = np.exp(predictive(model, x + 0.2).log_density(y))
    np.testing.assert_allclose(density, norm.pdf(y, g, NOISE**0.5).mean(0), rtol=0.02)


@torch.no_grad()
def test_tanh_steps_follow_their_formula():
    with seeded(0):
        flow, f = TanhSteps(terms=3), torch.randn(4, 5)
    terms = zip(flow.a, flow.b.exp().log1p(), flow.c, flow.d.exp().log1p(), strict=True)
    expected = f + sum(a + b * torch.tanh((f - c) / d) for a, b, c, d in terms)
    torch.testing.assert_close(flow(f), expected)


def test_the_first_element_is_applied_first():
    flow = sal(0.5, 1)
    flow.elements[1].d.data.fill_(3)
    assert flow(torch.zeros(1, 1).double()).item() == pytest.approx(3 * np.sinh(-0.5))


def test_step_flows_are_brought_to_the_identity():
    grid = torch.linspace(-3, 4, 200).double()
    with seeded(0):
        flow = Transform([e for _ in range(3) for e in (TanhSteps(), Affine())]).double()
    before = (flow(grid[None]) - grid).abs().mean()
    flow.start_at_identity(grid, steps=300)
    assert (flow(grid[None]) - grid).abs().mean() < 0.1 < 1 < before


@pytest.mark.parametrize(("steps", "tolerance"), [(0, 1e-12), (300, 0.1)])
def test_input_dependent_flows_start_at_the_identity(steps, tolerance):
    flow = sal(0, 1)
    with seeded(0):
        x, f = torch.randn(50, 2).double(), torch.randn(3, 50).double()
        flow.depend_on(x, partial(dropout_network, 2, [25], "tanh", 0.5), steps)
    assert [list(networks) for networks in flow.networks] == [["a", "b"], []]
    assert (flow.eval()(f, x) - f).abs().mean() < tolerance


def test_petgp_is_batgps_fit_with_dropout_off():
    x, y = problem(60)
    bayesian, point = (m(inducing=5, epochs=30).fit(x, y) for m in (BATGPRegressor, PETGPRegressor))
    torch.testing.assert_close(point.model_.state_dict(), bayesian.model_.state_dict())
    draws = bayesian.predict_distribution(x).means.reshape(60, 100, 100)
    assert (draws.std(axis=1) > 0).all()
    first = point.predict_distribution(x).means
    np.testing.assert_array_equal(point.set_params(seed=1).predict_distribution(x).means, first)


@pytest.mark.parametrize("model", MODELS)
def test_every_model_repeats_and_predicts_in_the_targets_units(model):
    x, y = problem(60)
    estimator = model(inducing=5, epochs=20)
    plain = clone(estimator).fit(x, y).predict_distribution(x)
    np.testing.assert_array_equal(clone(estimator).fit(x, y).predict(x), plain.mean)
    np.testing.assert_allclose(clone(estimator).fit(x, y).predict(x[7:8]), plain.mean[7:8])
    scaled = clone(estimator).fit(50 * x, 1000 * y + 7).predict_distribution(50 * x)
    np.testing.assert_allclose(scaled.mean, 1000 * plain.mean + 7, atol=0.1)
    assert nll(scaled, 1000 * y + 7) == pytest.approx(nll(plain, y) + np.log(1000), abs=1e-3)


@pytest.mark.parametrize("model", MODELS)
def test_every_model_learns_under_cross_validation(model):
    assert cross_val_score(model(inducing=15), *problem(200), cv=2).min() > 0.7


def test_repeated_rows_a_constant_column_and_no_noise_still_fit():
    x = np.column_stack([np.repeat(np.arange(5.0), 10), np.full(50, 0.1)])
    with pytest.warns(UserWarning, match="5 distinct rows"):
        fitted = SVGPRegressor(inducing=20, epochs=300).fit(x, x[:, 0] ** 2)
    assert len(fitted.model_.latent.variational_strategy.inducing_points) == 5
    np.testing.assert_allclose(fitted.predict(x), x[:, 0] ** 2, atol=0.2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"flow": ["afine"]}, "Did you mean 'affine'"),
        ({"dropout": 1}, "less than 1"),
        ({"flow": ["affine"]}, "depend on the input"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        BATGPRegressor(**settings).fit(*problem(10))
