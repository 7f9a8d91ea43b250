"""Trying a device: a network and a GP must learn on it, and a GPU's speeds are measured."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import cast

import numpy as np
import torch

from calibrant.backbones.small import convnet4
from calibrant.config.choices import choose
from calibrant.errors import NumericalFailure, reason
from calibrant.registry.catalogue import Catalogue
from calibrant.runtime.gpu import gpu_fault
from calibrant.studies.work import forward_pass
from calibrant.training.feed import Feed, Inputs
from calibrant.training.learner import Learner
from calibrant.training.loop import train
from calibrant.training.losses import Baseline
from calibrant.training.networks import repeatable
from calibrant.training.penalised import arc_mixup
from calibrant.training.schedule import Schedule

SECONDS_TO_MEASURE = 2.0


def try_device(device: str, compiled: bool) -> tuple[bool, str]:
    """Whether it works, and what was found."""
    if device == "cuda" and (fault := gpu_fault()):
        return False, f"the study needs a GPU, but {fault}"
    name = torch.cuda.get_device_name() if device == "cuda" else "the CPU"
    try:
        with repeatable(0, device):
            _train_a_network(device, compiled)
            _fit_a_gp(device)
            found = speeds(device) if device == "cuda" else {}
    except Exception as error:  # drivers and compilers fail in many ways
        return False, f"a small fit on {name} failed ({reason(error)})."
    keys = " and ".join(f"`{key}: {value:.3g}`" for key, value in found.items())
    advice = keys and f" For estimates that fit it, set {keys} in config.yaml."
    return True, f"a small network and a GP learned on {name}.{advice}"


def speeds(device: str, batch: int = 128) -> dict[str, float]:
    """TFLOP/s, in a step of ResNet-18 and in a sparse GP's largest product."""
    network = choose(Catalogue(), "backbone", "resnet18").bind(size=32)(channels=3, classes=10)
    learner = Learner(network.to(device, memory_format=torch.channels_last), Baseline(), Schedule())
    images = torch.randn(batch, 32, 32, 3, device=device).permute(0, 3, 1, 2)
    labels = torch.arange(batch, device=device) % 10
    step = 3 * batch * cast(tuple, forward_pass("resnet18", 32))[0]
    S, A = (torch.randn(100, n, dtype=torch.float64, device=device) for n in (100, 10_000))
    return {
        "gpu_tflops": _tflops(step, lambda: learner.step(0.01, (images, labels))),
        "gpu_float64_tflops": _tflops(2 * len(S) * A.numel(), lambda: (S @ A * A).sum()),
    }


def _tflops(flop: float, work: Callable[[], torch.Tensor]) -> float:
    work().item()  # the first call chooses its kernels
    started, calls = time.perf_counter(), 0
    while (seconds := time.perf_counter() - started) < SECONDS_TO_MEASURE:
        work().item()  # which waits for the device
        calls += 1
    return calls * flop / seconds / 1e12


def _train_a_network(device: str, compiled: bool) -> None:
    """As a study would, on images that any working device can tell apart."""
    labels = np.arange(320) % 2
    schedule = Schedule(epochs=5, batch_size=32, augmentation="crop_flip")
    noise = np.random.default_rng(0).integers(128, size=(len(labels), 3, 16, 16))
    pixels = (noise + 127 * labels[:, None, None, None]).astype(np.uint8)
    training, held_out = (Feed(pixels, labels, r, device) for r in np.split(np.arange(320), [256]))
    learner = Learner(convnet4(3, 2).to(device), arc_mixup(), schedule, compiled=compiled)
    if train(learner, Inputs.of(training, schedule), training, held_out)[-1]["val_accuracy"] < 0.9:
        raise NumericalFailure("a network did not learn an easy task")


def _fit_a_gp(device: str) -> None:
    """`batgp` uses the most of a device: float64 solvers, flows and stacked networks."""
    x = np.linspace(-2, 2, 100)[:, None]
    y = np.sin(x[:, 0]) + np.random.default_rng(0).normal(0, 0.1, len(x))
    named = {"name": "batgp", "inducing": 8, "epochs": 100}
    model = choose(Catalogue(), "gp", named).bind(device=device)().fit(x, y)
    if not np.mean((model.predict(x) - y) ** 2) < y.var() / 4:
        raise NumericalFailure("a GP did not learn an easy task")


def as_a_job(device: str, folder: str, *options: str) -> None:
    """What `calibrant doctor --slurm` runs on a compute node."""
    if not Path(folder).is_dir():
        sys.exit(f"the node cannot see {folder}. Work in a folder that the nodes share.")
    works, text = try_device(device, "compile" in options)
    print(text)
    sys.exit(not works)


if __name__ == "__main__":
    as_a_job(*sys.argv[1:])
