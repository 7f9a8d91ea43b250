"""Each shortcut in the calibrators gives the answer of the plain way."""

import numpy as np
import pytest

import calibrant
from calibrant import numerics
from calibrant.calibrators import (
    MFVI,
    MFVILR,
    base,
    gp_prior,
    temperature,
    variational,
)
from calibrant.errors import InputError, NumericalFailure
from calibrant.metrics import Categorical, ece
from calibrant.numerics import multinomial
from calibrant.numerics.blocks import Dense, Spiked
from calibrant.registry import create
from calibrant.runtime.checkpointing import checkpointed_in
from tests.helpers import EveryStep, overconfident

ROWS, TRAIN = overconfident(150, bias=2), overconfident(200, seed=1, bias=2)
BRIEF = {"recipe": "thesis", "hidden": [8], "samples": 2, "draws": 5, "stages": [(3, 0.05)]}
BRIEF |= {"max_accuracy_loss": 1}
CANDIDATES = [
    {"beta": 1.0, "stages": [(2, 0.01), (2, 0.001)]},
    {"hidden": [3, 3]},
    {"beta": 0.001, "stages": [(2, 0.1), (2, 0.05)]},
    {"beta": 0.01, "stages": [(2, 0.03), (2, 0.1)]},
    {"beta": 0.01, "stages": [(2, 0.03), (2, 0.1)], "checkpoint": 1},
]


@pytest.mark.parametrize("scale", [0.01, 1, 100])
@pytest.mark.parametrize("classes", [2, 100])
def test_newtons_temperature_is_the_bracketed_one(monkeypatch, scale, classes):
    z, y = overconfident(1000, classes=classes)
    quick = temperature.newtons_temperature(scale * z, y, np.ones(1000))
    monkeypatch.setattr(temperature, "NEWTON_STEPS", 0)
    sure = temperature.TemperatureScaling().fit(scale * z, y).temperature_
    assert quick == pytest.approx(sure, rel=1e-7)


def test_rough_steering_reaches_the_optimum_of_exact_newton_steps(monkeypatch):
    z, y = overconfident(600, classes=40, bias=2)
    quick = create("calibrator", "sms").fit(z, y).predict_proba(z)
    monkeypatch.setattr(multinomial, "WIDEST_UNDER_A_PRIOR", np.inf)
    monkeypatch.setattr(multinomial, "TOLERANCE", 1e-15)
    exact = create("calibrator", "sms").fit(z, y).predict_proba(z)
    np.testing.assert_allclose(quick, exact, atol=1e-4)


def test_a_spiked_matrix_behaves_as_its_dense_form():
    d, u, precision, vectors = np.random.default_rng(0).uniform(0.1, 2, (4, 3, 5))
    dense = Dense(d[..., None] * np.eye(5) + u[..., None] * u[:, None]).inverse(precision)
    spiked = Spiked(d, u).inverse(precision)
    np.testing.assert_allclose(spiked(vectors), dense(vectors))
    np.testing.assert_allclose(spiked.diagonal(), dense.diagonal())
    assert spiked.log_determinant() == pytest.approx(dense.log_determinant())


@pytest.mark.parametrize("name", ["vs", "sms", "gpcal", "mfvilr"])
def test_rows_taken_in_parts_give_what_they_do_together(monkeypatch, name):
    method = {"name": name} | (BRIEF if name == "mfvilr" else {})
    z, y = overconfident(600, bias=2)
    together = create("calibrator", method).fit(z, y).predict_proba(z)
    monkeypatch.setattr(multinomial, "AT_ONCE", 500)
    monkeypatch.setattr(gp_prior, "AT_ONCE", 500)
    monkeypatch.setattr(base, "PREDICTED_AT_ONCE", 500)
    in_parts = create("calibrator", method).fit(z, y).predict_proba(z)
    np.testing.assert_allclose(in_parts, together, atol=1e-6)


@pytest.mark.parametrize("name", ["ts", "ets"])
def test_repeating_the_rows_past_one_part_changes_no_temperature(name):
    z, y = ROWS
    once = create("calibrator", name).fit(z, y)
    repeated = create("calibrator", name).fit(np.tile(z, (120, 1)), np.tile(y, 120))
    assert 120 * z.size > numerics.AT_ONCE
    np.testing.assert_allclose(repeated.predict_proba(z), once.predict_proba(z), atol=1e-6)


@pytest.mark.parametrize(
    ("method", "learn_prior"), [(MFVI, False), (MFVILR, False), (MFVILR, True)]
)
def test_a_search_gives_what_its_candidates_give_one_at_a_time(method, learn_prior):
    settings = BRIEF | {"learn_prior": learn_prior}
    searched = method(**settings, candidates=CANDIDATES).fit(*ROWS, train=TRAIN)
    alone = [method(**settings | each).fit(*ROWS, train=TRAIN) for each in CANDIDATES]
    winner = alone[searched.candidate_]
    assert (searched.draws_, searched.parameters_) == (winner.draws_, winner.parameters_)
    np.testing.assert_allclose(*(f.predict_proba(ROWS[0]) for f in (searched, winner)), atol=1e-4)
    losses = [ece(Categorical(fit.predict_log_proba(ROWS[0])), ROWS[1]) for fit in alone]
    np.testing.assert_allclose(searched.validation_losses_, losses, atol=1e-4)


def test_a_tuned_search_scores_rows_left_out_and_refits_its_winner_to_all(monkeypatch, tmp_path):
    candidates = [{"stages": [(8, rate)]} for rate in (1e-6, 0.1, 0.01)]
    searched = MFVILR(candidates=candidates).fit(*TRAIN)
    assert searched.candidate_ == 1
    calibrant.save(searched, tmp_path / "model")
    fits = calibrant.load(tmp_path / "model"), MFVILR(**candidates[1]).fit(*TRAIN)
    np.testing.assert_array_equal(*(fit.predict_proba(ROWS[0]) for fit in fits))
    monkeypatch.setattr(variational, "LARGEST_STACK", 1)
    singly = MFVILR(candidates=candidates).fit(*TRAIN)
    np.testing.assert_allclose(searched.validation_losses_, singly.validation_losses_, rtol=1e-5)


def test_only_candidates_of_one_shape_and_length_share_a_stack():
    protocols = [MFVILR(**BRIEF | each)._override(MFVILR.PUBLISHED) for each in CANDIDATES]
    assert list(variational.stacks_of(protocols, classes=4)) == [[0, 2, 3], [1], [4]]


def test_a_candidate_that_diverges_spoils_no_other():
    wild, tame = {"stages": [(3, 1e6)]}, {"stages": [(3, 0.05)]}
    searched = MFVILR(**BRIEF, candidates=[wild, tame]).fit(*ROWS)
    expected = MFVILR(**BRIEF | tame).fit(*ROWS).predict_proba(ROWS[0])
    np.testing.assert_allclose(searched.predict_proba(ROWS[0]), expected, atol=1e-4)
    assert searched.validation_losses_[0] == np.inf
    with pytest.raises(NumericalFailure, match="every candidate"):
        MFVILR(**BRIEF, candidates=[wild, wild]).fit(*ROWS)


@pytest.mark.parametrize(
    ("candidate", "message"),
    [({"betta": 1}, "Did you mean 'beta'"), ({"beta": -1}, "beta=-1"), ({"checkpoint": 9}, "past")],
)
def test_a_bad_candidate_is_refused(candidate, message):
    with pytest.raises(InputError, match=message):
        MFVILR(**BRIEF, candidates=[{}, candidate]).fit(*ROWS)


def test_a_search_resumes_exactly():
    def losses(checkpoints):
        with checkpointed_in(checkpoints):
            return MFVILR(**BRIEF, candidates=CANDIDATES[:3]).fit(*ROWS).validation_losses_

    saved = EveryStep()
    unbroken = losses(saved)
    assert len(saved.states) == 3 + 2
    for state in saved.states:
        np.testing.assert_array_equal(losses(EveryStep(state)), unbroken)
