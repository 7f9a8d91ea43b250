"""The further metrics and the intervals, against direct sums, closed forms and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from scipy import stats
from scipy.optimize import brentq
from scipy.special import entr
from sklearn.calibration import calibration_curve

from calibrant import metrics
from calibrant.errors import InputError
from calibrant.metrics import Categorical, bootstrap, ece
from calibrant.registry.catalogue import Catalogue
from tests.helpers import overconfident
from tests.maths.test_metrics import problems

probs, logits = Categorical.from_probs, Categorical.from_logits


def two(p):
    return probs(np.c_[1 - np.array(p), p])


def test_two_classes_never_switch_the_definition():
    prediction, labels = two([0.2] * 5 + [0.8] * 5), [0] * 5 + [1, 1, 1, 0, 0]
    assert ece(prediction, labels) == pytest.approx(0)
    assert metrics.ece_positive(prediction, labels) == pytest.approx(0.2)
    assert metrics.ece_classwise(prediction, labels) == pytest.approx(0.2)
    with pytest.raises(InputError, match="ece_classwise"):
        metrics.ece_positive(probs([[0.5, 0.3, 0.2]]), [0])


@pytest.mark.parametrize("labels", [[1] * 6 + [0] * 2, [0, 1, 1, 1] * 2])
def test_equal_mass_bins_keep_ties_together(labels):
    assert metrics.ece_equal_mass(two([0.75] * 8), labels, bins=4) == pytest.approx(0)


def test_equal_mass_and_classwise_match_scikit_learns_curves():
    z, y = overconfident(1500)
    prediction = logits(z / 2)
    right = prediction.is_right(y)
    found, said = calibration_curve(right, prediction.confidence, n_bins=15, strategy="quantile")
    assert metrics.ece_equal_mass(prediction, y) == pytest.approx(np.abs(found - said).mean())
    errors = []
    for k, p in enumerate(prediction.probs.T):
        found, said = calibration_curve(y == k, p, n_bins=15)
        rows, _ = np.histogram(p, 15, (0, 1))
        errors.append(np.average(np.abs(found - said), weights=rows[rows > 0]))
    assert metrics.ece_classwise(prediction, y) == pytest.approx(np.mean(errors))


@given(problems())
def test_mmce_matches_the_double_sum(problem):
    prediction, y = logits(problem[0]), problem[1]
    c = prediction.confidence
    r, kernel = prediction.is_right(y) - c, np.exp(-np.abs(c[:, None] - c) / 0.4)
    assert metrics.mmce(prediction, y) == pytest.approx(np.sqrt(r @ kernel @ r) / len(y))


@pytest.mark.parametrize(("p", "label", "expected"), [(0.8, 1, 0.2), (0.8, 0, 0.8), (1.0, 1, 0)])
@pytest.mark.parametrize("metric", [metrics.mmce, metrics.ece_smooth])
def test_kernel_errors_of_rows_that_are_all_alike(metric, p, label, expected):
    assert metric(two([p] * 300_000), [label] * 300_000) == pytest.approx(expected, abs=1e-6)


def test_smooth_ece_matches_quadrature_with_reflected_kernels():
    z, y = overconfident(300)
    prediction, t = logits(z / 3), (np.arange(1000)[:, None] + 0.5) / 1000
    c = prediction.confidence

    def error(sigma):
        kernel = sum(stats.norm.pdf(t, image, sigma) for image in (c, -c, 2 - c))
        return np.abs(kernel @ (prediction.is_right(y) - c)).mean() / len(y)

    expected = brentq(lambda sigma: error(sigma) - sigma, 0.005, 0.3)
    assert metrics.ece_smooth(prediction, y) == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize(("rows", "expected"), [(200, 0.062), (10_000, 0.009)])
def test_the_floor_of_a_perfectly_calibrated_model(rows, expected):
    assert metrics.ece_floor(two(np.linspace(0.5, 1, rows))) == pytest.approx(expected, rel=0.06)


def test_the_thesiss_conventions():
    assert metrics.brier_thesis(probs([[0.8, 0.2, 0]]), [0]) == pytest.approx(0.08 / 3)
    prediction, labels = two([0.6, 0.9, 0.9, 0.9]), [0, 1, 1, 1]
    assert metrics.mce(prediction, labels) == pytest.approx(0.6)
    assert metrics.mce_thesis(prediction, labels) == pytest.approx(0.6 / 4)


def test_the_split_of_two_forecast_values_is_murphys():
    prediction, labels = two([0.1] * 10 + [0.95] * 10), [1] * 3 + [0] * 7 + [1] * 6 + [0] * 4
    said, came = np.array([0.1, 0.95]), np.array([0.3, 0.6])
    expected = {
        metrics.nll_refinement: entr(came) + entr(1 - came),
        metrics.nll_calibration: stats.entropy([came, 1 - came], [said, 1 - said]),
        metrics.brier_refinement: 2 * came * (1 - came),
        metrics.brier_calibration: 2 * (came - said) ** 2,
    }
    for metric, by_value in expected.items():
        assert metric(prediction, labels) == pytest.approx(by_value.mean(), abs=1e-6)


def test_a_temperature_and_a_bias_change_calibration_and_not_refinement():
    z, y = overconfident(3000)
    true, distorted = logits(z / 3), logits(30 * z + [5, 0, 0, 0])
    assert metrics.nll_calibration(true, y) < 0.003
    assert metrics.nll_refinement(distorted, y) == pytest.approx(metrics.nll_refinement(true, y))


@given(problems())
def test_no_metric_is_negative_or_nan_or_depends_on_row_order(problem):
    z, y = problem
    z[0, -1] = -np.inf
    for entry in METRICS:
        value = entry.load()(logits(z), y)
        assert value >= 0, entry.name
        assert entry.load()(logits(z[::-1]), y[::-1]) == pytest.approx(value, abs=1e-4), entry.name


METRICS = Catalogue().metrics("classification")


def test_expected_cost_takes_bayess_decision():
    prediction, labels = two([0.05, 0.2, 0.6]), [1, 0, 1]
    missing_costs_ten = [[0, 10], [1, 0]]
    assert metrics.expected_cost(prediction, labels, costs=missing_costs_ten) == pytest.approx(
        11 / 3
    )
    may_abstain = [[0, 1], [1, 0], [0.3, 0.3]]
    assert metrics.expected_cost(prediction, labels, costs=may_abstain) == pytest.approx(1.3 / 3)
    with pytest.raises(InputError, match="2 true classes"):
        metrics.expected_cost(prediction, labels, costs=np.eye(3))


def test_intervals_match_scipys_bootstrap():
    z, y = overconfident(1000)
    ours, theirs = logits(z / 2), logits(z / 3)
    gaps = theirs.log_density(y) - ours.log_density(y)
    for against, terms in [(None, -ours.log_density(y)), (theirs, gaps)]:
        found = bootstrap(metrics.nll, ours, y, against=against, resamples=4000)
        low, high = stats.bootstrap(
            [terms], np.mean, method="percentile", rng=0
        ).confidence_interval
        if against is None:  # the spread of a loss grows with its mean
            high += (1.96 * stats.sem(terms)) ** 2 / terms.mean()
        assert found == pytest.approx((terms.mean(), low, high), abs=0.04 * (high - low))


@pytest.mark.parametrize("name", ["accuracy", "ece", "nll", "brier"])
def test_the_fast_resampling_is_the_plain_one(name):
    (z, y), metric = overconfident(200), getattr(metrics, name)
    options = {"against": logits(z / 3 + [1, 0, 0, 0]), "resamples": 50}
    plain = bootstrap(lambda *arguments: metric(*arguments), logits(z), y, **options)
    assert bootstrap(metric, logits(z), y, **options) == pytest.approx(plain)


def test_the_ece_interval_covers_what_other_test_sets_show_on_average():
    sets = [overconfident(500, seed) for seed in range(150)]
    found = np.array([bootstrap(ece, logits(z / 2.5), y, resamples=200) for z, y in sets])
    values, lows, highs = found.T
    assert ((lows <= values.mean()) & (values.mean() <= highs)).mean() > 0.9


def test_copies_of_rows_in_one_group_do_not_narrow_the_interval():
    z, y = overconfident(100)
    copies = np.repeat(np.arange(100), 9)
    grouped = bootstrap(metrics.brier, logits(z[copies]), y[copies], groups=copies)
    assert grouped == pytest.approx(bootstrap(metrics.brier, logits(z), y))


def test_an_infinite_score_has_no_interval():
    np.testing.assert_equal(
        bootstrap(metrics.nll, two([1.0, 0.5]), [0, 0]), (np.inf, np.nan, np.nan)
    )
