import numpy as np
import pytest
import torch
from torch import nn

from calibrant.errors import NumericalFailure
from calibrant.registry.catalogue import Catalogue
from calibrant.tensors import seeded
from calibrant.training import Baseline, Mixup
from calibrant.training.loop import predict_logits, standardiser, train
from calibrant.training.schedule import Schedule


@pytest.fixture
def images():
    """Two classes of noise, of which one is brighter."""
    labels = torch.arange(64) % 2
    with seeded(0):
        return (
            torch.randint(150, (64, 3, 4, 4)) + 100 * labels[:, None, None, None]
        ).byte(), labels


def trained(images, loss, **schedule):
    pixels, labels = images
    with seeded(0):
        network = nn.Sequential(nn.BatchNorm2d(3), nn.Flatten(), nn.Linear(48, 2))
        train(network, loss, pixels, labels, standardiser(pixels), Schedule(**schedule))
    return network


@pytest.mark.parametrize("entry", Catalogue().entries("backbone"), ids=lambda entry: entry.name)
@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 32, 32), (1, 12, 12)])
def test_every_backbone_passes_gradients_to_all_its_parameters(entry, shape):
    with seeded(0):
        network = entry.load()(channels=shape[0], classes=7)
        logits = network(torch.randn(4, *shape))
    logits.square().sum().backward()
    assert logits.shape == (4, 7)
    assert all(parameter.grad.abs().sum() > 0 for parameter in network.parameters())


def test_mixup_is_cross_entropy_against_mixed_labels():
    with seeded(0):
        network, (x1, x2), (y1, y2) = (
            nn.Linear(5, 3),
            torch.randn(2, 8, 5),
            torch.randint(3, (2, 8)),
        )
    with seeded(1):
        gamma = torch.distributions.Beta(0.4, 0.4).sample()
    with seeded(1):
        value = Mixup(alpha=0.4)(network, (x1, y1), (x2, y2))
    soft_labels = gamma * torch.eye(3)[y1] + (1 - gamma) * torch.eye(3)[y2]
    log_probs = network(gamma * x1 + (1 - gamma) * x2).log_softmax(1)
    torch.testing.assert_close(value, -(soft_labels * log_probs).sum(1).mean())


@pytest.mark.parametrize("entry", Catalogue().entries("loss"), ids=lambda entry: entry.name)
@pytest.mark.parametrize("recipe", ["tuned", "thesis"])
def test_every_loss_trains(images, entry, recipe):
    pixels, labels = images
    network = trained(images, entry.load()(), recipe=recipe, epochs=5, batch_size=16)
    logits = predict_logits(network, pixels, standardiser(pixels), batch_size=2)
    assert torch.equal(logits.argmax(1), labels)
    torch.testing.assert_close(logits, predict_logits(network, pixels, standardiser(pixels), 8))


def test_the_thesis_recipe_clears_momentum_every_epoch(images):
    one_step_an_epoch = {"recipe": "thesis", "epochs": 3, "batch_size": 64}
    heavy, none = (trained(images, Baseline(), momentum=m, **one_step_an_epoch) for m in (0.9, 0))
    torch.testing.assert_close(heavy.state_dict(), none.state_dict())


@pytest.mark.parametrize(("recipe", "passes"), [("thesis", 2), ("tuned", 1)])
def test_only_the_thesis_recipe_shows_batch_norm_the_clean_images(images, recipe, passes):
    network = trained(images, Mixup(), recipe=recipe, epochs=1, batch_size=64)
    assert network[0].num_batches_tracked == passes


def test_the_published_resnet_rates():
    rates = [Schedule(recipe="thesis").rate(epoch, 0, 1) for epoch in (1, 79, 80, 119, 120, 200)]
    assert rates == pytest.approx([0.1, 0.1, 0.01, 0.01, 0.001, 0.001])


def test_the_tuned_rate_rises_for_a_tenth_then_falls_to_nothing():
    rates = [Schedule(epochs=10).rate(e, step, 100) for e in range(1, 11) for step in range(100)]
    assert np.argmax(rates) == 100
    assert [rates[0], rates[100], rates[550], rates[-1]] == pytest.approx(
        [0, 0.1, 0.05, 0], abs=1e-3
    )


def test_images_are_standardised_by_channel(images):
    standardised = standardiser(images[0])(images[0]).transpose(0, 1).flatten(1)
    np.testing.assert_allclose(standardised.mean(1), 0, atol=1e-5)
    np.testing.assert_allclose(standardised.std(1, correction=0), 1, atol=1e-5)


def test_divergence_names_its_epoch(images):
    with pytest.raises(NumericalFailure, match="in epoch 1"):
        trained(images, Baseline(), learning_rate=1e30, batch_size=8)
