import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import norm
from sklearn import metrics as reference

from calibrant.errors import InputError
from calibrant.metrics import Categorical, GaussianMixture, accuracy, brier, ece, mce, nll, rmse

probs, logits = Categorical.from_probs, Categorical.from_logits


@st.composite
def problems(draw):
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    rows, classes = draw(st.integers(1, 200)), draw(st.integers(2, 12))
    return 3 * random.normal(size=(rows, classes)), random.integers(classes, size=rows)


@given(problems())
def test_scores_match_scikit_learn(problem):
    z, y = problem
    p, classes = softmax(z, axis=1), np.arange(z.shape[1])
    assert accuracy(logits(z), y) == reference.accuracy_score(y, z.argmax(1))
    assert nll(logits(z), y) == pytest.approx(reference.log_loss(y, p, labels=classes))
    expected = reference.brier_score_loss(y, p, labels=classes, scale_by_half=False)
    assert brier(logits(z), y) == pytest.approx(expected)


@given(problems(), st.integers(1, 20))
def test_calibration_errors_match_a_loop_over_bins(problem, bins):
    z, y = problem
    confidence, right = softmax(z, axis=1).max(1), z.argmax(1) == y
    members = [(b / bins < confidence) & (confidence <= (b + 1) / bins) for b in range(bins)]
    gaps = [(m.mean(), abs(confidence[m].mean() - right[m].mean())) for m in members if m.any()]
    assert ece(logits(z), y, bins=bins) == pytest.approx(sum(share * gap for share, gap in gaps))
    assert mce(logits(z), y, bins=bins) == pytest.approx(max(gap for _, gap in gaps))


@pytest.mark.parametrize(
    ("prediction", "labels", "bins", "expected"),
    [
        (probs([[0.96, 0.04], [1, 0]]), [0, 1], 15, 0.48),
        (probs([[0.75, 0.25], [0.875, 0.125]]), [0, 1], 4, 0.5625),
        (probs([[0.8, 0.2]] * 5 + [[0.2, 0.8]] * 5), [0] * 5 + [1, 1, 1, 0, 0], 15, 0),
        (probs([[0.75, 0.25]] * 4), [0, 0, 0, 1], 15, 0),
        (logits([[0.9, 0.1, 0.3]]), [0], 15, 0.4995),
        (logits([[5.9, 5.1, 5.3]]), [0], 15, 0.4995),
    ],
)
def test_ece_on_edge_cases(prediction, labels, bins, expected):
    assert ece(prediction, labels, bins=bins) == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize("edge", np.arange(8, 15) / 15)
def test_a_confidence_on_an_edge_stays_in_the_lower_bin(edge):
    above = edge + 0.01
    prediction = probs([[edge, 1 - edge], [above, 1 - above]])
    assert ece(prediction, [0, 1]) == pytest.approx((1 - edge + above) / 2)


def test_brier_sums_over_classes():
    assert brier(probs([[0.8, 0.2, 0]]), [0]) == pytest.approx(0.08)


def test_nll_is_neither_clipped_nor_rounded_to_float32():
    assert nll(logits(np.float32([[2000, 0]])), [1]) == 2000
    assert nll(logits(np.float32([[30, 0]])), [0]) == pytest.approx(np.exp(-30), rel=1e-6, abs=0)
    assert nll(probs([[1, 0]]), [1]) == np.inf


def test_gaussian_scores_match_scipy():
    means, scales, y = np.array([0.0, 3.0]), np.array([1.0, 0.5]), np.array([1.0, 2.0])
    gaussians = GaussianMixture(np.ones(1), means[:, None], scales[:, None])
    assert nll(gaussians, y) == pytest.approx(-norm.logpdf(y, means, scales).mean())
    assert rmse(gaussians, y) == pytest.approx(reference.root_mean_squared_error(y, means))


def test_a_mixture_is_scored_as_a_mixture():
    mixture = GaussianMixture(np.full(2, 0.5), np.array([[0.0, 4.0]] * 2), np.ones(1))
    assert nll(mixture, [0, 4]) == pytest.approx(1.6118, abs=5e-5)
    assert rmse(mixture, [0, 4]) == 2


@pytest.mark.parametrize(
    ("score", "message"),
    [
        (lambda: probs([[0.5, 0.5], [2.0, 1.0]]), "row 1"),
        (lambda: logits([[0, 1], [np.nan, 1]]), "NaN.* row 1"),
        (lambda: logits([[0.3], [0.4]]), "two columns"),
        (lambda: nll(logits(np.zeros((100, 2))), np.zeros(99)), r"100 rows .* \(99,\)"),
        (lambda: ece(logits(np.zeros((2, 2))), [2, 2]), "count from 1"),
        (lambda: brier(logits(np.zeros((2, 2))), [0, -100]), "row 1 has -100"),
        (lambda: accuracy(logits(np.zeros((2, 2))), [0.5, 1]), "whole numbers"),
        (lambda: GaussianMixture(np.ones(2), np.zeros((1, 2)), np.ones(1)), "sum to one"),
    ],
)
def test_bad_input_is_refused(score, message):
    with pytest.raises(InputError, match=message):
        score()
