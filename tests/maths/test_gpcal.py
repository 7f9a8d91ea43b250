import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax, logsumexp, softmax
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import ConstantKernel, Matern
from sklearn.metrics import log_loss

from calibrant.calibrators import (
    GPCalibrator,
    Platt,
    StructuredMatrixScaling,
    TemperatureScaling,
    gpcal,
)
from calibrant.calibrators.gp_prior import LOG_ODDS_LENGTH, _curve, log_odds
from calibrant.calibrators.groups import rows_per_evidence
from calibrant.calibrators.neighbourhood import Neighbourhood, distances, matern
from calibrant.numerics.laplace import empirical_bayes, under_prior
from calibrant.numerics.multinomial import Design
from tests.helpers import overconfident


def bent(rows, seed):
    """Logits that are a cubic of the true ones, which no affine map undoes."""
    z, y = overconfident(rows, seed)
    true = log_softmax(z / 3, axis=1)
    return true + true**3 / 4, y, true


def test_the_bases_give_scikit_learns_matern_kernel():
    x = overconfident(50)[0] / 6
    features = Neighbourhood.of(x, rank=50).features(x)
    np.testing.assert_allclose(features @ features.T, Matern(nu=1.5)(x), atol=1e-3)
    u = np.linspace(-15, 15, 40)[:, None]
    features = _curve(u)[..., 0].T
    np.testing.assert_allclose(features @ features.T, Matern(LOG_ODDS_LENGTH)(u), atol=0.04)


def test_log_odds_stay_exact_where_the_probability_rounds_to_one():
    z = np.array([[39.0, 0, -1], [0, 1, 2]])
    expected = [[row[k] - logsumexp(np.delete(row, k)) for k in range(3)] for row in z]
    np.testing.assert_allclose(log_odds(log_softmax(z, axis=1)), expected)


def test_with_two_classes_the_laplace_fit_is_scikit_learns_gp_classifier():
    random = np.random.default_rng(0)
    x = random.uniform(-4, 4, (150, 1))
    y = (random.logistic(size=150) < 3 * np.sin(2 * x[:, 0])).astype(int)
    values, vectors = np.linalg.eigh(matern(distances(x, x)))
    design = Design(np.zeros((150, 2)), common=vectors * np.sqrt(values.clip(0)))
    posterior = empirical_bayes(design, y, design.join(0, 0))

    def reference(variance):  # the difference of two classes' processes has twice the variance
        kernel = ConstantKernel(2 * variance) * Matern(nu=1.5)
        return GaussianProcessClassifier(kernel, optimizer=None).fit(x, y)

    exact = reference(posterior.variances[0])
    p = softmax(design.logits(posterior.mode), axis=1)[:, 1]
    np.testing.assert_allclose(p, exact.base_estimator_.pi_, atol=2e-3)
    assert posterior.log_evidence == pytest.approx(exact.log_marginal_likelihood_value_, abs=0.3)
    best = minimize_scalar(lambda v: -reference(v).log_marginal_likelihood_value_, bounds=(0.1, 30))
    assert posterior.log_evidence > -best.fun - 1


def test_it_straightens_a_curve_that_matrix_scaling_cannot():
    (z, y, _), (new, labels, true) = bent(2000, 0), bent(5000, 1)
    ideal = log_loss(labels, np.exp(true))
    fitted = GPCalibrator().fit(z, y)
    ours = log_loss(labels, fitted.predict_proba(new))
    theirs = log_loss(labels, StructuredMatrixScaling().fit(z, y).predict_proba(new))
    assert ours - ideal < (theirs - ideal) / 2
    assert fitted.gp_probability_ > 0.99


@pytest.mark.parametrize("classes", [2, 10])
def test_it_keeps_a_temperature_that_is_enough(classes):
    rows, (z, y) = overconfident(1000, classes=classes), overconfident(5000, 1, classes=classes)
    fitted = GPCalibrator().fit(*rows)
    scaled = log_loss(y, TemperatureScaling().fit(*rows).predict_proba(z))
    assert log_loss(y, fitted.predict_proba(z)) < 1.002 * scaled


@pytest.mark.parametrize("classes", [2, 10])
def test_few_rows_leave_calibrated_outputs_nearly_as_they_are(classes):
    z, y = overconfident(5000, 99, classes=classes)
    before = log_loss(y, softmax(z / 3, axis=1))
    for seed in range(6):
        few, labels = overconfident(200, seed, classes=classes)
        assert log_loss(y, GPCalibrator().fit(few / 3, labels).predict_proba(z / 3)) < 1.02 * before


def test_few_rows_get_the_large_bias_and_slope_that_they_call_for():
    def shifted(rows, seed):
        z, y = overconfident(rows, seed, classes=2)
        return z / 30 + [0, 3], y

    z, y = shifted(5000, 99)
    for rows in (shifted(200, seed) for seed in range(3)):
        ours, platt = (log_loss(y, m().fit(*rows).predict_proba(z)) for m in (GPCalibrator, Platt))
        assert ours < 1.02 * platt


def moved_from_the_truth(rows, groups, new):
    """For calibrated logits: the mean KL from their probabilities to those of a fit."""
    fit, truth = GPCalibrator().fit(*rows, groups=groups), log_softmax(new, axis=1)
    return (np.exp(truth) * (truth - fit.predict_log_proba(new))).sum(axis=1).mean()


@pytest.mark.parametrize("size", [1, 3])
def test_copies_of_a_row_within_its_group_make_it_no_bolder(size):
    (z, y), new = overconfident(150, classes=3), overconfident(500, 1, classes=3)[0] / 3
    groups, copies = np.arange(150) // size, np.arange(1500) // 10
    once = moved_from_the_truth((z / 3, y), groups, new)
    repeated, unaware = (
        moved_from_the_truth((z[copies] / 3, y[copies]), given, new)
        for given in (groups[copies], None)
    )
    assert repeated < once + 1e-3 < 0.01
    assert unaware > 0.05


@pytest.mark.parametrize("shared", [0, 0.3, 1])
def test_groups_are_worth_what_kishs_formula_says(shared):
    random, groups = np.random.default_rng(0), np.arange(5000) // 10
    own, common = random.normal(size=(5000, 2)), random.normal(size=(500, 2))[groups]
    errors = (1 - shared) ** 0.5 * own + shared**0.5 * common
    found = rows_per_evidence(random.normal(size=(5000, 2)), errors, np.ones(5000), groups)
    assert found == pytest.approx(1 + 9 * shared, rel=0.15)


def test_groups_of_independent_rows_cost_it_little():
    (z, y, _), (new, labels, _) = bent(1000, 0), bent(3000, 1)
    fits = (GPCalibrator().fit(z, y, groups=given) for given in (None, np.arange(1000) // 10))
    alone, grouped = (log_loss(labels, fit.predict_proba(new)) for fit in fits)
    assert grouped == pytest.approx(alone, rel=0.01)


def test_it_is_ts_where_a_few_groups_have_only_quirks_to_teach():
    random, groups = np.random.default_rng(0), np.arange(240) // 30
    x, quirks = random.normal(size=(2, 8))[:, groups]
    x = x + 0.3 * random.normal(size=240)
    z, y = np.c_[0 * x, 3.4 * x], x + quirks + 0.3 * random.normal(size=240) > 0
    ours, plain = (m().fit(z, y, groups=groups) for m in (GPCalibrator, TemperatureScaling))
    np.testing.assert_allclose(ours.predict_proba(z), plain.predict_proba(z))


@pytest.mark.parametrize("groups", [np.zeros(300), np.arange(300) == 0], ids=["one", "lopsided"])
def test_groups_that_leave_next_to_nothing_to_hold_out_still_give_a_fit(groups):
    fit, (z, y) = GPCalibrator().fit(*overconfident(300), groups=groups), overconfident(2000, 1)
    assert log_loss(y, fit.predict_proba(z)) < 1.05 * log_loss(y, softmax(z / 3, axis=1))


def test_the_evidence_of_a_bias_is_its_integral():
    labels = np.arange(80) % 4 == 0
    design = Design(np.zeros((80, 2)), common=np.ones((80, 1)))
    _, evidence = under_prior(design, labels.astype(int), design.join(1.0, 1.0))
    odds = np.linspace(-6, 6, 2001)  # the difference of two biases, so of variance 2
    density = expit(odds) ** 20 * expit(-odds) ** 60 * norm.pdf(odds, scale=2**0.5)
    assert evidence == pytest.approx(np.log(np.trapezoid(density, odds)), abs=0.02)


def test_the_neighbourhoods_grow_for_labels_that_need_them():
    z = np.random.default_rng(0).normal(size=(1500, 3))
    patchwork = (np.floor(z[:, 0] - z[:, 1]) + np.floor(z[:, 0] - z[:, 2])).astype(int) % 3
    fits = GPCalibrator().fit(z, patchwork), GPCalibrator().fit(*overconfident(1500, classes=3))
    assert [fit.prior_.widths["neighbourhood"] for fit in fits] == list(gpcal.RANKS[::-1])
    assert (fits[0].predict_proba(z).argmax(1) == patchwork).mean() > 0.7


def test_it_ignores_the_level_and_the_scale_of_the_logits():
    z, y, _ = bent(400, 0)
    moved = 7 * z + np.random.default_rng(0).normal(size=(400, 1))
    expected = GPCalibrator().fit(z, y).predict_proba(z)
    np.testing.assert_allclose(
        GPCalibrator().fit(moved, y).predict_proba(moved), expected, atol=1e-5
    )


def test_past_its_memory_bound_it_says_so_and_predicts_in_parts(monkeypatch):
    z, y, _ = bent(500, 0)
    with monkeypatch.context() as small:
        small.setattr(gpcal, "MOST_LOGITS", 200 * 25)
        with pytest.warns(UserWarning, match="200 of the 500 rows"):
            fitted = GPCalibrator().fit(z, y)
        in_parts = fitted.predict_proba(z)
    np.testing.assert_allclose(in_parts, fitted.predict_proba(z), rtol=1e-9)
