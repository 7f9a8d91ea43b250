import numpy as np
import pytest
import torch
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.metrics import log_loss
from torch.distributions import Normal, kl_divergence

from calibrant.calibrators import MFVILR, TemperatureScaling
from calibrant.calibrators.mean_field import Gaussian, published_network, total_kl
from calibrant.calibrators.mfvilr import objective
from calibrant.errors import InputError, NumericalFailure
from calibrant.metrics import Categorical, ece
from calibrant.registry.catalogue import Catalogue
from calibrant.tensors import seeded
from tests.helpers import CHECKOUT

BRIEFLY = {"mfvilr": {"stages": [(3, 0.01)], "draws": 20}}


def overconfident(rows, seed=0, bias=0.0):
    """Logits three times too large, for labels drawn from the true probabilities."""
    random = np.random.default_rng(seed)
    true = 2 * random.normal(size=(rows, 4))
    labels = (true + random.gumbel(size=true.shape)).argmax(1)
    return 3 * (true + np.array([bias, 0, 0, 0])), labels


@pytest.fixture(
    params=[
        (e, recipe) for e in Catalogue().entries("calibrator") for recipe in ("tuned", "thesis")
    ],
    ids=lambda param: f"{param[0].name}-{param[1]}",
)
def make(request):
    entry, recipe = request.param
    return lambda: entry.load()(recipe=recipe, **BRIEFLY.get(entry.name, {}))


def test_every_calibrator_keeps_the_contract(make):
    z, y = overconfident(200)
    original, stream = z.copy(), torch.get_rng_state()
    calibrator = make().fit(z, y)
    p = calibrator.predict_proba(z)
    assert p.shape == z.shape
    np.testing.assert_allclose(p.sum(axis=1), 1)
    np.testing.assert_array_equal(make().fit(z, y).predict_proba(z), p)
    np.testing.assert_allclose(calibrator.predict_proba(z[7:8]), p[7:8], rtol=1e-9)
    np.testing.assert_array_equal(z, original)
    assert torch.equal(torch.get_rng_state(), stream)


def test_every_calibrator_refuses_bad_input(make):
    z, y = overconfident(50)
    with pytest.raises(InputError, match="not fitted"):
        make().predict_proba(z)
    with pytest.raises(InputError, match=r"3 classes .* have 4"):
        make().fit(z, y).predict_proba(z[:, :3])
    z[5, 2] = np.nan
    with pytest.raises(InputError, match="row 5, column 2"):
        make().fit(z, y)


def test_a_misspelt_recipe_is_refused():
    with pytest.raises(InputError, match="'tuned' or 'thesis'"):
        MFVILR(recipe="thesys").fit(*overconfident(10))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("margin", "right"), [(1, 9), (1000, 9), (1e-3, 9), (4, 3)])
def test_temperature_matches_its_closed_form(margin, right, dtype):
    z = np.array([[margin, 0]] * (right + 1), dtype)
    fitted = TemperatureScaling().fit(z, [0] * right + [1])
    assert fitted.temperature_ == pytest.approx(margin / np.log(right))
    assert fitted.converged_


def test_temperature_minimises_scikit_learns_log_loss():
    z, y = overconfident(2000)
    best = minimize_scalar(lambda t: log_loss(y, softmax(z / t, axis=1)), bounds=(0.5, 10))
    assert TemperatureScaling().fit(z, y).temperature_ == pytest.approx(best.x, rel=1e-4)


@pytest.mark.parametrize(("labels", "warning"), [([0, 1], "no minimum"), ([1, 0], "chance")])
def test_temperature_without_a_minimum_warns_and_does_no_harm(labels, warning):
    z = np.array([[2.0, 0], [0, 2]])
    with pytest.warns(UserWarning, match=warning):
        fitted = TemperatureScaling().fit(z, labels)
    assert not fitted.converged_
    assert log_loss(labels, fitted.predict_proba(z)) <= log_loss(labels, softmax(z, axis=1)) + 1e-12


def test_temperature_reproduces_kull_et_al_2019():
    path = CHECKOUT.parent / "shared/data/logits/cifar10_densenet40.npz"
    if not path.exists():
        pytest.skip("the CIFAR-10 DenseNet-40 logits are not beside the checkout")
    data = np.load(path)
    fitted = TemperatureScaling().fit(data["val_logits"], data["val_labels"])
    prediction = Categorical(fitted.predict_log_proba(data["test_logits"]))
    assert ece(prediction, data["test_labels"]) == pytest.approx(0.009464, abs=2e-5)


def test_kl_matches_torch_distributions():
    with seeded(0):
        network = published_network([3, 5, 3])
    posteriors = [q for q in network.modules() if isinstance(q, Gaussian)]
    expected = sum(
        kl_divergence(Normal(q.mean, q.variance.sqrt()), Normal(0, 1)).sum() for q in posteriors
    )
    assert len(posteriors) == 4
    torch.testing.assert_close(total_kl(network), expected)


@torch.no_grad()
def test_both_reparameterisations_have_the_same_moments():
    with seeded(0):
        network, x = published_network([3, 5, 2]), torch.randn(4, 3)
        shared = torch.stack([network(x, None) for _ in range(10_000)])
        local = network(x, 10_000)
    assert ((shared.mean(0) - local.mean(0)).abs() < 0.06 * local.std(0)).all()
    torch.testing.assert_close(shared.std(0), local.std(0), rtol=0.08, atol=0)


def test_the_objective_is_a_mean_over_rows_plus_the_undivided_kl():
    z, y = overconfident(30)
    with seeded(0):
        network = published_network([4, 4]).double()
    (layer,) = network.layers
    for posterior in (layer.weight, layer.bias):
        torch.nn.init.constant_(posterior.log_variance, -60)
    mean_loss = log_loss(y, softmax(z / 9 @ layer.weight.mean.detach().numpy(), axis=1))
    value = objective(network, torch.tensor(z / 9), torch.tensor(y), samples=3, beta=0.1)
    assert value.item() == pytest.approx(mean_loss + 0.1 * total_kl(network).item())


def test_tuned_mfvilr_removes_a_bias_that_no_temperature_can():
    rows, (z, y) = overconfident(2000, bias=3), overconfident(5000, seed=1, bias=3)
    loss = log_loss(y, MFVILR().fit(*rows).predict_proba(z))
    ideal = log_loss(y, softmax(z / 3 - [3, 0, 0, 0], axis=1))
    assert loss < 1.03 * ideal < 0.9 * log_loss(y, TemperatureScaling().fit(*rows).predict_proba(z))


def test_tuned_mfvilr_keeps_a_temperature_that_is_enough():
    rows, (z, y) = overconfident(500), overconfident(5000, seed=1)
    scaled = log_loss(y, TemperatureScaling().fit(*rows).predict_proba(z))
    assert log_loss(y, MFVILR().fit(*rows).predict_proba(z)) < 1.005 * scaled


def test_the_thesis_recipe_fits_on_train_and_chooses_draws_on_held_out_rows():
    (z, y), train = overconfident(300), overconfident(500, seed=1)
    settings = {"recipe": "thesis", "hidden": [8], "stages": [(5, 0.05)], "draws": 12}
    fitted = MFVILR(**settings).fit(z, y, train=train)
    other = MFVILR(**settings).fit(z, y[::-1], train=train)
    torch.testing.assert_close(fitted.network_.state_dict(), other.network_.state_dict())
    assert not fitted.split_calibration_rows_
    assert MFVILR(**settings).fit(z, y).split_calibration_rows_

    chosen, errors = fitted.draws_, []
    for fitted.draws_ in range(1, 13):
        errors.append(ece(Categorical(fitted.predict_log_proba(z)), y))
    assert chosen == 1 + np.argmin(errors)


def test_a_diverged_fit_is_a_numerical_failure():
    with pytest.raises(NumericalFailure, match="in epoch"):
        MFVILR(stages=[(5, 1e6)]).fit(*overconfident(50))
