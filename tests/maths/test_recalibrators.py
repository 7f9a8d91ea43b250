"""A regression's scores and recalibrators, beside uncertainty-toolbox and MAPIE."""

import numpy as np
import pytest
import uncertainty_toolbox as toolbox
from mapie.regression import ConformalizedQuantileRegressor
from scipy.stats import norm, poisson
from sklearn.linear_model import QuantileRegressor

import calibrant
from calibrant.errors import InputError
from calibrant.metrics import (
    GaussianMixture,
    Quantiles,
    Samples,
    coverage,
    crps,
    interval_score,
    pinball,
    width,
)
from calibrant.recalibrators import (
    ConformalQuantiles,
    IsotonicQuantiles,
    ScaledConformalQuantiles,
    VarianceScaling,
)

RANDOM = np.random.default_rng(0)
MEAN, STD = RANDOM.normal(size=4000), RANDOM.uniform(0.5, 2, 4000)
GAUSSIANS = GaussianMixture(np.ones(1), MEAN[:, None], STD[:, None])
Y = MEAN + 1.5 * STD * RANDOM.normal(size=4000)
METHODS = [VarianceScaling, IsotonicQuantiles, ConformalQuantiles, ScaledConformalQuantiles]
GRID = np.linspace(0.01, 0.99, 9)


def test_the_interval_and_pinball_scores_are_uncertainty_toolboxs():
    rules = toolbox.metrics_scoring_rule
    found = np.mean([interval_score(GAUSSIANS, Y, level=level) for level in GRID])
    assert found == pytest.approx(rules.interval_score(MEAN, STD, Y, resolution=9))
    expected = rules.check_score(MEAN, STD, Y, resolution=9)
    assert pinball(GAUSSIANS, Y, levels=GRID) == pytest.approx(expected)


def test_two_quantiles_of_a_gaussian_give_all_the_others():
    two = Quantiles([0.1, 0.6], GAUSSIANS.quantiles([0.1, 0.6]))
    np.testing.assert_allclose(two.quantiles(GRID), GAUSSIANS.quantiles(GRID), atol=1e-8)
    np.testing.assert_allclose(two.cdf(Y), norm.cdf(Y, MEAN, STD), atol=1e-9)
    np.testing.assert_array_equal(two.quantiles([0.1, 0.6]), two.values)


def test_the_crps_of_samples_is_its_double_sum():
    draws = RANDOM.normal(size=(5, 7))
    apart = np.abs(draws[:, :, None] - draws[:, None]).mean()
    expected = np.abs(draws - Y[:5, None]).mean() - apart / 2
    assert crps(Samples.from_draws(draws), Y[:5]) == pytest.approx(expected)


def test_the_variance_is_scaled_to_the_least_nll():
    found = VarianceScaling().fit(GAUSSIANS, Y).predict(GAUSSIANS).std
    np.testing.assert_allclose(found, STD * np.sqrt(np.mean(((Y - MEAN) / STD) ** 2)))
    theirs = toolbox.recalibration.get_std_recalibrator(MEAN, STD, Y)  # by another criterion
    np.testing.assert_allclose(found, theirs(STD), rtol=0.04)


def test_isotonic_quantiles_are_uncertainty_toolboxs():
    skewed = MEAN + STD * (RANDOM.exponential(0.8, 4000) - 1)
    # It takes a residual as the prediction less the target, so it needs the targets mirrored.
    theirs = toolbox.recalibration.get_quantile_recalibrator(MEAN, STD, 2 * MEAN - skewed)
    found = IsotonicQuantiles([0.1, 0.5, 0.9]).fit(GAUSSIANS, skewed).predict(GAUSSIANS)
    expected = np.column_stack([theirs(MEAN, STD, level) for level in found.levels])
    np.testing.assert_allclose(found.values, expected, atol=0.03)
    assert (skewed[:, None] < found.values).mean(axis=0) == pytest.approx(found.levels, abs=1e-3)


@pytest.mark.parametrize("rows", [99, 250])
def test_conformal_quantiles_are_mapies(rows):
    x = MEAN[:, None]
    models = [QuantileRegressor(quantile=q, alpha=0).fit(x[:80], Y[:80]) for q in (0.05, 0.95, 0.5)]
    given = Quantiles([0.05, 0.95], np.column_stack([model.predict(x) for model in models[:2]]))
    held_out, new = np.arange(100, 100 + rows), np.arange(3000, 3100)
    theirs = ConformalizedQuantileRegressor(models, confidence_level=0.9, prefit=True)
    expected = theirs.conformalize(x[held_out], Y[held_out]).predict_interval(x[new])[1][..., 0]
    fitted = ConformalQuantiles([0.05, 0.95]).fit(given.take(held_out), Y[held_out])
    np.testing.assert_allclose(fitted.predict(given.take(new)).values, expected, atol=1e-9)


def test_conformal_intervals_keep_their_guarantee_with_few_rows():
    covered = []
    for rows in np.arange(3800).reshape(-1, 19):
        fitted = ConformalQuantiles([0.1, 0.9]).fit(GAUSSIANS.take(rows), Y[rows])
        covered.append(coverage(fitted.predict(GAUSSIANS), Y, level=0.8))
    assert np.mean(covered) == pytest.approx(0.8, abs=0.02)  # ranks 2 and 18 of 20 places
    with pytest.raises(InputError, match="need 39 calibration rows, and there are 19"):
        ConformalQuantiles().fit(GAUSSIANS.take(rows), Y[rows])


@pytest.mark.parametrize("method", METHODS)
def test_a_recalibrator_is_saved_and_loaded(method, tmp_path):
    calibrant.save(fitted := method().fit(GAUSSIANS, Y), tmp_path / "model")
    found = calibrant.load(tmp_path / "model").quantiles(GAUSSIANS, [0.1, 0.9])
    np.testing.assert_array_equal(found, fitted.quantiles(GAUSSIANS, [0.1, 0.9]))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("least", [0, 1e-9])
def test_intervals_of_no_width_do_not_blow_up_the_others(method, least):
    half = np.where(np.arange(4000) % 200, 1.96, least)
    given = Quantiles([0.025, 0.975], MEAN[:, None] + half[:, None] * [-1, 1])
    found = method(given.levels).fit(given, MEAN + (Y - MEAN) / STD / 1.5).predict(given)
    assert width(found, Y) == pytest.approx(3.92, rel=0.1)


@pytest.mark.parametrize("method", METHODS)
def test_exact_forecasts_of_small_counts_stay_much_as_they_are(method):
    rate, levels = np.exp(MEAN - 1), np.array([0.05, 0.5, 0.95])
    given, y = Quantiles(levels, poisson.ppf(levels, rate[:, None])), RANDOM.poisson(rate)
    found = method(levels).fit(given, y).predict(given)
    assert width(found, y, level=0.9) < 1.3 * width(given, y, level=0.9)
    assert coverage(found, y, level=0.9) > 0.89


def test_scaled_intervals_cover_each_of_series_of_very_different_sizes():
    size = 10.0 ** (np.arange(4000) % 5)
    given = GaussianMixture(np.ones(1), (size * MEAN)[:, None], (size * STD)[:, None])
    found = ScaledConformalQuantiles([0.05, 0.95]).fit(given, size * Y).predict(given)
    for rows in (np.arange(k, 4000, 5) for k in range(5)):
        assert coverage(found.take(rows), (size * Y)[rows], level=0.9) == pytest.approx(0.9, 0.04)


def test_too_few_groups_are_refused_with_how_many_it_takes():
    with pytest.raises(InputError, match="need 39 calibration groups, and there are 10"):
        ScaledConformalQuantiles().fit(GAUSSIANS, Y, groups=np.arange(4000) % 10)


@pytest.mark.parametrize("method", METHODS)
def test_a_weight_counts_as_that_many_rows(method):
    w = np.where(abs(Y - MEAN) > STD, 3, 1)
    rows = np.repeat(np.arange(4000), w)
    weighted = method().fit(GAUSSIANS, Y, sample_weight=w).quantiles(GAUSSIANS, [0.1, 0.9])
    repeated = method().fit(GAUSSIANS.take(rows), Y[rows]).quantiles(GAUSSIANS, [0.1, 0.9])
    np.testing.assert_allclose(weighted, repeated, atol=0.02)
