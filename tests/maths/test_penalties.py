import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn.functional import cross_entropy

from calibrant.errors import InputError
from calibrant.nn.tensors import seeded
from calibrant.training import (
    ARC,
    MMCE,
    Adversarial,
    Baseline,
    Brier,
    CrossEntropy,
    Mixup,
    Penalised,
    PenalisedMixup,
    PenalisedOnValidation,
)

# Confidences 0.6, 0.7, 0.9 and 0.95, of which the first and third are wrong.
LOGITS = torch.tensor([[0.6, 0.4], [0.3, 0.7], [0.9, 0.1], [0.95, 0.05]], dtype=torch.float64).log()
LABELS = torch.tensor([1, 1, 1, 0])
PENALTIES = [ARC(), ARC("v2", (5, 15, 30)), MMCE(), Brier(), CrossEntropy()]


def naive_arc(logits, right, variant, bins):
    confidences, total = logits.softmax(1).amax(1), 0
    for b in range(bins):
        members = [i for i, c in enumerate(confidences) if b / bins < c <= (b + 1) / bins]
        if members:
            c, accuracy = confidences[members], right[members].mean()
            gap = (c.mean() - accuracy) ** 2 if variant == "v1" else ((c - accuracy) ** 2).mean()
            total += gap * len(members) / len(logits)
    return total


def naive_mmce(logits, labels):
    """The three sums of Kumar et al. (2018), eq. 9."""
    confidences, predicted = logits.softmax(1).max(1)
    right, wrong = confidences[predicted == labels], confidences[predicted != labels]

    def mean(first, second, weight):
        terms = [weight(a, b) * (-(a - b).abs() / 0.4).exp() for a in first for b in second]
        return sum(terms) / max(len(terms), 1)

    return torch.sqrt(
        mean(wrong, wrong, lambda a, b: a * b)
        + mean(right, right, lambda a, b: (1 - a) * (1 - b))
        - 2 * mean(right, wrong, lambda a, b: (1 - a) * b)
    )


def random_batch(seed, rows):
    with seeded(seed):
        logits = (2 * torch.randn(rows, 3, dtype=torch.float64)).requires_grad_()
        return logits, *torch.randint(3, (2, rows))


def assert_same_with_gradients(ours, reference, logits):
    torch.testing.assert_close(ours, reference)
    torch.testing.assert_close(*(torch.autograd.grad(v, logits) for v in (ours, reference)))


@pytest.mark.parametrize(
    ("penalty", "expected"),
    [
        (ARC("v1", 1), (0.7875 - 0.5) ** 2),
        (ARC("v2", 1), (0.1**2 + 0.2**2 + 0.4**2 + 0.45**2) / 4),
        (ARC("v1", 4), ((0.65 - 0.5) ** 2 + (0.925 - 0.5) ** 2) / 2),
        (ARC("v1", 3), (0.6**2 + 3 * (0.85 - 2 / 3) ** 2) / 4),  # weighted by mass, not by 1/M
        (ARC("v1", (1, 4)), (0.2875**2 + (0.15**2 + 0.425**2) / 2) / 2),
        (Brier(), 2 * (0.6**2 + 0.3**2 + 0.9**2 + 0.05**2) / 4),
    ],
)
def test_penalties_by_hand(penalty, expected):
    assert penalty(LOGITS, LABELS).item() == pytest.approx(expected)


def test_mmce_by_hand():
    expected = math.sqrt(0.6**2 + 0.3**2 - 2 * 0.6 * 0.3 * math.exp(-0.1 / 0.4))
    assert MMCE()(LOGITS[:2], LABELS[:2]).item() == pytest.approx(expected)


def test_the_bins_of_arc_close_on_the_right():
    logits = torch.tensor([[0.0, 0, -1e9], [0, 0, 0], [1e9, 0, 0]])  # confidences 1/2, 1/3 and 1
    assert ARC("v1", 2)(logits, torch.tensor([0, 1, 0])).item() == pytest.approx(2 / 3 / 12**2)


@given(st.integers(0, 999), st.integers(1, 30), st.sampled_from(["v1", "v2"]), st.integers(1, 30))
def test_arc_equals_a_naive_one_on_mixed_images(seed, rows, variant, bins):
    logits, first, second = random_batch(seed, rows)
    right = 0.3 * (logits.argmax(1) == first).double() + 0.7 * (logits.argmax(1) == second).double()
    ours = ARC(variant, bins).mixed(logits, first, second, 0.3)
    assert_same_with_gradients(ours, naive_arc(logits, right, variant, bins), logits)


@given(st.integers(0, 999), st.integers(1, 8))
def test_mmce_equals_a_naive_one(seed, rows):
    logits, labels, _ = random_batch(seed, rows)
    assert_same_with_gradients(MMCE()(logits, labels), naive_mmce(logits, labels), logits)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize(
    ("scale", "labels"), [(1, [0, 0]), (1, [1, 1]), (1000, [0, 0]), (0, [0, 1])]
)
def test_all_right_all_wrong_and_no_error_give_finite_gradients(penalty, scale, labels):
    logits = (scale * torch.tensor([[1.0, 0], [1, 0]])).requires_grad_()
    value = penalty(logits, torch.tensor(labels))
    assert value.isfinite()
    assert torch.autograd.grad(value, logits)[0].isfinite().all()


@pytest.mark.parametrize("penalty", PENALTIES)
def test_penalties_stay_in_float32_under_autocast(penalty):
    narrow = LOGITS.bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        value = penalty(narrow, LABELS)
    torch.testing.assert_close(value, penalty(narrow.float(), LABELS), rtol=0, atol=0)


def test_wrong_settings_are_refused():
    for make in (lambda: ARC("v3"), lambda: ARC(bins=0), lambda: PenalisedMixup(ARC(), mode="x")):
        with pytest.raises(InputError):
            make()


@pytest.fixture
def step():
    """A network and two batches."""
    with seeded(0):
        x, y = torch.randn(2, 16, 5), torch.randint(3, (2, 16))
        return nn.Linear(5, 3), (x[0], y[0]), (x[1], y[1])


def test_mixup_is_cross_entropy_against_mixed_labels(step):
    network, (x1, y1), (x2, y2) = step
    with seeded(1):
        gamma = torch.distributions.Beta(0.4, 0.4).sample()
    with seeded(1):
        value = Mixup(alpha=0.4)(*step)
    soft_labels = gamma * torch.eye(3)[y1] + (1 - gamma) * torch.eye(3)[y2]
    expected = cross_entropy(network(gamma * x1 + (1 - gamma) * x2), soft_labels)
    torch.testing.assert_close(value, expected)


def test_mixup_with_weight_1_is_the_baseline(step):
    assert Mixup()(*step, gamma=1.0) == Baseline()(*step[:2])
    for penalty in PENALTIES:
        mixed = PenalisedMixup(penalty, 3, mode="mixed")(*step, gamma=1.0)
        torch.testing.assert_close(mixed, Penalised(penalty, 3)(*step[:2]))


def test_the_penalties_of_a_pair_are_added_whatever_the_weight(step):
    network, (x1, y1), (x2, y2) = step
    added = PenalisedMixup(MMCE(), 2)(*step, gamma=0.2) - Mixup()(*step, gamma=0.2)
    torch.testing.assert_close(added, 2 * (MMCE()(network(x1), y1) + MMCE()(network(x2), y2)))


def test_held_out_rows_get_the_penalty_and_no_cross_entropy(step):
    network, batch, (x, y) = step
    added = PenalisedOnValidation(ARC(), 8)(*step) - Baseline()(network, batch)
    torch.testing.assert_close(added, 8 * ARC()(network(x), y))


def test_the_adversary_of_a_linear_network_in_closed_form(step):
    network, (x, y), _ = step
    slope = (network(x).softmax(1) - torch.eye(3)[y]) @ network.weight
    expected = (cross_entropy(network(x), y) + cross_entropy(network(x + slope.sign() / 4), y)) / 2
    assert_same_with_gradients(Adversarial(epsilon=0.25)(network, (x, y)), expected, network.weight)
