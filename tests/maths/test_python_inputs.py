"""Scores, labels and targets in the shapes and types that Python programs have them in."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax
from scipy.stats import lognorm, sem

import calibrant
from calibrant.calibrators import BBQ, HistogramBinning, Isotonic, Platt, TemperatureScaling
from calibrant.data.copies import originals
from calibrant.errors import InputError
from calibrant.gp import SVGPRegressor
from calibrant.metrics import Categorical, GaussianMixture, Warped, bootstrap, crps, ece, nll, rmse
from tests.helpers import overconfident

Z, Y = overconfident(300, classes=5)
NAMES = np.array(["ant", "bee", "cat", "dog", "eel"])
T = TemperatureScaling().fit(Z, Y).temperature_


@pytest.mark.parametrize(
    "labels", [NAMES[Y], pd.Series(NAMES[Y], dtype="category"), Y + 4, Y + 1, Y[:, None], 1.0 * Y]
)
def test_labels(labels):
    assert TemperatureScaling().fit(Z, labels).temperature_ == T
    assert ece(softmax(Z, axis=1), labels) == pytest.approx(ece(Categorical.from_logits(Z), Y))
    assert calibrant.compare(Z, labels, methods=["ts"]).recommended == "ts"


def test_labels_are_not_taken_for_sorted_against_the_evidence():
    with pytest.raises(InputError, match="sorted order"):
        TemperatureScaling().fit(Z, NAMES[::-1][Y])
    assert TemperatureScaling().fit(Z, NAMES[::-1][Y], classes=NAMES[::-1]).temperature_ == T
    with pytest.raises(InputError, match="-100"):
        TemperatureScaling().fit(Z, np.where(Y == 4, -100, Y))


def test_a_tensor_in_bfloat16_that_needs_gradients():
    z = torch.tensor(Z, dtype=torch.bfloat16, requires_grad=True)
    assert TemperatureScaling().fit(z, torch.tensor(Y)).temperature_ == pytest.approx(T, rel=1e-2)


def test_probabilities_are_never_taken_for_logits(tmp_path):
    of_logits, of_probs = (TemperatureScaling().fit(x, Y) for x in (Z, softmax(Z, axis=1)))
    calibrant.save(of_probs, tmp_path / "model")
    found = calibrant.load(tmp_path / "model").predict_proba(softmax(Z, axis=1))
    assert found == pytest.approx(of_logits.predict_proba(Z))
    for rows in (1, 300):
        with pytest.raises(InputError, match="these are probabilities"):
            of_logits.predict_proba(softmax(Z[:rows], axis=1))
    with pytest.raises(InputError, match="are they logits"):
        ece(Z, Y)


def test_one_score_for_two_classes():
    z, y = overconfident(300, classes=2)
    right = TemperatureScaling().fit(z, y).predict_proba(z)
    for score in (z[:, 1] - z[:, 0], softmax(z, axis=1)[:, 1:]):
        found = TemperatureScaling().fit(score, y == 1).predict_proba(score)
        assert found == pytest.approx(right, abs=1e-5)
    assert nll(right[:, 1], y) == pytest.approx(nll(right, y))


@pytest.mark.parametrize("make", [Isotonic, BBQ, HistogramBinning, Platt])
@pytest.mark.parametrize("scale", [1e-5, 30, 1e5])
def test_binning_sees_scores_that_a_softmax_would_round(make, scale):
    (z, y), (new, truth) = (overconfident(2000, seed, classes=2) for seed in (0, 1))
    plain, scaled = (
        nll(make().fit(s * z, y).predict_proba(s * new), truth) for s in (1 / 3, scale)
    )
    assert scaled == pytest.approx(plain, abs=0.005)


def test_a_regressor_takes_a_column_of_targets_and_gives_deviations():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(150, 2)), columns=["a", "b"])
    model = SVGPRegressor(inducing=10).fit(X, y := X[["a"]] + 0.3 * random.normal(size=(150, 1)))
    mean, deviation = model.predict(X[["b", "a"]], return_std=True)
    assert mean == pytest.approx(model.predict(X))
    assert deviation.mean() == pytest.approx(0.3, rel=0.2)
    assert rmse(model.predict_distribution(X), y) == pytest.approx(0.3, rel=0.2)


def test_the_deviation_of_a_mixture_and_of_a_warp():
    assert GaussianMixture([[0.5, 0.5]], [[-3, 3]], 4.0).std == pytest.approx([5])
    knots = np.linspace(-9, 9, 2001)
    warped = Warped(GaussianMixture([[1.0]], 0.0, 0.5), knots, np.exp(knots))
    assert warped.std == pytest.approx([lognorm(0.5).std()], rel=1e-5)


def test_the_interval_of_a_regression_metric_is_that_of_its_standard_error():
    y = np.random.default_rng(0).normal(size=1000)
    p = GaussianMixture(np.ones((1000, 1)), 0.0, 1.0)
    for metric, error in {nll: sem(y**2 / 2), crps: sem(p.crps(y)), rmse: sem(y**2) / 2}.items():
        value, low, high = bootstrap(metric, p, y)
        assert value == pytest.approx(metric(p, y))
        assert high - low == pytest.approx(2 * 1.96 * error, rel=0.15)


def test_copies_are_told_from_rows_that_recur_by_chance():
    random = np.random.default_rng(0)
    z, y = overconfident(3000, classes=2)
    grid = random.integers(4, size=(900, 3))
    by_chance = [
        (softmax(z / 3, axis=1).round(2), y),
        (z.round(1), y),
        (grid, grid @ [1, 4, 16]),
        (grid, random.integers(2, size=900)),
    ]
    for inputs, targets in by_chance:
        assert (originals(inputs, targets) == np.arange(len(targets))).all()
    coarse = random.normal(size=(900, 8)).round(1)
    for inputs, targets in [(z, y), (grid, random.normal(size=900)), (coarse, y[:900])]:
        rows = np.tile(np.arange(len(targets)), 3)
        assert (originals(inputs[rows], targets[rows]) == rows).all()
