"""The mathematics behind the figures that need no data."""

import numpy as np
import pytest
from scipy.signal import find_peaks
from scipy.stats import entropy, multivariate_normal, norm, spearmanr
from sklearn.gaussian_process.kernels import RBF, ExpSineSquared
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from calibrant.metrics import Categorical, accuracy, nll
from calibrant.thesis.illustrations import calibration, networks, processes
from calibrant.thesis.illustrations.calibration import OVERLAPPING, Classes
from calibrant.thesis.illustrations.networks import SHAPES, WIDTH

GRID = np.linspace(-12, 12, 1201)


def binary(p):
    return Categorical.from_probs(np.c_[1 - p, p])


def test_the_posterior_is_bayes_s_and_its_power_is_renormalised():
    classes = Classes(distance=2, prior=0.8)
    x, _ = classes.sample(50)
    joint = np.c_[
        0.2 * multivariate_normal([-1, 0]).pdf(x), 0.8 * multivariate_normal([1, 0]).pdf(x)
    ]
    for power in (1, 5):
        expected = joint[:, 1] ** power / (joint**power).sum(1)
        np.testing.assert_allclose(classes.posterior(x[:, 0], power), expected)
    assert classes.posterior(classes.boundary(shift=1), shift=1) == pytest.approx(0.5)


@pytest.mark.parametrize("prior", calibration.PRIORS)
@pytest.mark.parametrize("distance", calibration.DISTANCES.values())
def test_entropies_follow_the_chain_rule(distance, prior):
    """H(Y | X) = H(Y) + H(X | Y) − H(X), which needs no posterior."""
    mixture = (1 - prior) * norm.pdf(GRID, -distance / 2) + prior * norm.pdf(GRID, distance / 2)
    of_x, of_y = -np.trapezoid(mixture * np.log(mixture), GRID), entropy([prior, 1 - prior])
    expected = (of_y, of_y + norm.entropy() - of_x)
    assert Classes(distance, prior).entropies() == pytest.approx(expected, abs=1e-5)


def test_only_the_true_posterior_matches_its_frequencies():
    assert OVERLAPPING.reliability(power=1).gaps.max() < 0.01
    assert OVERLAPPING.reliability(calibration.POWER).gaps[list(calibration.SLICES)].min() > 0.1


def test_a_shift_keeps_the_ranking_and_raises_the_risk():
    x, y = OVERLAPPING.sample(100_000)
    true, shifted = (OVERLAPPING.posterior(x[:, 0], shift=s) for s in (0, calibration.SHIFT))
    assert roc_auc_score(y, shifted) == pytest.approx(roc_auc_score(y, true))
    errors = [1 - accuracy(binary(p), y) for p in (true, shifted)]
    risks = [OVERLAPPING.risk(), OVERLAPPING.risk(calibration.SHIFT)]
    assert risks == pytest.approx(errors, abs=0.004)
    assert risks[1] > risks[0] + 0.1
    assert nll(binary(true), y) == pytest.approx(OVERLAPPING.entropies()[1], abs=0.004)


def test_mixup_weighs_inputs_and_labels_alike():
    x, y = np.array([[1.0, 0.0], [3.0, -4.0]]), np.array([0, 1])
    virtual, soft = networks.mixed(x, y, 4000, np.random.default_rng(0))
    np.testing.assert_allclose(virtual, x[0] + soft[:, None] * (x[1] - x[0]), atol=1e-12)
    # Half of the pairs join the two classes, and a Beta(1, 1) weight is uniform.
    assert np.mean((soft > 0.1) & (soft < 0.5)) == pytest.approx(0.5 * 0.4, abs=0.02)


@pytest.mark.parametrize(
    ("name", "low", "high"), [("Blobs", 0, 0.04), ("Moons", 0.1, 0.25), ("Rings", 0.1, 0.25)]
)
def test_mixup_mislabels_all_shapes_but_the_blobs(name, low, high):
    shape, random = SHAPES[name], np.random.default_rng(0)
    virtual, soft = networks.mixed(*shape.sample(2000, random), 2000, random)
    neighbours = KNeighborsClassifier().fit(*shape.sample(4000, random))
    share = shape.mislabelled(virtual, soft)
    assert share == pytest.approx(np.mean(neighbours.predict(virtual) != (soft > 0.5)), abs=0.015)
    assert low < share < high


@pytest.mark.parametrize("depth", [1, 3])
def test_a_linear_network_s_prior_has_the_variance_worked_out_by_hand(depth):
    x, random = np.array([0.0, 2.0]), np.random.default_rng(0)
    draws = [networks.prior_draw(x, lambda z: z, depth, random) for _ in range(4000)]
    unit = x**2 + 1
    for _ in range(depth - 1):
        unit = unit + WIDTH * unit + 1  # the skip, the weights and the bias
    np.testing.assert_allclose(np.var(draws, axis=0), WIDTH * unit + 1, rtol=0.08)


def test_residual_layers_pass_their_input_on():
    """With an activation of 1, a unit counts the layers, so f ~ N(0, WIDTH depth² + 1)."""
    random = np.random.default_rng(0)
    draws = [networks.prior_draw(np.zeros(1), np.ones_like, 3, random) for _ in range(1000)]
    assert np.var(draws) == pytest.approx(WIDTH * 3**2 + 1, rel=0.15)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(processes.rbf(0.3), RBF(0.3)), (processes.periodic(2.0), ExpSineSquared(1.0, 2.0))],
)
def test_draws_have_the_covariance_of_scikit_learn_s_kernel(ours, theirs):
    x = np.linspace(0, 3, 16)
    draws = processes.gp_draws(ours, x, 40_000)
    np.testing.assert_allclose(draws.T @ draws / len(draws), theirs(x[:, None]), atol=0.03)


def test_the_flow_is_eq_5_11_and_its_density_is_that_of_its_draws():
    G, f = processes.sal(processes.BIMODAL), GRID
    for a, b, c, d in processes.BIMODAL:
        f = d * np.sinh(b * np.arcsinh(f) - a) + c
    np.testing.assert_allclose(processes.transformed(G, GRID), f)
    draws = processes.transformed(G, np.random.default_rng(0).standard_normal(200_000))
    heights, edges = np.histogram(draws, 60, density=True)
    centres = (edges[1:] + edges[:-1]) / 2
    np.testing.assert_allclose(processes.density(G, centres), heights, atol=0.015)


def test_the_flow_makes_two_modes_and_keeps_the_gp_s_rank_correlation():
    G = processes.sal(processes.BIMODAL)
    assert len(find_peaks(processes.density(G, GRID), prominence=0.1)[0]) == 2
    f0 = processes.gp_draws(processes.rbf(1.0), np.array([0, processes.GAP]), 20_000)
    gaussian = 6 / np.pi * np.arcsin(np.exp(-(processes.GAP**2) / 2) / 2)
    assert spearmanr(processes.transformed(G, f0)).statistic == pytest.approx(gaussian, abs=0.01)


def test_the_drifting_flow_shifts_the_first_marginal_and_splits_the_last():
    p = processes.density(processes.drifting_flow(), np.tile(GRID[:, None], processes.INDICES))
    np.testing.assert_allclose(np.trapezoid(p, GRID, axis=0), 1, atol=1e-4)
    np.testing.assert_allclose(p[:, 0], norm.pdf(GRID, 1.5), atol=1e-12)
    assert len(find_peaks(p[:, -1], prominence=0.1)[0]) == 2
