"""What every GP estimator promises."""

import gpytorch
import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from calibrant.errors import InputError
from calibrant.gp import (
    BATGPRegressor,
    PETGPRegressor,
    SVGPClassifier,
    SVGPRegressor,
    TGPRegressor,
    VWGPRegressor,
    base,
    fitting,
)
from calibrant.gp.base import held_out
from calibrant.metrics import coverage, nll
from calibrant.registry.catalogue import Catalogue
from tests.maths.gp_helpers import problem

OTHERS = ("rival", "auto")  # see test_regressors.py
MODELS = [entry.load() for entry in Catalogue().entries("gp") if entry.family not in OTHERS]
CLASSIFIERS = [model().as_classifier() for model in MODELS if model is not VWGPRegressor]
POSITIVE = ["sinh_arcsinh", "affine", "softplus"]


def showers(rows, seed=0):
    """Skewed and never negative, with some dry stations."""
    x, y = problem(rows, seed)
    return x, np.maximum(0, 30 * np.exp(1.5 * y) - 8).round()


@pytest.mark.parametrize("model", MODELS)
def test_a_regressor_repeats_and_predicts_in_the_targets_units(model, monkeypatch):
    x, y = problem(40)
    estimator, stream = model(inducing=4, epochs=5), torch.get_rng_state()
    fitted = clone(estimator).fit(x, y)
    plain = fitted.predict_distribution(x[:9])
    np.testing.assert_array_equal(clone(estimator).fit(x, y).predict(x[:9]), plain.mean)
    assert torch.equal(torch.get_rng_state(), stream)
    scaled = clone(estimator).fit(64 * x, 1000 * y + 7).predict_distribution(64 * x[:9])
    np.testing.assert_allclose(scaled.mean, 1000 * plain.mean + 7, atol=0.1)
    assert nll(scaled, 1000 * y[:9] + 7) == pytest.approx(
        nll(plain, y[:9]) + np.log(1000), abs=1e-3
    )
    monkeypatch.setattr(base, "ROWS_AT_ONCE", 5)
    in_chunks = fitted.predict_quantiles(x[:9], [0.1, 0.9])
    np.testing.assert_allclose(in_chunks, plain.quantiles([0.1, 0.9]), atol=1e-5)


@pytest.mark.parametrize("model", [m for m in MODELS if m is not PETGPRegressor])
def test_a_regressor_learns_in_a_pipeline_under_cross_validation(model):
    pipeline = make_pipeline(MinMaxScaler(), model(inducing=12, epochs=150))
    x, y = problem(240)
    halves = [(np.arange(160), np.arange(160, 240))]
    assert cross_val_score(pipeline, x, y, cv=halves).min() > 0.7


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda model: model.regressor_name)
def test_a_classifier_learns_text_labels(model, classes):
    x, _ = problem(90)
    names = np.array(["low", "high", "middle"])
    labels = names[np.digitize(x[:, 0], [0] if classes == 2 else [-1.3, 1.3])]
    fitted = clone(model).set_params(inducing=4, epochs=50).fit(x[:60], labels[:60])
    assert list(fitted.classes_) == sorted(names[:classes])
    assert fitted.score(x[60:], labels[60:]) > 0.8


def test_a_class_that_is_missing_from_the_training_rows_keeps_its_column():
    x, y = problem(40)
    probs = SVGPClassifier(inducing=4, epochs=30, n_classes=3).fit(x, 2 * (y > 0)).predict_proba(x)
    assert 0 < probs[:, 1].mean() < 0.2


def test_petgp_is_batgps_fit_with_dropout_off():
    x, y = problem(60)
    bayesian, point = (m(inducing=5, epochs=30).fit(x, y) for m in (BATGPRegressor, PETGPRegressor))
    torch.testing.assert_close(point.model_.state_dict(), bayesian.model_.state_dict())
    for model, is_random in [(bayesian, True), (point, False)]:
        first = model.predict(x)
        assert (model.set_params(seed=1).predict(x) != first).any() == is_random


def test_vwgp_with_softplus_predicts_nothing_negative_where_svgp_does():
    (x, y), (x_new, y_new) = showers(200), showers(200, seed=1)
    assert (y == 0).any()
    plain, warped = (
        model.fit(x, y).predict_distribution(x_new)
        for model in (SVGPRegressor(inducing=15), VWGPRegressor(inducing=15, warp=POSITIVE))
    )
    assert plain.quantiles(0.025).min() < 0
    assert min(warped.quantiles(1e-9).min(), warped.sample(200).min(), warped.mean.min()) >= 0
    assert nll(warped, y_new) < nll(plain, y_new) - 0.3


@pytest.mark.parametrize(
    "model",
    [TGPRegressor(warp=POSITIVE), TGPRegressor(flow=POSITIVE, flow_start="data"), BATGPRegressor()],
)
def test_a_fitted_density_integrates_to_one(model):
    x, y = showers(60)
    model.set_params(inducing=4, epochs=20).fit(x, y + 1)
    low, high = model.predict_quantiles(x[:1], [1e-4, 1 - 1e-4])[0]
    grid = (np.geomspace if low > 0 else np.linspace)(low, high, 300)
    density = np.exp(model.predict_distribution(x[[0] * 300]).log_density(grid))
    assert np.trapezoid(density, grid) == pytest.approx(1, abs=5e-3)


def test_a_warp_builds_no_spike_on_whole_numbers():
    x, y = problem(200)
    rounded = np.round(2 * y)
    model = VWGPRegressor(inducing=10, epochs=75, warp=[{"name": "tanh_steps", "terms": 4}])
    # A density cannot average over 1 across a cell of width 1.
    assert nll(model.fit(x, rounded).predict_distribution(x), rounded) > 0


def test_far_from_the_data_a_flows_density_is_smooth_and_its_mean_is_sane():
    x = np.linspace(-2, 2, 60)[:, None]
    y = np.sin(3 * x[:, 0]) + 0.005 * np.random.default_rng(0).normal(size=60)
    far = TGPRegressor(inducing=20, epochs=50).fit(x, y).predict_distribution([[8]] * 50)
    assert np.abs(np.diff(far.log_density(np.linspace(0, 0.5, 50)))).max() < 0.1
    deep = BATGPRegressor(inducing=5, epochs=60, blocks=3, hidden=[20], activation="relu")
    assert np.abs(deep.fit(x, y).predict([[-1000], [1000]])).max() < 1000


def test_a_prior_on_the_kernel_counts():
    prior = gpytorch.priors.NormalPrior(5, 0.001)
    model = SVGPRegressor(kernel=gpytorch.kernels.RBFKernel(lengthscale_prior=prior), inducing=5)
    assert model.fit(*problem(40)).model_.latent.kernel.lengthscale.item() == pytest.approx(5, 0.01)


def test_networks_that_only_overfit_are_stopped_early(monkeypatch):
    monkeypatch.setattr(fitting, "ROUND", 20)
    monkeypatch.setattr(fitting, "PATIENCE", 100)
    random = np.random.default_rng(0)
    x, noise = random.normal(size=(60, 20)), random.integers(2, size=60)
    model = BATGPRegressor(inducing=3, dropout=0.1, validation=0.3, epochs=900).as_classifier()
    assert model.fit(x, noise).steps_ < 300


def test_repeated_rows_a_constant_column_and_no_noise_still_fit():
    x = np.column_stack([np.repeat(np.arange(5.0), 10), np.full(50, 0.1)])
    with pytest.warns(UserWarning, match="5 distinct rows"):
        fitted = SVGPRegressor(inducing=20).fit(x, x[:, 0] ** 2)
    assert len(fitted.model_.latent.z) == 5
    assert 0 < fitted.jitter_ <= 1e-4
    assert fitted.model_.likelihood.noise >= 1e-6
    np.testing.assert_allclose(fitted.predict(x), x[:, 0] ** 2, atol=0.01)


def test_any_gpytorch_kernel_can_be_given_and_is_left_as_it_was():
    x = np.linspace(-2, 2, 30)[:, None]
    kernel = gpytorch.kernels.LinearKernel()
    fitted = SVGPRegressor(kernel=kernel, inducing=2).fit(x, 3 * x[:, 0] + np.sin(40 * x[:, 0]) / 9)
    assert fitted.predict([[100]]) == pytest.approx(300, rel=0.02)
    assert kernel.raw_variance == 0


def test_the_flow_is_chosen_on_validation_rows():
    x, y = problem(200)
    candidates = [{"flow": ["affine"]}, {"flow": ["affine", "softplus"]}, {"flow": ["softplus"]}]
    model = TGPRegressor(inducing=10, epochs=60, candidates=candidates[::-1], validation=0.3)
    model.fit(x, y)
    assert model.candidate_ == 2  # the others cannot reach a negative target
    assert model.predict(x).min() < -0.5


def test_validation_rows_keep_groups_whole():
    groups = np.arange(200) // 7
    is_held = held_out(groups, 0.2, seed=0)
    assert abs(is_held.sum() - 40) < 7
    assert not set(groups[is_held]) & set(groups[~is_held])
    assert held_out(np.arange(200), 33, seed=0).sum() == 33


def test_the_thesis_recipe_holds_the_noise_and_a_classifiers_kernel():
    x, y = problem(30)
    held, free = (
        SVGPRegressor(recipe="thesis", inducing=3, epochs=10, hold_noise=share).fit(x, y)
        for share in (0.9, 0)
    )
    # Each early step of Adam moves a parameter by about the rate, 0.01.
    moved = [abs(m.model_.likelihood.log_noise.item() - np.log(0.05)) for m in (held, free)]
    assert moved == pytest.approx([0.01, 0.1], rel=0.1)
    kernel = (
        SVGPClassifier(recipe="thesis", inducing=3, epochs=15).fit(x, y > 0).model_.latent.kernel
    )
    assert abs(kernel.raw_outputscale.item() - np.log(np.expm1(2))) == pytest.approx(
        0.13, abs=0.005
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"flow": ["afine"]}, "Did you mean 'affine'"),
        ({"dropout": 1}, "less than 1"),
        ({"flow": ["affine"]}, "depend on the input"),
        ({"flow": []}, "a list of names"),
        ({"kernel": "matern"}, "Did you mean 'matern"),
        ({"warp": ["softplus"]}, "only positive values, but row"),
        ({"warp": ["softplus", "affine"]}, "only at its end"),
        ({"validation": 10}, "leaves none of the 10 rows"),
        ({"unscaled": [2]}, "from 0 to 1"),
        ({"candidates": [{"block": 2}]}, "Did you mean 'blocks'"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        BATGPRegressor(inducing=3, **settings).fit(*problem(10))


def test_intervals_cover_new_groups_after_a_fit_to_ten():
    """Nine tenths of the variance of x and of the noise is the group's."""
    random, groups, shares = np.random.default_rng(0), np.arange(120) % 10, []
    for _ in range(4):
        x, noise = 0.95 * random.normal(size=(2, 10))[:, groups] + 0.3 * random.normal(
            size=(2, 120)
        )
        new, more = random.normal(size=(2, 500))
        fits = [
            SVGPRegressor(inducing=15, epochs=15).fit(x[:, None], x + noise, g)
            for g in (groups, None)
        ]
        shares.append(
            [coverage(fit.predict_distribution(new[:, None]), new + more) for fit in fits]
        )
    grouped, plain = np.mean(shares, axis=0)
    assert plain < 0.9 < grouped
