"""The convex calibrators, against closed forms, scikit-learn, and their objectives written out."""

import numpy as np
import pytest
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from calibrant.calibrators import (
    EnsembleTemperatureScaling,
    MatrixScaling,
    StructuredMatrixScaling,
    StructuredVectorScaling,
    TemperatureScaling,
    VectorScaling,
)
from calibrant.numerics import multinomial
from tests.helpers import overconfident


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


def logistic_regression(x, y):
    return LogisticRegression(C=np.inf, tol=1e-10, max_iter=5000).fit(x, y)


def test_matrix_scaling_is_logistic_regression():
    z, y = overconfident(800, bias=1)
    expected = logistic_regression(z, y).predict_proba(z)
    np.testing.assert_allclose(MatrixScaling().fit(z, y).predict_proba(z), expected, atol=1e-4)


def test_vector_scaling_of_one_score_is_platt_scaling():
    z, y = overconfident(500, bias=1, classes=2)
    z -= z[:, :1]
    expected = logistic_regression(z[:, 1:], y).predict_proba(z[:, 1:])
    np.testing.assert_allclose(VectorScaling().fit(z, y).predict_proba(z), expected, atol=1e-4)


def test_the_thesis_fits_its_point_estimate_on_the_training_rows():
    (z, y), train = overconfident(300), overconfident(300, seed=1)
    fitted = MatrixScaling(recipe="thesis").fit(z, y, train=train)
    np.testing.assert_array_equal(
        fitted.predict_proba(z), MatrixScaling().fit(*train).predict_proba(z)
    )
    assert not MatrixScaling().fit(z, y, train=train).fitted_on_train_


def test_separable_rows_without_a_penalty_warn():
    with pytest.warns(UserWarning, match="infinite weights"):
        assert not MatrixScaling().fit(*overconfident(20, classes=10)).converged_


@pytest.mark.parametrize("method", [StructuredVectorScaling, StructuredMatrixScaling])
def test_structured_scaling_minimises_the_published_objective(method):
    n, K = 300, 4
    z, y = overconfident(n, bias=2)
    tempered = softmax(z / TemperatureScaling().fit(z, y).temperature_, axis=1)
    x = np.log((1 - 1 / (n + 1)) * tempered + 1 / (n + 1) / K)
    off_diagonal = (1 - np.eye(K)) * (method is StructuredMatrixScaling)

    def model(theta):
        b, v, M = theta[:K], theta[K : 2 * K], theta[2 * K :].reshape(K, K)
        log_p = log_softmax(x @ (np.eye(K) + np.diag(v) + M * off_diagonal).T + b, axis=1)
        penalty = K / n * (b @ b + v @ v) + K * (K - 1) / n * (M**2).sum()
        return penalty - log_p[np.arange(n), y].mean(), np.exp(log_p)

    best = minimize(lambda theta: model(theta)[0], np.zeros(K * (K + 2)), tol=1e-9)
    fitted = method().fit(z, y)
    np.testing.assert_allclose(fitted.predict_proba(z), model(best.x)[1], atol=1e-4)
    assert fitted.converged_


@pytest.mark.parametrize("limit", ["SKETCH", "LARGEST_BLOCKS"])
def test_the_shortcuts_for_large_problems_reach_the_same_optimum(monkeypatch, limit):
    z, y = overconfident(1000, bias=2, classes=6)
    expected = StructuredMatrixScaling().fit(z, y).predict_proba(z)
    monkeypatch.setattr(multinomial, limit, 10)
    np.testing.assert_allclose(
        StructuredMatrixScaling().fit(z, y).predict_proba(z), expected, atol=1e-4
    )


def test_ets_minimises_the_brier_score_in_t_and_then_on_the_simplex():
    z, y = overconfident(1500)
    y[:300] = np.arange(300) % 4  # label noise, which calls for the uniform part

    def brier(t, w):
        p = w[0] * softmax(z / t, axis=1) + w[1] * softmax(z, axis=1) + w[2] / 4
        return ((p - np.eye(4)[y]) ** 2).sum(axis=1).mean()

    t = minimize_scalar(lambda t: brier(t, [1, 0, 0]), bounds=(1, 20)).x
    simplex = {"bounds": [(0, 1)] * 3, "constraints": {"type": "eq", "fun": lambda w: w.sum() - 1}}
    w = minimize(lambda w: brier(t, w), np.ones(3) / 3, tol=1e-13, **simplex).x
    fitted = EnsembleTemperatureScaling().fit(z, y)
    assert fitted.temperature_ == pytest.approx(t, rel=1e-4)
    np.testing.assert_allclose(fitted.weights_, w, atol=1e-3)
    assert w.min() > 0.01
    np.testing.assert_array_equal(fitted.predict_proba(z).argmax(1), z.argmax(1))


@pytest.mark.parametrize("mask", [-np.inf, -1e4, -1e9])
@pytest.mark.parametrize("method", [TemperatureScaling, VectorScaling, MatrixScaling])
@pytest.mark.filterwarnings("error")
def test_masked_classes_take_no_part_in_the_fit(method, mask):
    z = np.array([[1, 0] + [mask] * 8] * 10)
    assert method().fit(z, [0] * 9 + [1]).predict_proba(z)[0, 0] == pytest.approx(0.9, abs=1e-4)


def test_one_separable_class_is_enough_for_the_warning():
    z, y = overconfident(500)
    z[y == 3, 3] += 100
    with pytest.warns(UserWarning, match="infinite weights"):
        VectorScaling().fit(z, y)
