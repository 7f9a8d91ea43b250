"""The smooth binary calibrators and `dirichlet`, beside other solvers of the same problems."""

import numpy as np
import pytest
from scipy.integrate import dblquad
from scipy.optimize import minimize
from scipy.special import expit, log_expit, log_softmax, logit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import SplineTransformer

from calibrant.calibrators import (
    BetaCalibration,
    DirichletCalibration,
    Platt,
    Quadratic,
    Spline,
    logistic,
)
from calibrant.metrics import nll
from calibrant.numerics.laplace import under_prior
from tests.helpers import overconfident

FEATURES = {
    Platt: lambda p: np.c_[logit(p)],
    Quadratic: lambda p: np.c_[logit(p), logit(p) ** 2],
    BetaCalibration: lambda p: np.c_[np.log(p), -np.log1p(-p)],
}


def drawn(curve, rows=3000, seed=0):
    """Log-odds, and labels whose true log-odds are `curve` of them."""
    random = np.random.default_rng(seed)
    x = random.normal(0, 4, rows)
    return x, (random.random(rows) < expit(curve(x))).astype(int)


def unpenalised(features, labels):
    fit = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10).fit(features, labels)
    return fit.predict_proba(features)[:, 1]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("make", FEATURES)
def test_each_class_has_scikit_learns_logistic_regression(make, classes):
    z, y = overconfident(2000, bias=1.0, classes=classes)
    z /= 2
    q = np.c_[*(unpenalised(FEATURES[make](p), y == k) for k, p in enumerate(softmax(z, 1).T))]
    assert make().fit(z, y).predict_proba(z) == pytest.approx(q / q.sum(1)[:, None], abs=2e-4)


def test_beta_drops_a_term_that_would_make_it_fall():
    x, y = drawn(lambda x: np.maximum(x, -x / 5) - 1)
    x /= 4
    expected = unpenalised(np.c_[-log_expit(-x)], y)
    assert BetaCalibration().fit(x, y).predict_proba(x)[:, 1] == pytest.approx(expected, abs=2e-4)


def test_a_quadratic_does_not_turn_back_beyond_its_rows():
    x, y = drawn(lambda x: x / 2 - x**2 / 100)
    last, beyond = Quadratic().fit(x, y).predict_proba([x.max(), 150])[:, 1]
    assert beyond == last > 0.9


def test_a_spline_is_the_penalised_spline_of_scikit_learns_basis(monkeypatch):
    monkeypatch.setattr(logistic, "STIFFNESSES", [2.0])
    x, y = drawn(lambda x: x / 2 + np.sin(x))
    knots = np.linspace(-1, 1, 17)[:, None] * np.arcsinh(200)
    basis = SplineTransformer(knots=knots).fit_transform(np.arcsinh(x)[:, None])
    features = np.c_[x, basis]

    def objective(w):
        fit = -log_expit((2 * y - 1) * (features @ w)).sum()
        trend = np.polyfit(np.arange(19), w[1:], 1)[0]  # in asinh x, which the spline leaves out
        return fit + (np.diff(w[1:], 2) ** 2).sum() + 1e6 * trend**2

    expected = expit(features @ minimize(objective, np.zeros(20), jac="3-point").x)
    assert Spline().fit(x, y).predict_proba(x)[:, 1] == pytest.approx(expected, abs=1e-3)


def test_the_evidence_is_near_the_integral_that_it_stands_for():
    x, y = drawn(lambda x: x / 2, rows=300)
    phi, precision = np.c_[np.ones(300), x], np.array([2.0, 5.0])
    mode, claimed = under_prior(logistic._design(x, phi, np.ones(300)), y, precision)

    def joint(slope, bias):
        w = np.array([bias, slope])
        prior = (np.log(precision / (2 * np.pi)) - precision * w**2).sum() / 2
        return np.exp(prior + log_expit((2 * y - 1) * (x + phi @ w)).sum() - claimed)

    ratio, _ = dblquad(joint, mode[0] - 1, mode[0] + 1, mode[1] - 0.4, mode[1] + 0.4, epsabs=1e-3)
    assert ratio == pytest.approx(1, abs=0.03)


def test_a_spline_bends_only_where_the_truth_does():
    def gain_over_platt(curve):
        rows, (x, y) = drawn(curve), drawn(curve, 20_000, seed=1)
        platt, spline = (nll(make().fit(*rows).predict_proba(x), y) for make in (Platt, Spline))
        return platt - spline

    assert abs(gain_over_platt(lambda x: x / 2 - 1)) < 1e-3
    assert gain_over_platt(lambda x: 3 * np.tanh(x)) > 0.03


@pytest.mark.parametrize("make", [*FEATURES, Spline])
def test_a_large_bias_is_found_from_few_rows(make):
    (x, y), (new, truth) = drawn(lambda x: x, 200), drawn(lambda x: x, seed=1)
    assert nll(make().fit(x + 9, y).predict_proba(new + 9), truth) < 1.15 * nll(expit(new), truth)


def test_dirichlet_minimises_the_papers_objective():
    z, y = overconfident(500, bias=1.0, classes=3)
    log_p = log_softmax(z, axis=1)

    def calibrated(w):
        return log_softmax(log_p @ w[3:].reshape(3, 3).T + w[:3], axis=1)

    def objective(w):
        off_diagonal = w[3:].reshape(3, 3) * (1 - np.eye(3))
        fit = -calibrated(w)[np.arange(500), y].mean()
        return fit + 0.5 * (off_diagonal**2).sum() + 0.02 * (w[:3] ** 2).sum()

    expected = np.exp(calibrated(minimize(objective, np.zeros(12), jac="3-point", tol=1e-9).x))
    found = DirichletCalibration(off_diagonal=0.5, bias=0.02).fit(z, y).predict_proba(z)
    assert found == pytest.approx(expected, abs=1e-4)


def test_dirichlet_says_when_its_diagonal_runs_away():
    z, _ = overconfident(50)
    with pytest.warns(UserWarning, match="infinite weights|misclassified"):
        assert DirichletCalibration().fit(z, z.argmax(1)).diverged_
