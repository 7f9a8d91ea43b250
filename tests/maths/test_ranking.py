import numpy as np
import pytest
from scipy.stats import PermutationMethod, ttest_1samp, wilcoxon

from calibrant.metrics import ranking
from calibrant.metrics.ranking import LEVEL, hodges_lehmann, holm, signed_rank


@pytest.mark.parametrize("count", [5, 8, 12, 30])
def test_the_test_is_scipys_and_its_interval_holds_what_it_does_not_reject(count):
    effects = np.random.default_rng(count).standard_cauchy(count) - 0.5
    assert signed_rank(effects) == pytest.approx(wilcoxon(effects, alternative="less").pvalue)
    middle, low, high = hodges_lehmann(effects)
    assert low <= middle <= high
    assert signed_rank(effects - high - 1e-9) <= LEVEL < signed_rank(effects - high + 1e-9)
    assert signed_rank(low - 1e-9 - effects) <= LEVEL < signed_rank(low + 1e-9 - effects)


def test_ties_and_zeros_are_exact():
    effects = [-1, -1, 1, -2, 0, -3, 3, -3]
    expected = wilcoxon(effects, alternative="less", method=PermutationMethod()).pvalue
    assert signed_rank(effects) == pytest.approx(expected)


def test_twelve_wins_decide_however_unequal():
    assert signed_rank([-0.001] * 10 + [-50, -np.inf]) == pytest.approx(2**-12)


def test_four_effects_have_an_estimate_and_no_interval():
    assert hodges_lehmann([0, 1, 2, 9]) == pytest.approx((1.75, np.nan, np.nan), nan_ok=True)


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6, 0.7]) == pytest.approx([0.12, 0.05, 0.12, 1, 1])


def test_a_win_needs_a_strictly_better_score():
    rates = ranking.win_rates(np.array([[1, 2, 2, np.inf]]))
    np.testing.assert_allclose(rates, [[1, 1 / 3, 1 / 3, 0]])


def test_copies_of_a_set_within_its_task_do_not_narrow_the_interval():
    values = np.random.default_rng(0).normal(size=40)
    mean, low, high = ranking.mean_over_tasks(values, range(40))
    assert (low, high) == pytest.approx(ttest_1samp(values, 0).confidence_interval())
    copied = ranking.mean_over_tasks(values.repeat(5), np.arange(40).repeat(5))
    assert copied == pytest.approx((mean, low, high))


def test_the_critical_difference_is_that_of_demsars_example():
    assert ranking.critical_difference(methods=4, tasks=14) == pytest.approx(1.25, abs=0.005)
