"""`auto` and its members, and missing inputs in any model of a table."""

import numpy as np
import pandas as pd
import pytest
from gpytorch.kernels import RBFKernel, ScaleKernel
from sklearn.ensemble import HistGradientBoostingRegressor

import calibrant
from calibrant.contracts import contract_for
from calibrant.gp import DGP2Regressor, SVGPClassifier, SVGPRegressor, TGPRegressor, VWGPRegressor
from calibrant.metrics import coverage, nll
from calibrant.missing import Copula
from calibrant.registry.catalogue import Catalogue
from calibrant.regression import AutoClassifier, BoostingRegressor, MDNRegressor
from calibrant.regression.trees import Trees

LINEAR = {"name": "svgp", "inducing": 8}
BRIEF = {"members": [LINEAR, "boosting"], "epochs": 40}


def plane(rows, seed=0):
    """y = 2x₀ + x₁ + N(0, 0.1²), where x₀ and x₁ have a correlation of 0.6."""
    random = np.random.default_rng(seed)
    X = random.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], rows)
    return X, X @ [2, 1] + 0.1 * random.normal(size=rows)


def with_gaps(X, share, seed=0):
    is_gap = np.random.default_rng(seed).random(len(X)) < share
    return np.c_[np.where(is_gap, np.nan, X[:, 0]), X[:, 1:]]


@pytest.mark.parametrize("name", ["constant", "boosting", "mdn", "auto"])
def test_the_contract_holds(name):
    catalogue = Catalogue()
    findings = contract_for(catalogue, catalogue.find("gp", name)).findings()
    assert [f for f in findings if f.verdict != "ok" and "regression alone" not in str(f)] == []


def test_stored_trees_predict_what_scikit_learns_do():
    X, y = plane(300)
    booster = HistGradientBoostingRegressor(max_iter=20).fit(X := with_gaps(X, 0.2), y)
    np.testing.assert_allclose(Trees.of(booster)(X), booster.predict(X))


@pytest.mark.parametrize("model", [BoostingRegressor(epochs=60), MDNRegressor(members=2, waves=0)])
def test_intervals_follow_the_noise(model):
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (3000, 2))
    y = 50 + X[:, 0] + np.where(X[:, 1] > 0, 1, 0.2) * random.normal(size=3000)
    model.fit(X[:1000], y[:1000])
    found, new, targets = model.predict_distribution(X[1000:]), X[1000:], y[1000:]
    assert coverage(found, targets) == pytest.approx(0.95, abs=0.02)
    # Trees that stop early leave the quiet side a little too wide.
    assert 0.2 < found.std[new[:, 1] < -0.1].mean() < 0.35
    assert found.std[new[:, 1] > 0.1].mean() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    "model",
    [BoostingRegressor(epochs=30), MDNRegressor(members=1), calibrant.AutoRegressor(epochs=30)],
)
def test_tied_targets_buy_no_false_nll(model):
    random = np.random.default_rng(0)
    X, grades = random.normal(size=(1400, 1)), random.integers(4, size=1400).astype(float)
    found = nll(model.fit(X[:400], grades[:400]).predict_distribution(X[400:]), grades[400:])
    assert np.log(4) - 0.02 < found < np.log(4) + 0.35


def test_auto_takes_the_gp_on_a_plane_and_the_trees_on_a_staircase():
    X, y = plane(300)
    stairs = np.floor(2 * X[:, 0]) % 2 * 3 + (y - X @ [2, 1])
    shares = [
        calibrant.AutoRegressor(**BRIEF).fit(X, t).shares_.get("boosting", 0) for t in (y, stairs)
    ]
    assert shares[0] < 0.2 < 0.8 < shares[1]


def test_with_times_auto_holds_out_stretches():
    random = np.random.default_rng(0)
    times, drifting = np.arange(400.0), random.normal(size=400).cumsum()
    X = np.c_[times + random.uniform(size=400)]  # which it cannot know for the time
    anywhen, apart = (
        calibrant.AutoRegressor(epochs=40).fit(X, drifting, times=t).held_out_["auto"]["nll"]
        for t in (None, times)
    )
    assert apart > anywhen + 0.5


def test_a_copula_gives_a_gaussians_conditional():
    drawn = Copula.of(with_gaps(plane(5000)[0], 0.3)).completions(np.array([[np.nan, 1.0]]))[:, 0]
    assert (drawn[:, 0].mean(), drawn[:, 0].std()) == pytest.approx((0.6, 0.8), abs=0.06)
    assert (drawn[:, 1] == 1).all()


@pytest.mark.parametrize("share", [0, 0.2])
@pytest.mark.parametrize(
    "model",
    [
        SVGPRegressor(inducing=8),
        VWGPRegressor(inducing=8),
        BoostingRegressor(epochs=60),
        calibrant.AutoRegressor(epochs=20),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_missing_input_widens_the_interval_by_what_it_hides(model, share, tmp_path):
    (X, y), (new, targets) = plane(600), plane(500, 1)
    calibrant.save(model.fit(with_gaps(X, share), y), tmp_path / "model")
    gappy = with_gaps(new, 0.7)
    found, is_gap = (
        calibrant.load(tmp_path / "model").predict_distribution(gappy),
        np.isnan(gappy[:, 0]),
    )
    assert np.median(found.std[is_gap]) == pytest.approx(2 * 0.8, rel=0.3)
    assert 0.88 < coverage(found.take(np.flatnonzero(is_gap)), targets[is_gap]) < 0.995
    np.testing.assert_allclose(found.std[~is_gap], model.predict(new, True)[1][~is_gap], rtol=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        SVGPClassifier(inducing=6, epochs=150),
        AutoClassifier(),
        AutoClassifier(members=["constant", {"name": "svgp", "inducing": 6}], epochs=60),
    ],
)
def test_a_classifier_is_unsure_without_the_input_that_decides(model):
    X = np.random.default_rng(0).normal(size=(80, 2))
    model.fit(with_gaps(X, 0.1), np.where(X[:, 0] > 0, "up", "down"))
    sure, unsure = model.predict_proba([[1.5, 0], [np.nan, 0]])[:, 1]
    assert sure > 0.9
    assert unsure == pytest.approx(0.5, abs=0.2)


@pytest.mark.parametrize("model", [calibrant.AutoRegressor(epochs=40), SVGPRegressor(inducing=12)])
def test_a_data_frame_may_have_categories_dates_and_gaps(model, tmp_path):
    days, random = np.arange(300), np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "town": pd.Categorical(random.choice(["Elche", "Soria", "Lugo"], 300)),
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            "rooms": pd.array(random.integers(5, size=300), "Int64"),
        },
        index=random.permutation(300),
    )
    y = 10 * (frame["town"] == "Soria") + days / 100 + 0.1 * random.normal(size=300)
    frame.iloc[:3, 0], frame.iloc[3:6, 1], frame.iloc[6:9, 2] = None, pd.NaT, pd.NA
    calibrant.save(model.fit(frame, y), tmp_path / "model")
    new = pd.DataFrame({"rooms": 2, "when": "2024-04-10", "town": ["Lugo", "Soria", None]})
    for fit in (model, loaded := calibrant.load(tmp_path / "model")):
        assert (list(fit.feature_names_in_), fit.n_features_in_) == (list(frame), 3)
    mean, std = loaded.predict(new, return_std=True)
    assert mean[:2] == pytest.approx([1, 11], abs=0.2)
    assert std[2] > 10 * std[0]
    assert not hasattr(model.fit(*plane(30)), "feature_names_in_")


def garages(rows, gaps, seed):
    """The first rows have no garage, and cost 2 less than any value of that input would suggest."""
    random = np.random.default_rng(seed)
    area, garage, noise = random.normal(size=(3, rows))
    garage[:gaps] = np.nan
    return np.c_[area, garage], area + np.nan_to_num(2 + 0.3 * garage) + 0.3 * noise


@pytest.mark.parametrize(
    ("model", "gaps"),
    [
        (SVGPRegressor(inducing=15), 100),
        (SVGPRegressor(inducing=15), 8),
        (SVGPRegressor(inducing=15, kernel=ScaleKernel(RBFKernel(ard_num_dims=2))), 100),
        (DGP2Regressor(inducing=15, epochs=200), 100),
        (TGPRegressor(inducing=15, epochs=50), 100),
        (BoostingRegressor(epochs=40), 20),
        (calibrant.AutoRegressor(epochs=40), 20),
        (MDNRegressor(members=2, waves=0), 20),
    ],
    ids=lambda value: type(value).__name__ if hasattr(value, "fit") else value,
)
def test_a_model_learns_what_a_gap_means(model, gaps):
    new, y = garages(400, 200, seed=1)
    found = model.fit(*garages(250, gaps, seed=0)).predict_distribution(new)
    low, median, high = found.quantiles([0.025, 0.5, 0.975]).T
    assert ((low < y) & (y < high)).reshape(2, -1).mean(axis=1).min() > 0.88
    assert gaps < 20 or np.median(abs(median - y)[:200]) < 0.6  # it is 2 if gaps say nothing
    assert np.median((high - low)[200:]) < 2


def test_a_classifier_learns_that_those_who_give_no_income_default():
    random = np.random.default_rng(0)
    X, chance = with_gaps(random.normal(size=(300, 2)), 0.3, seed=1), random.random(300)
    defaults = chance < np.where(np.isnan(X[:, 0]), 0.8, 0.1)
    model = SVGPClassifier(inducing=8, epochs=150).fit(X, defaults)
    assert model.predict_proba([[np.nan, 0], [0, 0]])[:, 1] == pytest.approx([0.8, 0.1], abs=0.1)
