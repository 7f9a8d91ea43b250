"""The parts of `auto`, against other libraries and known truths."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Matern, WhiteKernel
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss

import calibrant
from calibrant.regression import AutoClassifier, AutoRegressor
from calibrant.regression.stack import kernel, linear
from calibrant.regression.stack.boosted import Boosted
from calibrant.regression.stack.forest import Forest
from calibrant.regression.stack.members import weights_of_centres
from calibrant.regression.stack.models import Models
from calibrant.regression.stack.parts import Rows
from calibrant.regression.stack.spread import shares_of

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(150, 3))
Y = np.sin(2 * X[:, :1]) + X[:, 1:2] + 0.2 * RANDOM.normal(size=(150, 1))
ROWS = Rows(X, Y, np.arange(150), seed=0)


def test_the_gp_and_its_folds_are_scikit_learns_at_a_top_of_its_likelihood(monkeypatch):
    monkeypatch.setattr(kernel, "SCALE_PRIOR", 1e3)
    fit, held_out = kernel.Process.fitted(ROWS, np.array([0.5, 0.3, 0.2]))
    (a, b, noise), scales, part = fit.variances, 3**0.5 * fit.scales, ROWS.folds(10)[0]
    k = a * Matern(scales, nu=1.5) + b * RBF(scales) + WhiteKernel(noise)
    exact, y = GaussianProcessRegressor(k, optimizer=None), Y[:, 0] - Y.mean()
    assert fit(X + 0.1).centre[:, 0] - Y.mean() == pytest.approx(
        exact.fit(X, y).predict(X + 0.1), abs=1e-4
    )
    mean, std = exact.fit(np.delete(X, part, 0), np.delete(y, part)).predict(X[part], True)
    assert held_out.centre[part, 0] - Y.mean() == pytest.approx(mean, abs=1e-4)
    assert held_out.doubt[part] == pytest.approx(std, rel=1e-3)
    assert noise * Y.var() == pytest.approx(0.2**2, rel=0.4)
    assert fit.scales[2] > 10 * fit.scales[0]


def test_the_linear_models_are_scikit_learns(monkeypatch):
    monkeypatch.setattr(linear, "RIDGES", np.array([5.0]))
    monkeypatch.setattr(linear, "PENALTIES", [5.0])
    labels = np.digitize(Y[:, 0], [-1, 1])
    for targets, y, count, theirs in [
        (Y, Y[:, 0], 10, Ridge(5.0)),
        (np.eye(3)[labels], labels, 5, LogisticRegression(C=0.2)),
    ]:
        part, held_out = ROWS.folds(count)[0], linear.Linear.fitted(ROWS._replace(Y=targets))[1]
        theirs.fit(np.delete(X, part, 0), np.delete(y, part))
        expected = getattr(theirs, "decision_function", theirs.predict)(X[part])
        assert held_out.centre[part].squeeze() == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(
    "fit",
    [
        linear.Linear.fitted,
        lambda rows: Forest.fitted(rows, 20, 1, 1.0),
        lambda rows: Boosted.fitted(rows, min_data_in_leaf=2),
        lambda rows: kernel.Process.fitted(rows, np.ones(3)),
        lambda rows: Models.networks(rows._replace(epochs=15), waves=8),
        lambda rows: Models.fitted(rows._replace(epochs=10), "boosting"),
    ],
)
def test_no_member_sees_the_group_that_it_predicts(fit):
    """The targets are noise, which each group repeats."""
    groups, noise = np.arange(150) // 3, np.random.default_rng(1).normal(size=(50, 1))
    held_out = fit(Rows(X[groups], noise[groups], groups, seed=0))[1]
    assert np.square(held_out.centre - noise[groups]).mean() > 0.8 * noise.var()


def test_the_weights_find_the_true_blend():
    centres = RANDOM.normal(size=(2000, 3))
    y = centres @ [0.7, 0.3, 0] + 0.1 * RANDOM.standard_cauchy(2000).clip(-300, 300)
    assert weights_of_centres(centres, y) == pytest.approx([0.7, 0.3, 0], abs=0.03)
    is_first = np.arange(10) < 7
    likelihoods = np.log(np.c_[is_first, ~is_first] + 1e-12)
    assert shares_of(likelihoods, np.zeros(2)) == pytest.approx([0.7, 0.3])


def test_classes_get_a_plane_or_trees_as_they_need_and_are_saved(tmp_path):
    x = np.random.default_rng(0).uniform(-1, 1, (900, 3))
    chessboard = np.floor(2 * x[:, :2]).sum(axis=1) % 2 == 0
    for labels, is_linear in [(x.sum(axis=1) > 0, True), (chessboard, False)]:
        calibrant.save(AutoClassifier(epochs=100).fit(x[:500], labels[:500]), tmp_path / "model")
        model = calibrant.load(tmp_path / "model")
        assert model.score(x[500:], labels[500:]) > 0.9
        assert (model.importances_[2] > 0.15) == is_linear


def test_classes_that_barely_overlap_get_nearly_the_true_probabilities():
    """Few held-out rows are wrong there, so that a product of the members alone is too sure."""
    losses = []
    for seed in range(6):
        random = np.random.default_rng(seed)
        labels = random.integers(2, size=2100)
        x = random.normal(size=(2100, 3)) + np.outer(2 * labels - 1, [2, 0, 0])
        probs = AutoClassifier(epochs=100).fit(x[:100], labels[:100]).predict_proba(x[100:])
        truth = expit(4 * x[100:, 0])
        losses.append([log_loss(labels[100:], each) for each in (probs, truth)])
    ours, least = np.mean(losses, axis=0)
    assert ours < 1.5 * least


def test_only_a_table_that_a_plane_misses_gets_networks():
    x, noise = np.random.default_rng(0).normal(size=(2, 400, 2))
    targets = x[:, 0] + noise[:, 0], np.sin(3 * x[:, 0]) + 0.1 * noise[:, 0]
    fits = [AutoRegressor(epochs=10).fit(x, y) for y in targets]
    assert ["networks" in fit.shares_ for fit in fits] == [False, True]


@pytest.mark.parametrize("rows", [4, 9])
@pytest.mark.parametrize(
    "targets", [[0, 0, 0, 0], [0, 0, 0, 5], [1e-200, 3e-200], [-1e150, 1e150, 3]]
)
def test_a_few_odd_targets_are_fitted(rows, targets):
    y = np.resize(np.array(targets, float), rows)
    found = AutoRegressor().fit(X[:rows], y).predict_distribution(1e30 * X[:2])
    assert np.isfinite([found.mean, *found.quantiles([0.1, 0.9]).T]).all()
    assert np.isfinite(AutoClassifier(n_classes=3).fit(X[:rows], y > y[0]).predict_proba(X)).all()
