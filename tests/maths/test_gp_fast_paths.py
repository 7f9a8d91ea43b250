"""Each quick way of fitting a GP gives the plain way's answer."""

import copy

import numpy as np
import pytest
import torch
from sklearn.base import clone

from calibrant.gp import SVGPRegressor, TGPRegressor
from calibrant.gp.collapsed import Statistics
from calibrant.gp.latent import inducing_points
from calibrant.gp.likelihoods import Gaussian
from calibrant.gp.recipes import THESIS, TUNED
from calibrant.gp.transform import chain
from calibrant.nn.tensors import seeded
from tests.maths.gp_helpers import latent_gp, problem, shaken

SPLITS = [np.arange(start, start + 30) for start in (0, 15, 30)]


def test_the_hand_made_gradients_are_those_of_finite_differences():
    with seeded(0):
        root, k_zx, t = (torch.randn(shape, dtype=torch.float64) for shape in [(3, 3), (3, 5), 5])
    given = [each.requires_grad_() for each in (root + 3 * torch.eye(3), k_zx, t)]
    assert torch.autograd.gradcheck(Statistics.apply, given)


@pytest.mark.parametrize("warp", [None, ["sinh_arcsinh", "affine"]])
def test_the_closed_form_of_the_expected_likelihood_is_the_quadratures(warp):
    likelihood = Gaussian(0.3, 0, warp and shaken(chain(warp, True)))
    x, y = map(torch.tensor, problem(20))
    mean, variance = x[:, 0], x[:, 1].square()
    f, weights = likelihood.nodes(mean[None], variance[None], 20)
    expected = (weights @ likelihood.log_density(y, f)).mean()
    torch.testing.assert_close(likelihood.mean_expected_log_density(y, mean, variance), expected)


def test_variances_in_float32_and_their_gradients_are_those_in_float64():
    x = torch.tensor(problem(50, seed=1)[0])
    plain = shaken(latent_gp(problem(25)[0], outputs=2), size=0.05)
    quick = copy.deepcopy(plain)
    quick.working_dtype = torch.float32
    found = [latent.marginals(x)[1] for latent in (quick, plain)]
    assert not torch.equal(*found)
    torch.testing.assert_close(*found, atol=1e-5, rtol=0)
    slopes = [torch.autograd.grad(v.sum(), g.z) for v, g in zip(found, (quick, plain), strict=True)]
    torch.testing.assert_close(*slopes, atol=1e-3, rtol=1e-3)
    assert torch.equal(*(latent.eval().marginals(x)[1] for latent in (quick, plain)))


def test_the_tuned_recipes_nodes_give_the_bound_of_the_thesiss():
    x, y = problem(150)
    fit = TGPRegressor(inducing=15, epochs=60).fit(x, np.exp(y))
    data = fit._standardised(x), fit._learn_targets(np.exp(y), TUNED)
    few, many = (fit.model_.elbo(*data, 150, each.nodes).item() for each in (TUNED, THESIS))
    assert few != many
    assert few / 150 == pytest.approx(many / 150, abs=1e-3)


def test_a_stack_of_splits_gives_the_fit_of_each_alone():
    x, y = problem(60)
    svgp = SVGPRegressor(inducing=4, recipe="thesis", epochs=60, hold_noise=0.5)
    for fit, rows in zip(svgp.fit_as_stack(x, y, SPLITS), SPLITS, strict=True):
        alone = clone(svgp).fit(x[rows], y[rows])
        assert (fit.elbo_, fit.steps_) == (pytest.approx(alone.elbo_, rel=1e-8), 60)
        densities = [each.predict_distribution(x).log_density(y) for each in (fit, alone)]
        np.testing.assert_allclose(*densities, rtol=1e-7)


def test_splits_go_one_by_one_if_any_has_trouble_of_its_own():
    x, y = problem(60)
    svgp = SVGPRegressor(inducing=4, recipe="thesis", epochs=2)
    assert len(svgp.fit_as_stack(x, y, SPLITS)) == 3
    few_distinct = np.where(np.arange(60)[:, None] < 30, x[np.arange(60) % 2], x)
    assert svgp.fit_as_stack(few_distinct, y, SPLITS) == []
    assert svgp.fit_as_stack(x, y, [*SPLITS, np.arange(31)]) == []
    assert svgp.set_params(length_scale=1e9).fit_as_stack(x, y, SPLITS) == []  # needs jitter


def test_a_sample_places_inducing_points_unless_it_misses_rare_rows():
    x = torch.zeros(1000, 1)
    x[:4, 0] = torch.arange(1.0, 5)
    with seeded(0):
        assert len(inducing_points(x, 3, 1, most_rows=10).unique()) == 3
        halves = inducing_points(torch.rand(5000, 1), 2, 1, most_rows=500).sort(0).values
    np.testing.assert_allclose(halves[:, 0], [0.25, 0.75], atol=0.06)
