"""Results on a GPU repeat, which a pretended one cannot show."""

from functools import partial

import numpy as np
import pytest

from calibrant.data import Images
from calibrant.experiments.stages.train import train_network
from calibrant.registry import load
from tests.gpu.test_stages import gp_fit, names, network
from tests.helpers import EveryStep, overconfident

pytestmark = pytest.mark.gpu

# Enough images that the card splits its sums, whose order may then vary.
PIXELS = np.random.default_rng(0).integers(256, size=(320, 3, 32, 32), dtype=np.uint8)
IMAGES = Images(PIXELS, np.arange(320) % 10, np.arange(320) >= 288)
TRAINING = {"batch_size": 128, "learning_rate": 0.01, "augmentation": "crop_flip"}


def logits(backbone="resnet20", loss="baseline", dropout=0.0, training=None, **more):
    arguments = network(backbone, dropout, **TRAINING | (training or {})) | {"validation": 32}
    outcome = train_network(IMAGES, loss=load("loss", loss), **arguments, **more)
    assert outcome.failure is None
    return outcome.files["logits.parquet"].logits


@pytest.mark.parametrize("backbone", names("backbone"))
def test_a_backbone_repeats(backbone):
    np.testing.assert_array_equal(logits(backbone), logits(backbone))


@pytest.mark.parametrize(
    ("loss", "training"),
    [
        *((loss, {}) for loss in names("loss")),
        ("baseline", {"precision": "float32", "optimiser": "muon"}),
        ("baseline", {"precision": "float16", "augmentation": "resized_crop_flip"}),
        ("baseline", {"optimiser": "adamw"}),
    ],
    ids=str,
)
def test_a_network_resumes_exactly(loss, training):
    work = partial(logits, loss=loss, dropout=0.2, training=training | {"epochs": 2})
    unbroken = work(checkpoints=(saved := EveryStep()))
    np.testing.assert_array_equal(work(checkpoints=EveryStep(saved.states[0])), unbroken)


@pytest.mark.parametrize("recipe", ["thesis", "tuned"])
@pytest.mark.parametrize("name", ["ne", "mfvi", "mfvilr"])
def test_a_calibrator_repeats(name, recipe):
    z, y = overconfident(2000)
    few = {"stages": [(2, 0.01)], "max_accuracy_loss": 1}
    method = partial(load("calibrator", name), recipe=recipe, device="cuda", **few)
    np.testing.assert_array_equal(*(method().fit(z, y).predict_proba(z) for _ in range(2)))


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("name", ["svgp", "dgp2", "batgp"])
def test_a_gp_repeats(name, classes):
    np.testing.assert_array_equal(*(gp_fit(name, classes, {"epochs": 20}) for _ in range(2)))
