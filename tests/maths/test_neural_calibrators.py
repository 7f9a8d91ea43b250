import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.metrics import log_loss
from torch.distributions import Normal, kl_divergence

import calibrant
from calibrant.calibrators import MFVI, MFVILR, BayesianLinear, NetworkEnsemble, TemperatureScaling
from calibrant.calibrators.ensemble import Members, adversarial_loss
from calibrant.errors import InputError, NumericalFailure
from calibrant.metrics import Categorical, ece
from calibrant.nn.mean_field import Noise, objective, posteriors, published_network, total_kl
from calibrant.nn.tensors import seeded
from tests.helpers import overconfident

TUNED = [MFVI, MFVILR, BayesianLinear, NetworkEnsemble]
BRIEF_THESIS = {
    "recipe": "thesis",
    "hidden": [8],
    "samples": 2,
    "draws": 12,
    "max_accuracy_loss": 1,
}


@pytest.mark.parametrize("learned", [False, True])
def test_kl_matches_torch_distributions(learned):
    expected = 0
    with seeded(0):
        network = published_network([3, 5, 3], random_bias=True)
        for layer in network.layers:
            prior = Normal(0, 1)
            if learned:  # of each output unit, for its weights and its bias alike
                layer.learn_prior()
                mean, log_variance = torch.randn(2, *layer.bias.shape)
                layer.bias.prior_mean.data, layer.bias.prior_log_variance.data = mean, log_variance
                prior = Normal(mean, (log_variance / 2).exp())
            for q in (layer.weight, layer.bias):
                expected += kl_divergence(Normal(q.mean, q.variance.sqrt()), prior).sum()
    assert len(posteriors(network)) == 4
    torch.testing.assert_close(total_kl(network), expected)


@torch.no_grad()
def test_both_reparameterisations_agree_in_expectation():
    with seeded(0):
        network, x, y = published_network([3, 5, 2]), torch.randn(4, 3), torch.tensor([0, 1, 1, 0])
        noises = [Noise(100_000, local) for local in (False, True)]
        shared, local = (network(x, noise) for noise in noises)
        bounds = [objective(network, x, y, noise, beta=0) for noise in noises]
        one_by_one = torch.stack([network(x, None) for _ in range(3000)])
    assert ((shared.mean(0) - local.mean(0)).abs() < 0.02 * local.std(0)).all()
    assert ((one_by_one.mean(0) - local.mean(0)).abs() < 0.08 * local.std(0)).all()
    torch.testing.assert_close(shared.std(0), local.std(0), rtol=0.03, atol=0)
    torch.testing.assert_close(*bounds, rtol=0.02, atol=0)


@pytest.mark.parametrize("local", [False, True])
def test_only_the_local_reparameterisation_gives_equal_rows_different_noise(local):
    first, second = published_network([3, 3])(torch.ones(2, 3), Noise(5, local)).unbind(1)
    assert torch.allclose(first, second) != local


def test_the_objective_is_a_mean_over_rows_plus_the_undivided_kl():
    z, y = overconfident(30)
    with seeded(0):
        network = published_network([4, 4]).double()
    (layer,) = network.layers
    for posterior in (layer.weight, layer.bias):
        torch.nn.init.constant_(posterior.log_variance, -60)
    mean_loss = log_loss(y, softmax(z / 9 @ layer.weight.mean.detach().numpy(), axis=1))
    value = objective(network, torch.tensor(z / 9), torch.tensor(y), Noise(3, local=True), beta=0.1)
    assert value.item() == pytest.approx(mean_loss + 0.1 * total_kl(network).item())


@pytest.mark.parametrize("method", TUNED)
def test_a_tuned_network_removes_a_bias_that_no_temperature_can(method):
    rows, (z, y) = overconfident(2000, bias=3), overconfident(5000, seed=1, bias=3)
    loss = log_loss(y, method().fit(*rows).predict_proba(z))
    ideal = log_loss(y, softmax(z / 3 - [3, 0, 0, 0], axis=1))
    assert loss < 1.06 * ideal < 0.9 * log_loss(y, TemperatureScaling().fit(*rows).predict_proba(z))


@pytest.mark.parametrize("method", TUNED)
def test_a_tuned_network_keeps_a_temperature_that_is_enough(method):
    rows, (z, y) = overconfident(500), overconfident(5000, seed=1)
    scaled = log_loss(y, TemperatureScaling().fit(*rows).predict_proba(z))
    assert log_loss(y, method().fit(*rows).predict_proba(z)) < 1.005 * scaled


@pytest.mark.parametrize("method", [MFVI, MFVILR])
def test_the_thesis_recipe_fits_on_train_and_chooses_draws_on_held_out_rows(method):
    (z, y), train = overconfident(300), overconfident(500, seed=1)
    settings = BRIEF_THESIS | {"stages": [(5, 0.05)]}
    fitted = method(**settings).fit(z, y, train=train)
    other = method(**settings).fit(z, y[::-1], train=train)
    torch.testing.assert_close(fitted.network_.state_dict(), other.network_.state_dict())
    assert not fitted.split_calibration_rows_
    assert method(**settings).fit(z, y).split_calibration_rows_

    chosen, errors = fitted.draws_, []
    for fitted.draws_ in range(1, 13):
        errors.append(ece(Categorical(fitted.predict_log_proba(z)), y))
    assert chosen == 1 + np.argmin(errors)


def test_halving_the_calibration_rows_keeps_groups_whole():
    (z, y), groups = overconfident(40), np.arange(40) % 2

    def weights(labels):
        fitted = MFVILR(**BRIEF_THESIS, stages=[(1, 0.05)]).fit(z, labels, groups=groups)
        return torch.nn.utils.parameters_to_vector(fitted.network_.parameters())

    # The network is fitted to one of the two groups, so the other's labels cannot change it.
    unmoved = [torch.equal(weights(y), weights(np.where(groups == g, 3 - y, y))) for g in (0, 1)]
    assert sorted(unmoved) == [False, True]


def test_a_checkpoint_stops_part_way_through_the_full_schedule():
    rows = overconfident(100)

    def weights(stages, **settings):
        fitted = MFVILR(**BRIEF_THESIS, stages=stages, **settings).fit(*rows, train=rows)
        return torch.nn.utils.parameters_to_vector(fitted.network_.parameters())

    # The second of four decaying epochs has three quarters of the rate.
    stopped = weights([(2, 0.05), (4, 0.04)], checkpoint=4)
    torch.testing.assert_close(stopped, weights([(2, 0.05), (1, 0.04), (1, 0.03)]))
    assert not torch.allclose(stopped, weights([(2, 0.05), (2, 0.04)]))
    with pytest.raises(InputError, match="past the 6 epochs"):
        weights([(2, 0.05), (4, 0.04)], checkpoint=7)


def test_a_learned_prior_moves_towards_the_posterior(tmp_path):
    rows, settings = overconfident(100), BRIEF_THESIS | {"stages": [(10, 0.1)], "beta": 1e-3}
    fixed, learned = (MFVILR(**settings, learn_prior=b).fit(*rows) for b in (False, True))
    assert total_kl(learned.network_) < total_kl(fixed.network_)
    assert learned.parameters_ - fixed.parameters_ == 2 * (8 + 4)  # a pair for each unit
    calibrant.save(learned, tmp_path / "model")
    found = calibrant.load(tmp_path / "model").predict_proba(rows[0])
    np.testing.assert_array_equal(found, learned.predict_proba(rows[0]))


def test_a_diverged_fit_is_a_numerical_failure():
    with pytest.raises(NumericalFailure, match="in epoch"):
        MFVILR(stages=[(5, 1e6)]).fit(*overconfident(50))


def test_the_adversarial_loss_matches_its_closed_form_for_a_linear_model():
    z, y = overconfident(20)
    with seeded(0):
        network = Members(1, [4, 4]).double()
    W, radius = network.weights[0][0].detach().numpy(), np.array([0.1, 0.2, 0.3, 0.4])
    slope = (softmax(z @ W, axis=1) - np.eye(4)[y]) @ W.T
    expected = sum(log_loss(y, softmax(x @ W, axis=1)) for x in (z, z + radius * np.sign(slope)))
    loss = adversarial_loss(
        network, torch.tensor(z[None]), torch.tensor(y[None]), torch.tensor(radius)
    )
    assert loss.item() == pytest.approx(expected)


def test_an_ensemble_averages_the_probabilities_of_different_members():
    z, y = overconfident(100)
    fitted = NetworkEnsemble(
        recipe="thesis", members=3, stages=[(2, 0.01)], max_accuracy_loss=1
    ).fit(z, y)
    members = fitted.network_(torch.tensor(z)).softmax(-1).numpy()
    np.testing.assert_allclose(fitted.predict_proba(z), members.mean(axis=0))
    assert members.shape == (3, 100, 4)
    assert members.std(axis=0).mean() > 0.01


def test_adversarial_training_makes_an_ensemble_less_sure():
    z, y = overconfident(200)
    fits = (NetworkEnsemble(recipe="thesis", stages=[(20, 0.01)], epsilon=e) for e in (0, 0.1))
    plain, adversarial = (fit.fit(z, y).predict_proba(z).max(axis=1).mean() for fit in fits)
    assert adversarial < plain - 0.05
