from math import lgamma

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.isotonic import IsotonicRegression

from calibrant.calibrators import BBQ, HistogramBinning, Isotonic, VennAbers
from tests.helpers import overconfident


def smoothed(q, rows):
    return (rows * q / q.sum(axis=1, keepdims=True) + 1 / q.shape[1]) / (rows + 1)


def binary(p):
    return np.log(np.c_[1 - np.array(p), p])


def test_isotonic_matches_scikit_learn():
    (z, y), (new, _) = overconfident(500), overconfident(300, seed=1)
    z[:100] = z[100:200]  # ties
    columns = zip(softmax(z, axis=1).T, np.eye(4)[y].T, softmax(new, axis=1).T, strict=True)
    q = [IsotonicRegression(out_of_bounds="clip").fit(p, hit).predict(at) for p, hit, at in columns]
    expected = smoothed(np.column_stack(q), 500)
    np.testing.assert_allclose(Isotonic().fit(z, y).predict_proba(new), expected, atol=1e-6)


def test_a_histogram_gives_each_bins_frequency_and_an_empty_ones_midpoint():
    fitted = HistogramBinning(bins=4).fit(binary([0.1, 0.2, 0.2, 0.9, 0.8]), [0, 0, 1, 1, 1])
    expected = smoothed(np.exp(binary([1 / 3, 3 / 8, 1 - 1e-15])), 5)
    np.testing.assert_allclose(fitted.predict_proba(binary([0.15, 0.3, 0.99])), expected)


@pytest.mark.parametrize("at", [0.02, 0.4, 0.77])
def test_bbq_matches_the_papers_formula(at):
    random = np.random.default_rng(0)
    p = np.sort(random.random(64))
    hit = random.random(64) < p**2
    log_scores, means = [], []
    for bins in range(1, 41):  # from ∛64 / 10, rounded up, to 10 ∛64
        cuts = [b * 64 // bins for b in range(bins + 1)]
        edges = [0, *((p[c - 1] + p[c]) / 2 for c in cuts[1:-1]), 1]
        log_scores.append(0)
        for b in range(bins):
            n, m = cuts[b + 1] - cuts[b], hit[cuts[b] : cuts[b + 1]].sum()
            size, centre = 2 / bins, (edges[b] + edges[b + 1]) / 2
            alpha, beta = size * centre, size * (1 - centre)
            log_scores[-1] += lgamma(size) - lgamma(n + size) + lgamma(m + alpha) - lgamma(alpha)
            log_scores[-1] += lgamma(n - m + beta) - lgamma(beta)
            if edges[b] < at <= edges[b + 1]:
                means.append((m + alpha) / (n + size))
    method = BBQ()
    assert method.along(method.curve(p, hit, np.ones(len(p))), at) == pytest.approx(
        softmax(log_scores) @ means
    )


def test_isotonic_between_subnormal_probabilities():
    fitted = Isotonic().fit([[0, -740], [0, -720]], [0, 1])
    np.testing.assert_allclose(fitted.predict_proba([[0, -730]]), 0.5, atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_venn_abers_is_isotonic_regression_refitted_with_each_label(seed):
    random = np.random.default_rng(seed)
    p = random.integers(2, 19, 40) / 20  # with ties
    hit, w = random.random(40) < p, random.choice([0.3, 1, 2.5], 40)
    at = np.arange(1, 40) / 40

    def refitted(new, label):
        rows = np.r_[p, new], np.r_[hit, label], np.r_[w, 1]
        return IsotonicRegression().fit(*rows).predict([new])[0]

    p0, p1 = (np.array([refitted(new, label) for new in at]) for label in (0, 1))
    method = VennAbers()
    assert method.along(method.curve(p, hit, w), at) == pytest.approx(p1 / (1 - p0 + p1))


def test_venn_abers_is_not_smoothed_further():
    fitted = VennAbers().fit(binary([0.2, 0.4, 0.6, 0.8]), [0, 0, 1, 1])
    assert fitted.predict_proba(binary([0.9]))[0, 1] == pytest.approx(1 / (1 - 2 / 3 + 1))
