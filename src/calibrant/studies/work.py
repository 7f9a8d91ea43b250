"""The arithmetic, calls and memory that a run takes, counted from its settings without torch.

A backward pass counts as two forward ones. A method that is not counted here gives None.
"""

import csv
import math
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from calibrant.config.choices import Choice
from calibrant.config.cluster import Cluster
from calibrant.config.schema import Resources
from calibrant.settings import split_name
from calibrant.studies.runs import Run
from calibrant.studies.sizes import SIZES, Size

COUNTS = Path(__file__).with_name("backbones.csv")  # written by tools/count_operations.py
SIDES = (32, 224)  # of the two forms of a backbone
LARGEST_SMALL_SIDE = 64
SMALL_GPU_BYTES = 6e9  # that a card of 8 GB has left for activations

CORE_TFLOPS, CORE_FLOAT64_TFLOPS = 0.06, 0.02
SECONDS_A_CALL = 10e-6  # of torch, whatever the device and the size
ELEMENTARY = 100  # the operations that a function such as tanh is worth, with its traffic
TUNED_GP_STEPS = 5_000  # about where its search ends
NEURAL = {  # hidden widths, draws a step and epochs, where the thesis recipe is given none
    "ne": ((64, 64), 10, 50),  # five members, each on the rows and on their adversaries
    "mfvi": ((128, 128), 100, 110),
    "mfvilr": ((64, 64), 10, 110),
    "bayes_linear": ((), 100, 110),
}
DEEP_GPS = {"dgp2": 2, "dgp3": 3, "dgp4": 4}
GP_LAYERS = dict.fromkeys(["svgp", "tgp", "petgp", "batgp", "vwgp"], 1) | DEEP_GPS
MIXTURE_BYTES = {"batgp": 80_000}  # of a test row; other GPs have about a hundred components
USUAL_MIXTURE_BYTES = 2_000
USUAL_WEIGHT_BYTES = 100e6


class Work(NamedTuple):
    flop: float
    calls: float
    host_bytes: float
    device_bytes: float
    is_network: bool = False  # whose large convolutions alone reach the higher speed
    spilled_bytes: float = 0  # that a small GPU would have to keep on the host

    def seconds(self, needs: Resources, cluster: Cluster) -> float:
        if needs.device == "cuda":
            tflops = cluster.gpu_tflops if self.is_network else cluster.gpu_float64_tflops
        else:
            tflops = needs.threads * (CORE_TFLOPS if self.is_network else CORE_FLOAT64_TFLOPS)
        return self.flop / (1e12 * tflops) + self.calls * SECONDS_A_CALL


class Pass(NamedTuple):
    """Of one image through a backbone."""

    flop: float
    saved_bytes: float
    tensors: int  # that are saved, which stand for the calls
    weight_bytes: float


def work_of(run: Run) -> Work | None:
    size = SIZES.get(run.origin.label) if run.origin.stage == "data" else None
    if size is None or any(choice.entry.is_plugin for choice in run.methods.values()):
        return None
    match run.stage:
        case "train" | "mc_dropout" | "predict":
            return _of_network(run, size)
        case "calibrate":
            return _of_calibrator(run.methods["method"], size)
        case "gp":
            return _of_gp(run, size)
    return None


def weight_bytes(network: Run, size: Size) -> float:
    counts = forward_pass(network.methods["backbone"].name, size.inputs)
    return counts.weight_bytes if counts else USUAL_WEIGHT_BYTES


def prediction_bytes(run: Run, size: Size) -> float:
    """Of a GP's test rows."""
    row = sum(MIXTURE_BYTES.get(each.name, USUAL_MIXTURE_BYTES) for each in run.predictors)
    return size.test_rows * row


@cache
def forward_pass(backbone: str, side: int) -> Pass | None:
    form = SIDES[side > LARGEST_SMALL_SIDE]
    for name, counted_side, *counts in csv.reader(COUNTS.read_text().splitlines()):
        if (name, counted_side) == (backbone, str(form)):
            (mflop, kilobytes, tensors, weights), area = map(int, counts), (side / form) ** 2
            return Pass(1e6 * mflop * area, 1e3 * kilobytes * area, tensors, 1e3 * weights)
    return None


def _of_network(run: Run, size: Size) -> Work | None:
    backbone, schedule = run.methods["backbone"], run.methods["training"].settings
    counts = forward_pass(backbone.name, schedule["crop"] or size.inputs)
    if counts is None or backbone.changed.keys() - {"dropout"}:
        return None
    (flop, saved, calls, _), batch = counts, schedule["batch_size"]
    if run.stage != "train":
        images, passes = size.test_rows * max(run.options.get("passes", [1])), 1
    else:
        passes = _passes(run.methods["loss"])
        images = 3 * passes * schedule["epochs"] * size.training_rows + size.rows
    pixels = size.rows * 3 * size.inputs**2
    kept = passes * batch * saved  # of which mixed precision needs half
    spilled = kept / 2 if kept / 2 / passes > SMALL_GPU_BYTES and run.stage == "train" else 0
    return Work(images * flop, images / batch * calls, 2 * pixels, kept, True, spilled)


def _passes(loss: Choice) -> int:
    """Through the network, in one step."""
    if loss.settings.get("mode") == "pair" or loss.name == "ce_mixup":
        return 3
    if loss.entry.family in ("adversarial", "validation"):
        return 2
    return loss.settings.get("passes", 1)


def _of_calibrator(method: Choice, size: Size) -> Work | None:
    """The tuned recipe, like the other calibrators, takes seconds."""
    given = method.settings
    if method.name not in NEURAL or given["recipe"] != "thesis":
        return None
    hidden, samples, epochs = NEURAL[method.name]
    widths = [size.classes, *(hidden if given["hidden"] is None else given["hidden"]), size.classes]
    samples, batch = given.get("samples") or samples, given["batch_size"] or 100
    epochs = given.get("checkpoint") or sum(n for n, _ in given["stages"] or []) or epochs
    weights, units = sum(n * m for n, m in pairwise(widths)), sum(widths[1:])
    if method.name in ("mfvilr", "bayes_linear"):  # a mean and a variance, and noise for each unit
        products, draws = 2 * batch * weights, batch * units
    else:
        products, draws = batch * weights, weights * (method.name == "mfvi")
    steps = epochs * size.training_rows / batch
    flop = steps * samples * (3 * products + ELEMENTARY * draws)  # float32 is twice as quick
    return Work(flop, steps * 50 * len(widths), 32 * size.rows * size.classes, 0)


def _of_gp(run: Run, size: Size) -> Work | None:
    model, rows = run.methods["method"], size.training_rows
    if model.name not in GP_LAYERS:
        return None
    given, layers = model.settings, GP_LAYERS[model.name]
    if given["recipe"] == "thesis":
        batch, nodes, epochs = min(rows, 10_000), 100, 200 if rows > 100_000 else 15_000
    else:
        batch, nodes = min(rows, 1_000), 8
        epochs = math.ceil(TUNED_GP_STEPS * batch / rows)
    steps = (given["epochs"] or epochs) * math.ceil(rows / batch)
    outputs = size.classes if size.classes > 2 else 1
    latents, points = (layers - 1) * min(size.inputs, 30) + outputs, given["inducing"]
    terms = given.get("blocks", 1) * sum(map(_terms, given.get("flow") or []))
    widths = [size.inputs, *given["hidden"], 1] if "hidden" in given else []
    weights = terms * sum(n * m for n, m in pairwise(widths))
    values = latents * points + outputs * nodes * terms  # of a row, each by an elementary function
    flop = steps * batch * 3 * (2 * latents * points**2 + weights + ELEMENTARY * values)
    host = 32 * size.rows * size.inputs + 2 * prediction_bytes(run, size)
    return Work(flop, steps * (200 * layers + 30 * terms), host, 80 * batch * values)


def _terms(element: Any) -> int:
    return split_name(element)[1].get("terms", 1)
