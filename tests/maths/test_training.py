import copy

import numpy as np
import pytest
import torch
from scipy.linalg import polar
from torch import nn
from torch.distributions import Categorical, kl_divergence

from calibrant.errors import InputError
from calibrant.nn.tensors import seeded
from calibrant.registry.catalogue import Catalogue
from calibrant.training import VWCI, Baseline, Loss, Mixup, feed, loop, mc_dropout
from calibrant.training.dropout import running_means
from calibrant.training.feed import Feed, Inputs
from calibrant.training.learner import Learner
from calibrant.training.loop import Diverged, predict_logits, train
from calibrant.training.muon import orthogonalised
from calibrant.training.schedule import Schedule
from tests.helpers import EveryStep

# Two classes of noise, of which one is brighter.
LABELS = np.arange(80) % 2
PIXELS = np.uint8(np.random.default_rng(0).integers(150, size=(80, 3, 6, 6)).T + 100 * LABELS).T
TRAIN, HELD_OUT = np.arange(64), np.arange(64, 80)
LOSSES = pytest.mark.parametrize("entry", Catalogue().entries("loss"), ids=lambda e: e.name)


def small_network():
    layers = [nn.BatchNorm2d(3), nn.Conv2d(3, 4, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*layers, nn.Dropout(0.1), nn.Linear(4, 2))


def trained(loss, checkpoints=None, rows=TRAIN, **settings):
    schedule, training = Schedule(**settings), Feed(PIXELS, LABELS, rows)
    inputs, held_out = Inputs.of(training, schedule), Feed(PIXELS, LABELS, HELD_OUT)
    with seeded(0):
        learner = Learner(small_network(), loss, schedule)
        curves = train(learner, inputs, training, held_out, checkpoints)
    return learner.network, inputs, curves


def assert_identical(first, second):
    torch.testing.assert_close(first[0].state_dict(), second[0].state_dict(), rtol=0, atol=0)
    assert first[2] == second[2]


@LOSSES
@pytest.mark.parametrize("recipe", ["tuned", "thesis"])
def test_every_loss_trains(entry, recipe):
    network, inputs, curves = trained(entry.load()(), recipe=recipe, epochs=6, batch_size=16)
    everything = Feed(PIXELS, LABELS, np.arange(80))
    logits = predict_logits(network, inputs, everything, batch_size=2)
    assert logits.argmax(1).tolist() == list(LABELS)
    torch.testing.assert_close(logits, predict_logits(network, inputs, everything, batch_size=8))
    assert [epoch["epoch"] for epoch in curves] == [1, 2, 3, 4, 5, 6]
    assert curves[-1]["val_accuracy"] == 1


@LOSSES
def test_no_step_reads_a_value_from_the_device(entry):
    """Tensors on the meta device have no values, so reading one raises."""
    loss, schedule = entry.load()(), Schedule(mean=[0.5], deviation=[0.5])
    learner = Learner(small_network().to("meta"), loss, schedule)
    rows = Feed(PIXELS, LABELS, TRAIN, "meta")
    ((x, y),) = rows.batches([torch.arange(8)])
    for augmentation in ("crop_flip", "resized_crop_flip"):
        inputs = Inputs.of(rows, Schedule(augmentation=augmentation, mean=[0], deviation=[1]))
        batches = [(inputs.augmented(x), y)] * (loss.batches + loss.takes_validation)
        assert learner.step(0.1, *batches).is_meta


@pytest.mark.parametrize(
    "settings",
    [
        {"recipe": "thesis", "augmentation": "crop_flip"},
        {"optimiser": "adamw", "augmentation": "resized_crop_flip", "crop": 4},
        {"precision": "float16"},
    ],
)
def test_training_resumes_exactly_from_any_step(settings):
    saved, settings = EveryStep(), settings | {"epochs": 2, "batch_size": 24}
    unbroken = trained(Mixup(), saved, **settings)
    assert len(saved.states) == 6
    for done, state in enumerate(saved.states, 1):
        resumed = EveryStep(state)
        assert_identical(trained(Mixup(), resumed, **settings), unbroken)
        assert len(resumed.states) == 6 - done


def test_streamed_images_train_the_same_network(monkeypatch):
    settings = {"epochs": 2, "batch_size": 8, "augmentation": "crop_flip"}
    resident = trained(Mixup(), **settings)
    monkeypatch.setattr(feed, "RESIDENT_BYTES", 0)
    assert_identical(trained(Mixup(), **settings), resident)


class Watching(Loss):
    batches, takes_validation = 2, True

    def __init__(self):
        super().__init__()
        self.seen, self.types = [], set()

    def forward(self, network, *batches):
        self.seen.append([x for x, _ in batches])
        logits = network(batches[0][0])
        self.types.add((logits.dtype, torch.is_autocast_enabled("cpu")))
        return logits.square().mean()


def test_an_epoch_is_two_passes_and_held_out_rows_repeated_without_augmentation():
    loss = Watching()
    _, inputs, _ = trained(loss, epochs=1, batch_size=24, augmentation="flip")
    first, second, held_out = (torch.cat(part) for part in zip(*loss.seen, strict=True))
    plain = inputs.plain(torch.tensor(PIXELS))

    def counts(images):
        return (images[:, None] == plain).flatten(2).all(2).sum(0)

    for images in (first, second):
        assert (counts(images) + counts(images.flip(3))).tolist() == [1] * 64 + [0] * 16
        assert 20 < counts(images).sum() < 44
    assert not torch.allclose(first.sum((1, 2, 3)), second.sum((1, 2, 3)))
    assert counts(held_out).tolist() == [0] * 64 + [4] * 16


def test_a_last_row_is_never_a_batch_of_its_own():
    loss = Watching()
    trained(loss, rows=np.arange(33), epochs=1, batch_size=16)
    assert [len(step[0]) for step in loss.seen] == [16, 17]


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_mixed_precision_narrows_the_network_and_not_the_loss(precision):
    loss = Watching()
    full, mixed = (trained(loss, epochs=2, precision=p)[2][-1] for p in ("float32", precision))
    assert loss.types == {(torch.float32, False)}
    assert 0 < abs(full["loss"] - mixed["loss"]) < 0.2 * full["loss"]


def test_pretrained_layers_learn_at_their_share_of_the_rate():
    changes = []
    for is_pretrained in (False, True):
        with seeded(0):
            network, x = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 2)), torch.randn(4, 3)
        before = copy.deepcopy(network)
        kept = [*network[0].parameters()] if is_pretrained else []
        Learner(network, Baseline(), Schedule(), kept).step(1.0, (x, torch.arange(4) % 2))
        changes.append([new.weight - old.weight for new, old in zip(network, before, strict=True)])
    torch.testing.assert_close(changes[1], [changes[0][0] / 10, changes[0][1]])


def test_the_thesis_recipe_clears_momentum_every_epoch():
    one_step_an_epoch = {"recipe": "thesis", "epochs": 3, "batch_size": 64}
    assert_identical(*(trained(Baseline(), momentum=m, **one_step_an_epoch) for m in (0.9, 0)))


@pytest.mark.parametrize("recipe", ["thesis", "tuned"])
def test_mixup_shows_batch_norm_the_clean_images_too(recipe):
    network, *_ = trained(Mixup(), recipe=recipe, epochs=1, batch_size=64)
    assert network[0].num_batches_tracked == 2


@pytest.mark.parametrize(("momentum", "clean"), [(0.1, 46), (0.5, 9), (0.01, 64), (None, 64)])
def test_only_the_clean_passes_that_batch_norm_forgets_are_left_out(monkeypatch, momentum, clean):
    def network():
        return nn.Sequential(nn.BatchNorm2d(3, momentum=momentum), nn.Flatten(), nn.Linear(108, 2))

    monkeypatch.setitem(globals(), "small_network", network)
    settings = {"epochs": 2, "batch_size": 1, "learning_rate": 0.01, "precision": "float32"}
    brief = trained(Mixup(), **settings)[0].state_dict()
    monkeypatch.setattr(loop, "FORGOTTEN", 1e-300)
    full = trained(Mixup(), **settings)[0].state_dict()
    passes = [state.pop("0.num_batches_tracked") for state in (brief, full)]
    assert passes == [2 * (64 + clean), 2 * (64 + 64)]
    torch.testing.assert_close(brief, full, rtol=0, atol=1e-4)


def test_the_published_resnet_rates():
    rates = [Schedule(recipe="thesis").rate(epoch, 0, 1) for epoch in (1, 79, 80, 119, 120, 200)]
    assert rates == pytest.approx([0.1, 0.1, 0.01, 0.01, 0.001, 0.001])


def test_the_tuned_rate_rises_for_a_tenth_then_falls_to_nothing():
    rates = [Schedule(epochs=10).rate(e, step, 100) for e in range(1, 11) for step in range(100)]
    assert np.argmax(rates) == 100
    assert [rates[0], rates[100], rates[550], rates[-1]] == pytest.approx(
        [0, 0.1, 0.05, 0], abs=1e-3
    )


def test_images_are_standardised_by_channel():
    rows, pixels = Feed(PIXELS, LABELS, TRAIN), torch.tensor(PIXELS[TRAIN])
    measured = Inputs.of(rows, Schedule()).plain(pixels).transpose(0, 1).flatten(1)
    np.testing.assert_allclose(measured.mean(1), 0, atol=1e-5)
    np.testing.assert_allclose(measured.std(1, correction=0), 1, atol=1e-5)
    given = Inputs.of(rows, Schedule(mean=[0.1, 0.2, 0.3], deviation=[0.5])).plain(pixels)
    torch.testing.assert_close(given[:, 2], (pixels[:, 2] / 255 - 0.3) / 0.5)


def test_divergence_names_its_epoch_and_keeps_its_curves():
    with pytest.raises(Diverged, match="in epoch 1") as failure:
        trained(Baseline(), learning_rate=1e30, batch_size=8)
    assert len(failure.value.curves) == 1


def test_muon_steps_along_the_orthogonal_factor_and_resumes_exactly():
    for shape in (4, 9), (9, 4):
        matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
        expected = torch.tensor(polar(matrix.numpy())[0])
        torch.testing.assert_close(orthogonalised(1e-9 * matrix), expected, atol=2e-3, rtol=0)
    assert not orthogonalised(torch.zeros(2, 3)).any()
    settings, saved = {"optimiser": "muon", "epochs": 4, "batch_size": 16}, EveryStep()
    whole = trained(Baseline(), saved, **settings)
    assert whole[2][-1]["val_accuracy"] == 1
    assert_identical(whole, trained(Baseline(), EveryStep(saved.states[5]), **settings))
    with pytest.raises(Diverged):
        trained(Baseline(), **settings, learning_rate=1e30)


@pytest.mark.parametrize(("native", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_a_processor_trains_in_bfloat16_only_if_it_has_it(monkeypatch, native, dtype):
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: native)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    assert Learner(small_network(), Baseline(), Schedule()).dtype == dtype
    assert trained(Baseline(), epochs=6, batch_size=16)[2][-1]["val_accuracy"] == 1


def test_vwci_is_its_formula_over_whole_passes():
    network, x, y = dropping_network().double(), torch.eye(3).double(), torch.tensor([0, 1, 1])
    with seeded(1):
        ours = VWCI(passes=4)(network, (x, y))
    with seeded(1):
        passes = [Categorical(logits=network(x)) for _ in range(4)]
    mean = sum(p.probs for p in passes) / 4
    alpha = (1 - sum((p.probs * mean).sqrt().sum(1) for p in passes) / 4).detach()
    uniform = Categorical(torch.ones_like(mean))
    terms = [alpha * kl_divergence(uniform, p) - (1 - alpha) * p.log_prob(y) for p in passes]
    expected = torch.stack(terms).mean()
    assert alpha.min() > 1e-3
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(v, network[0].weight) for v in (ours, expected))
    )


def dropping_network():
    with seeded(0):
        return nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 2))


def test_mc_dropout_averages_probabilities_and_leaves_the_network_as_it_was():
    network, row = dropping_network(), torch.ones(1, 3)
    before = copy.deepcopy(network.state_dict())
    with seeded(1):
        means = running_means(network, row, [1, 20])
    assert all(module.training for module in network.modules())
    torch.testing.assert_close(network.state_dict(), before)
    network.eval()[2].train()
    with seeded(1):
        draws = torch.stack([network(row).double().softmax(1) for _ in range(20)])
    assert draws.std(0).min() > 0.01
    torch.testing.assert_close([means[1].exp(), means[20].exp()], [draws[0], draws.mean(0)])


def test_mc_dropout_refuses_a_network_without_dropout():
    with pytest.raises(InputError, match="no dropout"):
        mc_dropout(nn.Sequential(nn.Dropout(0), nn.Linear(3, 2)), torch.ones(1, 3))
