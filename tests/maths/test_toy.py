import pytest
import torch
from scipy.stats import multivariate_normal

from calibrant.metrics import Categorical, accuracy, ece
from calibrant.nn import hmc
from calibrant.nn.tensors import seeded
from calibrant.thesis.toy import problem
from calibrant.thesis.toy.inference import METHODS

MEAN = torch.tensor([1.0, -2.0]).double()
COVARIANCE = torch.tensor([[1.0, 0.6], [0.6, 0.5]]).double()


def gaussian(position):
    offset = position - MEAN
    return (offset @ COVARIANCE.inverse() * offset).sum(1) / 2


def test_hmc_recovers_a_known_gaussian():
    with seeded(0):
        chains = hmc.sample(gaussian, 3 * torch.randn(100, 2).double(), warm_up=150, draws=150)
    draws = chains.draws.flatten(0, 1)
    torch.testing.assert_close(draws.mean(0), MEAN, atol=0.03, rtol=0)
    torch.testing.assert_close(draws.T.cov(), COVARIANCE, atol=0.04, rtol=0)
    # A rejection leaves its chain where it was.
    moved = (chains.draws.diff(dim=0) != 0).any(-1).double().mean().item()
    assert chains.acceptance == pytest.approx(moved, abs=0.01)
    assert 0.7 < chains.acceptance < 0.95
    assert hmc.r_hat(chains.draws).max() < 1.05


def test_leapfrog_is_reversible():
    start, size = torch.ones(1, 2).double(), torch.tensor(0.2).double()
    position, momentum = hmc.leapfrog(gaussian, start, start, size, steps=7)
    assert not torch.allclose(position, start)
    torch.testing.assert_close(
        hmc.leapfrog(gaussian, position, -momentum, size, 7), (start, -start)
    )


def test_r_hat_notices_chains_that_are_apart_or_drifting():
    with seeded(0):
        draws = torch.randn(1000, 4, 3)
    draws[:, 0, 1] += 2
    draws[:, :, 2] += torch.linspace(0, 4, 1000)[:, None]
    mixed, apart, drifting = hmc.r_hat(draws).tolist()
    assert mixed == pytest.approx(1, abs=0.01)
    assert min(apart, drifting) > 1.2


def test_the_true_posterior_is_bayess_rule():
    pairs = zip(problem.MEANS, problem.DEVIATIONS, strict=True)
    densities = torch.tensor([multivariate_normal(m, s**2).pdf([0.2, -1]) for m, s in pairs])
    found = problem.true_log_probs(torch.tensor([[0.2, -1]])).exp()[0]
    torch.testing.assert_close(found, (densities / densities.sum()).float())


def test_the_three_methods_agree_where_the_rows_far_outnumber_the_weights():
    with seeded(0):
        x, y = problem.draw_rows(600)
        steps = {"hmc": 200, "map": 1000, "mfvilr": 300}
        fits = {
            name: METHODS[name](problem.Architecture(0, 16), x, y, steps[name]) for name in METHODS
        }
    exact = fits["hmc"].log_probs(x).exp()
    for name in ("map", "mfvilr"):
        assert (fits[name].log_probs(x).exp() - exact).abs().mean() < 0.015
    assert fits["hmc"].diagnostics["r_hat_predictions"] < 1.1


@pytest.mark.parametrize(("hidden", "published"), [(0, (0.83, 0.29)), (25, (0.85, 0.26))])
def test_the_papers_map_is_that_of_a_prior_weighed_against_the_mean_likelihood(hidden, published):
    with seeded(0):
        (x, y), (at, labels) = problem.draw_problem()
        fit = METHODS["map"](problem.Architecture(hidden, 16 / len(y)), x, y, 300)
    prediction = Categorical(fit.log_probs(at).double().log_softmax(1).numpy())
    found = [metric(prediction, labels.numpy()) for metric in (accuracy, ece)]
    assert found == pytest.approx(published, abs=0.03)
