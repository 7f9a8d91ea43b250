"""What is promised of `auto` beyond its rows, on later rows, and of a target's range."""

import numpy as np
import pandas as pd
import pytest

import calibrant
from calibrant import AutoRegressor
from calibrant.metrics import coverage, interval_score, quantile_error
from calibrant.regression import ConstantRegressor

ROWS, LATER = 300, 150


def fitted(X, y):
    return AutoRegressor(epochs=40).fit(X, y)


@pytest.mark.parametrize("curve", [lambda a: 10 * a, lambda a: 10 * a**2, lambda a: np.sin(6 * a)])
def test_intervals_hold_beyond_an_input_that_matters_and_only_those_rows_count(curve):
    random = np.random.default_rng(0)
    X, new = random.uniform(0, 1, (ROWS, 2)), random.uniform(0.1, 0.9, (3, 200, 2))
    new[1, :, 0] += 1.2
    new[2, :, 1] += 1.2
    model = fitted(X, curve(X[:, 0]) + 0.2 * random.normal(size=ROWS))
    within, beyond, aside = map(model.predict_distribution, new)
    assert coverage(beyond, curve(new[1, :, 0]) + 0.2 * random.normal(size=200)) > 0.93
    assert np.median(beyond.std) > 3 * np.median(within.std)
    assert np.median(aside.std) < np.median(beyond.std) / 2
    assert [model.beyond(rows).mean() for rows in new] == [0, 1, 0]


def days(count):
    return pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(count), "D")


DRIFTS = {
    "none": lambda t, random: 0 * t,
    "trend": lambda t, random: t / 40,
    "walk": lambda t, random: 0.3 * random.normal(size=len(t)).cumsum(),
    "half a season": lambda t, random: 2 * np.sin(t / 58 + random.uniform(0, 7)),
}


@pytest.mark.parametrize(("drift", "widest"), [*zip(DRIFTS, [3, 3.5, 14, 14], strict=True)])
def test_intervals_hold_on_later_rows(drift, widest):
    """The noise alone gives a width of 2."""
    covered, widths = [], []
    for random in map(np.random.default_rng, range(4)):
        x, noise = random.normal(size=(2, ROWS + LATER))
        frame, y = pd.DataFrame({"x": x, "day": days(len(x))}), x + 0.5 * noise
        y += DRIFTS[drift](np.arange(len(x)), random)
        model = fitted(frame[:ROWS], y[:ROWS])
        low, high = model.predict_quantiles(frame[ROWS:], [0.025, 0.975]).T
        covered.append(np.mean((low <= y[ROWS:]) & (y[ROWS:] <= high)))
        widths.append(np.median(high - low))
    assert np.mean(covered) >= 0.95 - 3 * np.std(covered) / 4**0.5
    assert np.mean(covered) > 0.85
    assert np.mean(widths) < widest
    assert list(model.beyond(frame[ROWS - 1 : ROWS + 1].assign(x=0))) == [False, True]


def test_a_date_alone_gives_the_hour_and_the_weekday(tmp_path):
    when = pd.date_range("2024-01-01", periods=24 * 35, freq="h")
    busy = (when.hour >= 8) & (when.hour < 18) & (when.day_of_week < 5)
    y = 5 + 10 * busy + np.random.default_rng(0).normal(size=len(when))
    frame, cut = pd.DataFrame({"when": when}), 24 * 28
    calibrant.save(fitted(frame[:cut], y[:cut]), tmp_path / "model")
    models = calibrant.load(tmp_path / "model"), ConstantRegressor().fit(frame[:cut], y[:cut])
    ours, constant = (model.predict_distribution(frame[cut:]) for model in models)
    assert interval_score(ours, y[cut:]) < 0.4 * interval_score(constant, y[cut:])


TARGETS = {
    "lognormal": lambda a, random: random.lognormal(1.5 * a, 1.5),
    "count": lambda a, random: random.poisson(np.exp(0.8 * a) * random.gamma(2, 0.5, len(a))),
    "mostly zero": lambda a, random: (
        random.lognormal(6, 1, len(a)) * (random.logistic(size=len(a)) < a - 1.5)
    ),
}


@pytest.mark.parametrize("kind", TARGETS)
def test_a_target_keeps_its_range(kind):
    random = np.random.default_rng(0)
    X = random.normal(size=(ROWS + 1500, 2))
    y = TARGETS[kind](X[:, 0], random)
    found, truth = fitted(X[:ROWS], y[:ROWS]).predict_distribution(X[ROWS:]), y[ROWS:]
    quantiles = found.quantiles([0.001, 0.3, 0.9])
    assert quantiles.min() >= 0
    assert (quantiles == quantiles.round()).all() == (kind == "count")
    assert found.cdf(0 * truth).mean() == pytest.approx((truth == 0).mean(), abs=0.05)
    assert coverage(found, truth) > 0.92
    assert quantile_error(found, truth) < 0.04
