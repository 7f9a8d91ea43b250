"""`Ranged`, against draws that are clipped and rounded here."""

import numpy as np
import pytest
from scipy.stats import norm

from calibrant.data.predictions import Mixtures
from calibrant.metrics import GaussianMixture, Ranged, Samples, quantile_error, verdict
from calibrant.store.predictions import read_predictions, write_predictions

LATENT = GaussianMixture([0.3, 0.7], np.array([[-0.5, 1.2], [0.2, 6.0]]), [0.4, 1.5])
FORMS = [(0.0, False), (0.0, True), (-np.inf, True)]


@pytest.mark.parametrize(("least", "is_whole"), FORMS)
def test_it_is_the_distribution_of_clipped_and_rounded_draws(least, is_whole, tmp_path):
    draws, y = LATENT.sample(200_000).clip(least), np.array([0.0, 5.0])
    draws = draws.round() if is_whole else draws
    given = Mixtures(np.arange(2), y, Ranged(LATENT, least, is_whole))
    write_predictions(tmp_path / "file", given)
    found = read_predictions(tmp_path / "file").distribution
    assert found.mean == pytest.approx(draws.mean(axis=1), abs=0.02)
    assert found.std == pytest.approx(draws.std(axis=1), abs=0.03)
    assert found.crps(y) == pytest.approx(Samples.from_draws(draws).crps(y), abs=0.02)
    assert found.cdf(y) == pytest.approx((draws <= y[:, None]).mean(axis=1), abs=0.005)
    assert (
        pytest.approx(np.quantile(draws, [0.1, 0.8], 1), abs=0.02) == found.quantiles([0.1, 0.8]).T
    )
    assert np.exp(found.log_density(y)[0]) == pytest.approx((draws[0] == 0).mean(), abs=0.005)
    repeated, right = found.take(np.zeros(5000, int)), draws[0, :5000]
    assert quantile_error(repeated, right) < 0.01
    assert verdict(repeated, right).p > 0.05 > verdict(repeated, right + 1).p


def test_the_chances_of_counts_sum_to_one_and_stay_finite_far_out():
    counts = Ranged(LATENT.take(np.zeros(30, int)), 0.0, True)
    assert np.exp(counts.log_density(np.arange(30))).sum() == pytest.approx(1)
    far = Ranged(GaussianMixture([[1.0]] * 3, 0, 1), 0.0, True).log_density([50, -1, 0.5])
    assert far[0] == pytest.approx(norm.logsf(49.5))
    assert (far[1:] < -9).all()
    assert np.isfinite(far).all()
