"""What must hold of every metric on any legal input, however degenerate."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from calibrant import metrics
from calibrant.errors import NumericalFailure
from calibrant.metrics import Categorical, GaussianMixture, Warped, bootstrap
from calibrant.metrics.distributions import floor_under, on_simplex
from calibrant.registry.catalogue import Catalogue
from tests.maths.test_metrics import problems

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CATALOGUE, logits = Catalogue(), Categorical.from_logits
KNOTS = np.sinh(np.linspace(-6, 6, 601))
randoms = st.integers(0, 1000).map(np.random.default_rng)


def scores(prediction, truth):
    task = "classification" if isinstance(prediction, Categorical) else "regression"
    return {entry.name: entry.load()(prediction, truth) for entry in CATALOGUE.metrics(task)}


def mixture(random, rows=6):
    components = random.integers(1, 4)
    shape = rows, components
    weights = random.dirichlet(np.ones(components), rows)
    return GaussianMixture(weights, random.normal(size=shape), random.uniform(0.3, 2, shape))


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize("scale", [0, 1e-300, 1e4, 1e200])
@pytest.mark.parametrize("kind", ["right", "wrong", "one class", "masked", "impossible"])
def test_degenerate_predictions_have_scores_and_intervals(rows, scale, kind):
    z = scale * np.random.default_rng(0).normal(size=(rows, 3))
    y = {"right": z.argmax(1), "wrong": z.argmin(1)}.get(kind, np.zeros(rows, int))
    if kind in ("masked", "impossible"):
        z[:, 2 if kind == "masked" else 0] = -np.inf
    found = scores(logits(z), y)
    infinite = {"nll", "nll_calibration"} if kind == "impossible" else set()
    assert {name for name, value in found.items() if not 0 <= value < np.inf} == infinite
    assert all(found[name] == np.inf for name in infinite)
    for name in {"accuracy", "ece", "nll", "brier"} - infinite:
        value, low, high = bootstrap(getattr(metrics, name), logits(z), y, resamples=20)
        assert 0 <= low <= value <= high < np.inf if rows > 1 else np.isnan([low, high]).all()


@settings(max_examples=15)
@given(problems(), randoms)
def test_shifting_rows_and_renaming_classes_changes_no_score(problem, random):
    z, y = problem
    order = random.permutation(z.shape[1])
    moved = (z + 50 * random.normal(size=(len(z), 1)))[:, order]
    expected = pytest.approx(scores(logits(z), y), abs=1e-4)
    assert scores(logits(moved), order.argsort()[y]) == expected


@settings(max_examples=15)
@given(problems())
def test_repeating_every_row_changes_only_the_floor_and_the_p_value(problem):
    z, y = problem
    once, twice = scores(logits(z), y), scores(logits(np.r_[z, z]), np.r_[y, y])
    for name in ("ece_floor", "calibration_p"):
        del once[name], twice[name]
    assert twice == pytest.approx(once, abs=1e-4)


@given(problems())
def test_the_scores_bound_each_other(problem):
    prediction, y = logits(problem[0]), problem[1]
    s = scores(prediction, y)
    bias = abs(prediction.confidence.mean() - s["accuracy"])
    for chain in [
        (bias, s["ece"], s["mce"], 1),
        (bias, s["ece_equal_mass"], 1),
        (bias, s["ece_smooth"] + 1e-9),
        (s["mce_thesis"], s["ece"]),
        ((1 - s["accuracy"]) / 2, s["brier"], 2),
        ((1 - s["accuracy"]) * np.log(2), s["nll"]),
        (s["nll_refinement"], stats.entropy(np.bincount(y)) + 1e-6),  # which β = 0 gives
    ]:
        assert np.diff(chain).min() > -1e-12


@pytest.mark.parametrize("shape", [(700, 300), (3, 70_000)])
def test_large_matrices_are_read_to_their_last_row(shape):
    z = np.random.default_rng(0).normal(size=shape)
    np.testing.assert_allclose(logits(z).log_probs, special.log_softmax(z, axis=1))
    z[-1, :3] = 30, -20, -np.inf
    assert floor_under(z, is_mask=False) == pytest.approx(-50 - np.log(2))


def test_one_finely_rounded_row_holds_all_rows_to_the_finer_tolerance():
    p = np.full((40_000, 3), 0.33)
    assert on_simplex(p).all()
    p[-1] = 0.333
    assert np.flatnonzero(on_simplex(p)).tolist() == [len(p) - 1]


@given(randoms)
def test_a_mixture_matches_scipy(random):
    ours, y = mixture(random, rows=1), random.normal(size=1)
    parts = [stats.Normal(mu=m, sigma=s) for m, s in zip(*ours.means, *ours.scales, strict=True)]
    theirs = stats.Mixture(parts, weights=ours.weights[0])
    assert ours.log_density(y) == pytest.approx(theirs.logpdf(y))
    assert ours.cdf(y) == pytest.approx(theirs.cdf(y))
    assert ours.mean[0] == pytest.approx(theirs.mean())
    assert theirs.cdf(ours.quantiles([0.01, 0.6])[0]) == pytest.approx([0.01, 0.6])


@settings(max_examples=20)
@given(randoms, st.sampled_from([1e-200, 1e-12, 1e12, 1e200]), st.booleans())
def test_regression_scores_follow_the_targets_unit(random, unit, is_warped):
    z, y = mixture(random), random.normal(size=6)

    def predicted(unit):
        if is_warped:
            return Warped.from_table(z, KNOTS, unit * (KNOTS + KNOTS**3), 0.0, unit)
        return GaussianMixture(z.weights, unit * z.means, unit * z.scales)

    found = scores(predicted(unit), unit * y)
    found |= {
        name: found[name] / unit for name in ("rmse", "crps", "width", "interval_score", "pinball")
    }
    found["nll"] -= np.log(unit)
    assert found == pytest.approx(scores(predicted(1.0), y))


@pytest.mark.parametrize("components", [1, 3])
def test_constant_targets_predicted_more_sharply_than_floats_are_spaced(components):
    sharp = GaussianMixture(1 / components, np.full((4, components), 5.0), 1e-20)
    found = scores(sharp, [5.0] * 4)
    assert found["nll"] == pytest.approx(-stats.norm.logpdf(0, scale=1e-20))
    assert [found["rmse"], found["crps"], found["width"]] == pytest.approx([0, 0, 0])


@pytest.mark.parametrize("value", [3.0, np.inf, np.nan])
def test_a_warp_that_does_not_rise_is_a_failed_fit(value):
    with pytest.raises(NumericalFailure, match="flat, or has overflowed"):
        Warped.from_table(GaussianMixture(1, [[0]], 1), KNOTS, np.full_like(KNOTS, value), 0.0)
