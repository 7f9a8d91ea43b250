"""Actions, prediction sets and priors, on a network's logits for real digits."""

import numpy as np
import pytest
from mapie.classification import SplitConformalClassifier
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import norm
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

import calibrant
from calibrant.calibrators import GPCalibrator, Isotonic, MatrixScaling, Platt, TemperatureScaling
from calibrant.decisions import (
    ConformalSets,
    Decider,
    best_actions,
    estimate_prior,
    thresholds,
    with_prior,
)
from calibrant.errors import InputError
from calibrant.metrics.reliability import risks
from calibrant.registry import create
from tests.helpers import digit_logits, overconfident


def test_the_thresholds_are_where_the_expected_costs_cross():
    assert thresholds([[0, 9], [1, 0]]) == [(0, 0), (pytest.approx(0.1), 1)]
    abstaining = [[0, 1], [1, 0], [0.2, 0.2], [2, 2]]
    assert thresholds(abstaining) == [(0, 0), (0.2, 2), (0.8, 1)]
    assert best_actions([0.1, 0.5, 0.9], abstaining).tolist() == [0, 2, 1]


@pytest.mark.parametrize("rows", [99, 250, 333])
@pytest.mark.parametrize("coverage", [0.8, 0.95])
def test_the_sets_are_mapies(rows, coverage):
    X, y = load_digits(return_X_y=True)
    model = LogisticRegression(C=0.05).fit((X := X / 16)[:300], y[:300])
    theirs = SplitConformalClassifier(model, coverage, "lac")
    expected = theirs.conformalize(X[300:][:rows], y[300:][:rows]).predict_set(X[900:])[1][..., 0]
    ours = ConformalSets.of(model.predict_proba(X[300:][:rows]), y[300:][:rows])
    np.testing.assert_array_equal(ours.predict(model.predict_proba(X[900:]), coverage), expected)


@pytest.mark.parametrize("by_class", [False, True])
def test_the_guarantee_holds_though_the_calibrator_overfits(by_class):
    """On its own rows, isotonic's probabilities of the true class are far too high."""
    (z, y), random, covered = digit_logits(), np.random.default_rng(0), []
    for _ in range(40):
        own, new = np.split(random.permutation(len(y)), [300])
        decider = Decider.of(Isotonic().fit(z[own], y[own]), z[own], y[own])
        sets = decider.decide(z[new], coverage=0.8, by_class=by_class).sets
        covered.append(np.bincount(y[new], sets[range(len(new)), y[new]]) / np.bincount(y[new]))
    by_each = np.mean(covered, axis=0)
    assert 0.79 < by_each.mean() < 0.87
    assert (by_each.min() > 0.76) == by_class


def test_too_few_rows_put_a_class_in_every_set():
    sets = ConformalSets.of(np.tile([0.9, 0.1], (12, 1)), [0] * 9 + [1] * 3)
    assert sets.thresholds(0.9, 2, by_class=True).tolist() == [pytest.approx(np.log(0.9)), -np.inf]
    with pytest.raises(InputError, match="the coverage is 90"):
        sets.predict([0.5], 90)


def test_weights_make_the_sets_cover_the_weighted_rows():
    z, y = overconfident(8000, bias=1.5)
    p, w = softmax(z, axis=1), np.where(y == 0, 1, 6)
    sets = ConformalSets.of(p[:4000], y[:4000], w[:4000]).predict(p[4000:], 0.8)
    assert np.average(sets[range(4000), y[4000:]], weights=w[4000:]) == pytest.approx(0.8, abs=0.02)


def test_another_prior_gives_the_posterior_of_bayess_rule():
    densities = norm.pdf(np.linspace(-3, 3, 9)[:, None], [-1, 0, 2])
    old, new = np.array([[0.2, 0.3, 0.5], [0.9, 0.1, 0]])
    before, after = (densities * prior / (densities @ prior)[:, None] for prior in (old, new))
    np.testing.assert_allclose(with_prior(before, old=old, new=new), after, atol=1e-12)


def test_em_finds_the_mode_that_another_optimiser_does():
    p, old = softmax(overconfident(60, bias=1)[0] / 3, axis=1), np.array([0.1, 0.2, 0.3, 0.4])

    def loss(free):
        return -np.log(p / old @ softmax(free)).sum() - 4 * old @ np.log(softmax(free))

    expected = softmax(minimize(loss, np.zeros(4)).x)
    np.testing.assert_allclose(estimate_prior(p, old=old), expected, atol=1e-5)


def test_an_estimated_prior_follows_a_shift_and_invents_none():
    z, y = digit_logits(2)
    decider = Decider.of(GPCalibrator().fit(z[:600], y[:600]), z[:600], y[:600])
    assert decider.decide(z[:600], prior="estimate").prior == pytest.approx(decider.shares)
    rows = 600 + np.r_[np.flatnonzero(y[600:] == 0), np.flatnonzero(y[600:] == 1)[:30]]
    plain, shifted = decider.decide(z[rows]), decider.decide(z[rows], prior="estimate")
    assert shifted.prior[1] == pytest.approx(y[rows].mean(), abs=0.04)
    assert calibrant.metrics.nll(shifted.probs, y[rows]) < calibrant.metrics.nll(
        plain.probs, y[rows]
    )


def test_the_outputs_as_they_are_score_the_sets_if_half_the_rows_cannot_be_fitted():
    z, y = overconfident(60)
    decider = Decider.of(MatrixScaling().fit(*overconfident(2000)), z[:12], y[:12])
    np.testing.assert_allclose(decider.scorer.predict_proba(z), softmax(z, axis=1))


def test_a_decider_is_saved_whole(tmp_path):
    z, y = digit_logits()
    names = np.array(list("abcdefghij"))[y]
    fit = TemperatureScaling().fit(p := softmax(z, axis=1), names)
    calibrant.save(decider := Decider.of(fit, p, names), tmp_path / "model")
    asked = {"prior": "estimate", "coverage": 0.9, "costs": 1 - np.eye(10)}
    found = calibrant.load_decider(tmp_path / "model").decide(p, **asked)
    for ours, theirs in zip(found, decider.decide(p, **asked), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    calibrant.save(calibrant.load(tmp_path / "model"), tmp_path / "bare")
    with pytest.raises(InputError, match="saved without what decisions need"):
        calibrant.load_decider(tmp_path / "bare")


def test_rows_of_one_confidence_are_answered_together():
    answered, risk = risks([0.9, 0.9, 0.3, 0.6], [1, 0, 0, 0])
    assert answered.tolist() == [0.5, 0.75, 1]
    assert risk == pytest.approx([1 / 2, 1 / 3, 1 / 2])


def test_a_weak_classifier_leaves_the_prior_alone_and_says_how_little_it_knows():
    random = np.random.default_rng(0)

    def drawn():
        y = random.random(500) < 0.2
        return 0.36 * (random.normal(size=500) + 0.36 * y) - 1.45, y  # whose AUC is 0.6

    for _ in range(10):
        z, y = drawn()
        shares, low, high = Decider.of(Platt().fit(z, y), z, y).estimate_prior(drawn()[0])
        assert shares[1] == pytest.approx(0.2, abs=0.05)
        assert high[1] - low[1] > 0.2


def test_few_groups_put_every_class_in_a_set_however_many_rows_they_have():
    z, y = overconfident(800)
    sets = ConformalSets.of(softmax(z, axis=1), y, groups=np.arange(800) % 8)
    assert np.isneginf(sets.thresholds(0.9, 4)).all()
    assert np.isfinite(sets.thresholds(0.8, 4)).all()


@pytest.mark.parametrize("method", ["bbq", "venn_abers"])
def test_rounding_changes_no_set_though_a_calibrators_steps_lie_on_tied_scores(method):
    random = np.random.default_rng(0)
    for _ in range(5):
        p = random.choice(random.uniform(0.03, 0.97, 5), 600)
        y = random.random(600) < p
        decider = Decider.of(create("calibrator", method).fit(p, y), p, y)
        exact, rounded = (decider.decide(q, coverage=0.8).sets for q in (p, p.round(6)))
        np.testing.assert_array_equal(rounded, exact)


def test_a_class_to_find_that_is_given_by_name_is_not_taken_for_the_second():
    z, y = overconfident(300, classes=2)
    names = np.array(["ill", "well"])[y]
    decider = Decider.of(TemperatureScaling().fit(z, names), z, names)
    with pytest.raises(InputError, match="position of the class"):
        decider.flag(z, recall=0.8, positive="ill")
    assert decider.flag(z, recall=0.8, positive=0).flags[y == 0].mean() >= 0.8
