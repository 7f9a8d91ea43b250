"""Every stage that takes a GPU. Where no random draw is made on it, it must agree with the CPU."""

from functools import partial

import numpy as np
import pytest
import torch
from gpytorch.kernels import RBFKernel
from torch.overrides import TorchFunctionMode

from calibrant.audit import device as trials
from calibrant.config.choices import choose
from calibrant.data import Images, Table
from calibrant.data.predictions import Logits
from calibrant.experiments.fit_table import SplitStack
from calibrant.experiments.stages.calibrate import calibrate
from calibrant.experiments.stages.gp import fit_gp
from calibrant.experiments.stages.predict import predict
from calibrant.experiments.stages.train import train_network
from calibrant.gp import kinds
from calibrant.registry import load
from calibrant.registry.catalogue import Catalogue
from calibrant.store.checkpoints import CheckpointFile
from calibrant.training import feed
from calibrant.training.schedule import Schedule
from tests.gpu.pretence import DeviceError, pretended
from tests.maths.gp_helpers import latent_gp

CATALOGUE = Catalogue()
PIXELS = np.random.default_rng(0).integers(256, size=(10, 3, 32, 32), dtype=np.uint8)
IMAGES = Images(PIXELS, np.arange(10) % 2, np.arange(10) >= 8)
RECIPES = pytest.mark.parametrize("recipe", ["thesis", "tuned"])
FAULTS = {
    "sum": lambda x: x * 2 + torch.ones(2),
    "numpy": lambda x: (x * 2).detach().numpy(),
    "module": lambda x: torch.nn.Linear(2, 2)(x),
    "index": lambda x: torch.ones(2)[x.long()],
    "in place": lambda x: torch.zeros(()).add_(x.sum()),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_pretended_gpu_catches_a_planted_fault(fault):
    with pytest.raises(DeviceError), pretended():
        FAULTS[fault](torch.ones(2, device="cuda"))


def names(kind):
    return [entry.name for entry in CATALOGUE.entries(kind)]


def twice(work, folder):
    """With a checkpoint at every step, and then again from the last of them."""
    return [work(checkpoints=CheckpointFile(folder / "saved", "key", 0)) for _ in range(2)][-1]


def network(backbone="convnet4", dropout=0.0, device="cuda", **settings):
    return {
        "backbone": choose(CATALOGUE, "backbone", {"name": backbone, "dropout": dropout}).bind(),
        "training": partial(Schedule, **{"epochs": 1, "batch_size": 4} | settings),
        "validation": 2,
        "seed": 0,
        "device": device,
    }


def trained(arguments, loss="baseline", **more):
    outcome = train_network(IMAGES, loss=load("loss", loss), **arguments, **more)
    assert outcome.failure is None
    return outcome.files


@pytest.mark.parametrize("loss", names("loss"))
def test_every_loss_trains_and_resumes(gpu, loss, tmp_path):
    arguments = network(dropout=0.2, recipe="thesis", augmentation="crop_flip")
    with gpu():
        files = twice(partial(trained, arguments, loss), tmp_path)
    assert files["logits.parquet"].logits.shape == (10, 2)


@pytest.mark.parametrize(
    "settings",
    [
        {"precision": "float16", "optimiser": "adamw"},
        {"optimiser": "muon", "augmentation": "resized_crop_flip", "crop": 24},
    ],
)
def test_other_schedules_from_disk_and_then_mc_dropout(gpu, settings, monkeypatch):
    monkeypatch.setattr(feed, "RESIDENT_BYTES", 0)
    arguments = network(dropout=0.2, mean=[0.5], deviation=[0.5], **settings)
    with gpu():
        weights = trained(arguments)["network.safetensors"]
        files = predict(
            weights, images=IMAGES, passes=[1, 2], shift=load("shift", "jpeg"), **arguments
        ).files
    np.testing.assert_allclose(np.exp(files["passes-2.parquet"].logits).sum(1), 1, rtol=1e-5)


@pytest.mark.parametrize(
    "name", ["resnet20", "wrn16_4", "mobilenet_v3_small", "convnext_atto", "vit_tiny", "swin_tiny"]
)
def test_a_step_of_a_backbone_gives_the_cpus_logits(gpu, name):
    settings = {"batch_size": 6, "precision": "float32", "learning_rate": 1e-3}
    with gpu():
        found = trained(network(name, **settings))["logits.parquet"].logits
    expected = trained(network(name, device="cpu", **settings))["logits.parquet"].logits
    np.testing.assert_allclose(found, expected, atol=0.01 * np.abs(expected).max())


@RECIPES
@pytest.mark.parametrize(
    ("name", "classes", "settings"),
    [(name, k, {}) for name in ("ne", "mfvi", "mfvilr", "bayes_linear") for k in (2, 20)]
    + [("gvi", 3, {})]
    + [("mfvilr", 3, {"learn_prior": True, "candidates": [{"beta": 0.1}, {"beta": 0.01}]})],
)
def test_a_calibrator_resumes_and_is_restored(gpu, recipe, name, classes, settings, tmp_path):
    values, labels = np.random.default_rng(0).normal(size=(90, classes)), np.arange(90) % classes
    logits = Logits(np.arange(90), np.repeat(["train", "val", "test"], 30), labels, values)
    few = {"max_accuracy_loss": 1} | ({} if name == "ne" else {"draws": 2, "samples": 2})
    method = partial(load("calibrator", name), recipe=recipe, stages=[(2, 0.01)], **few, **settings)
    with gpu():
        twice(partial(calibrate, logits, method=partial(method, device="cuda")), tmp_path)
        fitted, again = method(device="cuda").fit(values, labels), method(device="cuda")
        again.restore(state := fitted.state())
        found = again.predict_proba(values)
        np.testing.assert_allclose(found, fitted.predict_proba(values), atol=1e-5)
    if name == "ne":
        (on_the_cpu := method()).restore(state)
        np.testing.assert_allclose(found, on_the_cpu.predict_proba(values), atol=1e-4)


GPS = [
    *(
        (name, classes, {"recipe": recipe})
        for recipe in ("thesis", "tuned")
        for name in ("svgp", "dgp2", "tgp", "petgp", "batgp", "vwgp")
        for classes in ([0] if name == "vwgp" else [0, 2, 3])
    ),
    *(("tgp", 0, {"flow": ["affine", flow]}) for flow in names("flow")),
    ("tgp", 0, {"flow_start": "data"}),
    ("dgp4", 0, {}),
    ("svgp", 0, {"kernel": "matern32"}),
    ("batgp", 0, {"weights": "mean_field"}),
]


def gp_fit(name, classes, settings, device="cuda", **more):
    x = np.random.default_rng(0).normal(size=(40, 32 if name == "dgp4" else 3))
    y = np.arange(40) % classes if classes else np.exp(x[:, 0] / 2)
    few = {"recipe": "thesis", "inducing": 4, "epochs": 3, "start_steps": 2}
    model = partial(load("gp", name), device=device, **few | settings)
    table = Table(x, y, classes=tuple("abc"[:classes]))
    files = fit_gp(table, method=model, predictors={name: model}, split=1, **more).files
    fitted = files["model.safetensors"]
    fitted.restore(fitted.state())
    return fitted.predict_proba(x[:4]) if classes else fitted.predict(x[:4])


@pytest.mark.parametrize(("name", "classes", "settings"), GPS, ids=str)
def test_a_gp_resumes_and_is_restored(gpu, name, classes, settings, tmp_path, monkeypatch):
    for kind in (kinds.InputDependent, kinds.Deep):
        monkeypatch.setattr(kind, "_draws", 2)
    work = partial(gp_fit, name, classes, settings)
    with gpu():
        found = work() if settings.get("recipe") == "tuned" else twice(work, tmp_path)
    assert np.isfinite(found).all()
    if name == "svgp" and not classes:
        np.testing.assert_allclose(found, work(device="cpu"), rtol=1e-3)


class Waits(TorchFunctionMode):
    """Counts the calls that need a value from the GPU."""

    count = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func.__name__ in ("item", "tolist", "cpu", "__bool__", "__float__", "linalg_cholesky"):
            self.count += args[0].is_cuda
        return func(*args, **kwargs or {})


@pytest.mark.parametrize(("name", "classes"), [("svgp", 3), ("dgp2", 0), ("batgp", 0)])
def test_a_gps_steps_do_not_wait_for_the_gpu(gpu, name, classes, monkeypatch):
    for kind in (kinds.InputDependent, kinds.Deep):
        monkeypatch.setattr(kind, "_draws", 2)
    counts = []
    for epochs in (2, 5):
        with gpu(), Waits() as waits:
            gp_fit(name, classes, {"epochs": epochs})
        counts.append(waits.count)
    assert counts[0] == counts[1] > 0


def test_the_gpu_chooses_the_jitter_that_the_cpu_does(gpu):
    ones, found = torch.ones(3, 3, dtype=torch.float64), []
    with gpu():
        latent = latent_gp(np.eye(3))
        for lack in (-1, 3e-7, 1):
            root = latent._queued_root((ones - lack * torch.eye(3)).cuda()).cpu()
            found.append((float(latent.most_jitter), root))
    assert [jitter for jitter, _ in found] == [0, 1e-6, 1e-4]
    torch.testing.assert_close(found[1][1], latent_gp(np.eye(3)).root(ones - 3e-7 * torch.eye(3)))
    assert found[2][1].isnan().all()


@pytest.mark.parametrize("kernel", ["rbf", RBFKernel()], ids=["named", "own"])
def test_a_gp_learns_from_gaps(gpu, kernel):
    x = np.random.default_rng(0).normal(size=(30, 2))
    x[::3, 0] = np.nan
    with gpu():
        model = load("gp", "tgp")(inducing=4, epochs=3, kernel=kernel, device="cuda")
        assert np.isfinite(model.fit(x, x[:, 1]).predict(x[:4])).all()


def test_a_stack_of_splits_gives_the_cpus_fit(gpu):
    with gpu():
        found = gp_fit("svgp", 0, {}, stack=SplitStack([1, 2, 3]))
    np.testing.assert_allclose(found, gp_fit("svgp", 0, {}, "cpu"), rtol=1e-3)


def test_the_doctor_tries_a_network_and_a_gp_and_gives_the_speeds(gpu, monkeypatch):
    monkeypatch.setattr(trials, "SECONDS_TO_MEASURE", 0.01)
    monkeypatch.setattr(trials, "speeds", partial(trials.speeds, batch=2))
    monkeypatch.setattr("calibrant.training.learner._training_type", lambda *_: torch.float32)
    with gpu():
        works, text = trials.try_device("cuda", compiled=False)
    assert works, text
    assert "`gpu_tflops: " in text
    assert "`gpu_float64_tflops: " in text
