"""The thesis's two proposals: generalised variational inference, and HMC on logits."""

import numpy as np
import pytest
import torch
from scipy.integrate import quad
from scipy.special import expit, log_expit
from scipy.stats import norm

from calibrant.calibrators import GVI, HMC, MFVILR
from calibrant.errors import InputError
from calibrant.nn.mean_field import kl, renyi
from tests.helpers import overconfident


@pytest.mark.parametrize("alpha", [0.1, 0.5, 0.9])
@pytest.mark.parametrize(("mean", "deviation"), [(0.7, 0.3), (-2.0, 1.8)])
def test_renyis_divergence_is_its_integral(alpha, mean, deviation):
    overlap, _ = quad(
        lambda w: norm.pdf(w, mean, deviation) ** alpha * norm.pdf(w) ** (1 - alpha), -30, 30
    )
    moments = torch.tensor([mean, 2 * np.log(deviation)], dtype=torch.float64)
    assert renyi(*moments, alpha).item() == pytest.approx(np.log(overlap) / (alpha - 1))
    assert renyi(*moments, 1 - 1e-7).item() == pytest.approx(kl(*moments).item(), rel=1e-5)


def test_gvi_is_mfvilr_only_as_alpha_tends_to_one():
    z, y = overconfident(200, bias=1)
    brief = {"stages": [(40, 0.05)], "draws": 5}
    expected = MFVILR(**brief).fit(z, y).predict_proba(z)
    near, far = (GVI(alpha=a, **brief).fit(z, y).predict_proba(z) for a in (0.99, 0.1))
    assert np.abs(near - expected).max() < 0.1 * np.abs(far - expected).max()
    with pytest.raises(InputError, match="alpha"):
        GVI(alpha=1).fit(z, y)


def test_hmc_gives_the_posterior_mean_that_quadrature_does(monkeypatch):
    monkeypatch.setattr("calibrant.calibrators.sampled.KEPT", 1000)
    x, y = np.array([-2, -1, -0.5, 0.5, 1, 3]), np.array([0, 0, 1, 1, 1, 1])
    new = np.array([-3.0, 0, 2])
    # With the logits (0, x), the log-odds are b + ax, and a and b have the prior N(0, 2).
    a, b = (grid[..., None] for grid in np.meshgrid(*[np.linspace(-8, 8, 201)] * 2))
    log_posterior = log_expit((2 * y - 1) * (b + a * x)).sum(2, keepdims=True) - (a**2 + b**2) / 4
    weights = np.exp(log_posterior)
    expected = (weights * expit(b + a * new)).sum((0, 1)) / weights.sum()
    fitted = HMC(recipe="thesis", iterations=750).fit(x, y)
    np.testing.assert_allclose(fitted.predict_proba(new)[:, 1], expected, atol=0.02)
    assert 0.6 < fitted.acceptance_ < 0.95
