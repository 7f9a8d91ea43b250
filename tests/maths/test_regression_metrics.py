import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad

from calibrant import metrics
from calibrant.data.predictions import Mixtures
from calibrant.errors import InputError
from calibrant.metrics import GaussianMixture, Warped
from calibrant.store.predictions import read_predictions, write_predictions

KNOTS = np.sinh(np.linspace(-12, 12, 6001))
MIXTURE = GaussianMixture([0.3, 0.7, 0], [[0, 4, 9], [1, -1, 1e30]], [[1, 0.5, 1], [2, 0.3, 1]])
with np.errstate(over="ignore"):
    LOG_NORMAL = Warped.from_table(GaussianMixture(1, [[0], [1]], 0.6), KNOTS, np.exp(KNOTS), 1e-3)
WARPED = Warped.from_table(MIXTURE, KNOTS, np.logaddexp(0, KNOTS), 0)
EVERY = pytest.mark.parametrize("prediction", [MIXTURE, LOG_NORMAL, WARPED])


def integral(values, grid):
    return np.trapezoid(values, grid, axis=0)


@EVERY
def test_density_cdf_mean_and_crps_agree_by_integration(prediction):
    grid = np.sinh(np.linspace(-26, 26, 2601)) * 1e-9
    grid = np.unique(np.r_[grid, np.linspace(-12, 12, 1201)])
    density = np.exp([prediction.log_density([t, t]) for t in grid])
    cdf = np.array([prediction.cdf([t, t]) for t in grid])
    np.testing.assert_allclose(integral(density, grid), 1, atol=1e-3)
    np.testing.assert_allclose(integral(grid[:, None] * density, grid), prediction.mean, atol=2e-3)
    low = grid <= 2
    np.testing.assert_allclose(integral(density[low], grid[low]), cdf[low][-1], atol=1e-3)
    y, high = grid[low][-1], grid >= grid[low][-1]
    crps = integral(cdf[low] ** 2, grid[low]) + integral((1 - cdf[high]) ** 2, grid[high])
    np.testing.assert_allclose(prediction.crps([y, y]), crps, rtol=2e-3)


@EVERY
def test_quantiles_invert_the_cdf_and_samples_follow_it(prediction):
    levels = [0.01, 0.3, 0.5, 0.975]
    quantiles, samples = prediction.quantiles(levels), prediction.sample(40_000)
    for level, column in zip(levels, quantiles.T, strict=True):
        np.testing.assert_allclose(prediction.cdf(column), level, atol=1e-5)
        np.testing.assert_allclose((samples <= column[:, None]).mean(axis=1), level, atol=0.01)


def test_a_tabulated_exponential_gives_the_log_normal():
    exact, y = stats.lognorm(0.6, scale=np.exp([0, 1])), np.array([0.2, 7])
    np.testing.assert_allclose(LOG_NORMAL.log_density(y), exact.logpdf(y), atol=1e-4)
    np.testing.assert_allclose(LOG_NORMAL.mean, exact.mean(), rtol=1e-6)
    np.testing.assert_allclose(LOG_NORMAL.quantiles(0.9)[:, 0], exact.ppf(0.9), rtol=1e-6)
    at_the_edge = LOG_NORMAL.log_density([0, -1e-9])
    np.testing.assert_allclose(at_the_edge, [exact.logpdf(1e-3)[0], -np.inf], rtol=1e-4)


def test_the_crps_of_a_normal():
    by_definition = 2 * quad(lambda t: stats.norm.cdf(t) ** 2, -np.inf, 0)[0]
    assert metrics.crps(GaussianMixture(1, [[5.0]], 3), [5]) == pytest.approx(3 * by_definition)


def test_intervals_and_quantile_calibration():
    y = stats.norm.ppf((np.arange(1000) + 0.5) / 1000)
    right, narrow = (GaussianMixture(1, np.zeros((1000, 1)), scale) for scale in (1, 0.5))
    assert metrics.coverage(right, y) == 0.95
    assert metrics.coverage(narrow, y) == pytest.approx(2 * stats.norm.cdf(0.98) - 1, abs=2e-3)
    assert metrics.width(narrow, y) == pytest.approx(1.959964)
    assert metrics.quantile_error(right, y) == pytest.approx(0)
    levels, observed = metrics.quantile_calibration(narrow, y)
    np.testing.assert_allclose(observed, stats.norm.cdf(stats.norm.ppf(levels) / 2), atol=1e-3)
    assert metrics.quantile_error(narrow, y) == pytest.approx(np.abs(observed - levels).mean())


@pytest.mark.parametrize("levels", [[], [0, 0.5], [95], [np.nan]])
def test_levels_outside_the_unit_interval_are_refused(levels):
    with pytest.raises(InputError, match="between 0 and 1"):
        MIXTURE.quantiles(levels)


@EVERY
def test_a_stored_prediction_scores_as_it_did(prediction, tmp_path):
    y = np.array([0.0, 2.0])
    write_predictions(tmp_path / "p.parquet", Mixtures(np.arange(2), y, prediction))
    stored = read_predictions(tmp_path / "p.parquet").distribution
    np.testing.assert_array_equal(stored.log_density(y), prediction.log_density(y))
    np.testing.assert_array_equal(stored.mean, prediction.mean)
