"""A search never takes a collapsed fit, and a fit that has collapsed fails."""

import numpy as np
import pytest
from scipy.special import softmax

import calibrant
from calibrant.calibrators import MFVILR, NetworkEnsemble
from calibrant.calibrators.base import Rows
from calibrant.calibrators.candidates import Tried, best_of, loses_accuracy
from calibrant.errors import NumericalFailure
from calibrant.metrics import Categorical, ece
from tests.helpers import overconfident

ROWS, TRAIN = overconfident(1000), overconfident(1000, seed=1)
THESIS = {"recipe": "thesis", "hidden": [32], "samples": 2, "draws": 30, "stages": [(30, 0.05)]}
SOUND, COLLAPSING = {"beta": 1e-4}, {"beta": 10.0}


def accuracy(logits):
    return np.mean(logits.argmax(1) == ROWS[1])


def test_a_collapsed_fit_fails_with_both_accuracies():
    with pytest.raises(NumericalFailure, match=f"collapsed.*input has {accuracy(ROWS[0]):.1%}"):
        MFVILR(**THESIS, **COLLAPSING).fit(*ROWS, train=TRAIN)
    with pytest.raises(NumericalFailure, match="collapsed"):
        MFVILR(**THESIS, candidates=[COLLAPSING, {"beta": 20.0}]).fit(*ROWS, train=TRAIN)
    kept = MFVILR(**THESIS, **COLLAPSING, max_accuracy_loss=1).fit(*ROWS, train=TRAIN)
    assert accuracy(kept.predict_proba(ROWS[0])) < 0.7 * accuracy(ROWS[0])


def test_a_search_takes_the_fit_that_keeps_its_accuracy():
    searched = MFVILR(**THESIS, candidates=[COLLAPSING, SOUND]).fit(*ROWS, train=TRAIN)
    assert accuracy(searched.predict_proba(ROWS[0])) > 0.95 * accuracy(ROWS[0])


def test_the_least_loss_wins_only_among_the_accurate():
    rows, position = Rows(*ROWS), np.arange(1000)
    best, near, collapsed = (position < right for right in (900, 895, 180))
    tried = [Tried(0.3, best), None, Tried(0.2, near), Tried(0.01, collapsed)]
    assert best_of(tried, rows) == 2


@pytest.mark.parametrize("count", [10, 50, 1000])
@pytest.mark.parametrize("weighted", [False, True])
def test_equally_accurate_fits_are_seldom_told_apart(count, weighted):
    random = np.random.default_rng(count)
    weights = random.exponential(size=count) if weighted else None
    rows = Rows(np.zeros((count, 2)), np.zeros(count, int), weights)
    pairs = random.random((1000, 2, count)) < 0.7
    assert np.mean([loses_accuracy(before, after, rows, 0.1) for before, after in pairs]) < 0.02


@pytest.mark.parametrize("train", [TRAIN, None])
def test_an_ensembles_epsilon_is_chosen_and_the_winner_is_what_it_is_alone(train, tmp_path):
    settings = {"recipe": "thesis", "hidden": [16], "members": 2, "stages": [(10, 0.02)]}
    epsilons = [0.3, 0.0]
    searched = NetworkEnsemble(**settings, candidates=[{"epsilon": e} for e in epsilons])
    calibrant.save(searched.fit(*ROWS, train=train), tmp_path / "model")
    alone = [
        NetworkEnsemble(**settings, epsilon=e, max_accuracy_loss=1).fit(*ROWS, train=train)
        for e in epsilons
    ]
    errors = [ece(Categorical(fit.predict_log_proba(ROWS[0])), ROWS[1]) for fit in alone]
    assert searched.candidate_ == np.argmin(errors) == 1
    expected = softmax(alone[1].recalibrate(ROWS[0]), axis=1)
    np.testing.assert_allclose(calibrant.load(tmp_path / "model").predict_proba(ROWS[0]), expected)
