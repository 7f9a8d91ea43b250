"""Gaussian processes, on the thesis's data sets."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor

from benchmarks import plain_gpytorch as plain
from benchmarks.harness import Options, Side, Timing, calibrant, seconds_for
from benchmarks.rows import Row
from calibrant.config.published import published_settings
from calibrant.data.splits import table_split
from calibrant.gp.ascent import Ascent
from calibrant.gp.base import SparseGP
from calibrant.gp.stacks import Stack
from calibrant.metrics import nll
from calibrant.registry import create

SPLITS = range(1, 11)
THESIS_STEPS = 15_000
ITERATIONS = 150  # of L-BFGS


@dataclass(frozen=True)
class Split:
    x: np.ndarray
    y: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    device: str

    @classmethod
    def of(cls, dataset: str, options: Options, split: int = 1) -> "Split":
        table = create("dataset", {"name": dataset, "data_dir": options.data_dir})
        rows = table_split(table, split)
        return cls(*(v[own] for own in rows for v in (table.inputs, table.targets)), options.device)

    def standardised(self, x: np.ndarray, y: np.ndarray) -> list[Tensor]:
        pairs = (x, self.x), (y, self.y)
        return [torch.tensor((v - o.mean(0)) / o.std(0), device=self.device) for v, o in pairs]

    @torch.no_grad()
    def nll(self, log_density: Callable[[Tensor, Tensor], Tensor]) -> float:
        """In the target's own units."""
        test = self.standardised(self.x_test, self.y_test)
        return math.log(self.y.std()) - log_density(*test).mean().item()

    def plain(self, model: type[plain.Variational], inducing: int) -> tuple[Callable, Callable]:
        """A baseline's step, and its log density."""
        torch.manual_seed(0)
        x, y = self.standardised(self.x, self.y)
        fit = model(plain.centres(x, inducing))
        return fit.stepper(x, y), fit.log_density


def _unfitted(dataset: str, model: str, options: Options, **settings: object) -> SparseGP:
    given = {"name": model, "device": options.device, **settings}
    return create("gp", published_settings(dataset, model) | given)


def ours(dataset: str, model: str, inducing: int, options: Options) -> Timing:
    data, fit = Split.of(dataset, options), _unfitted(dataset, model, options, inducing=inducing)
    seconds = seconds_for(lambda: fit.fit(data.x, data.y))
    return Timing(seconds, nll(fit.predict_distribution(data.x_test), data.y_test))


def our_command(options: Options) -> Timing:
    words = ["gp", "power", "--splits", 1, "--inducing", 100, "--models", "svgp", "--json"]
    words += ["--data-dir", options.data_dir.resolve()] if options.data_dir else []
    with TemporaryDirectory() as folder:
        seconds, printed = calibrant(*words, "--device", options.device, folder=folder)
    (found,) = (record["value"] for record in json.loads(printed) if record["metric"] == "nll")
    return Timing(seconds, found)


def by_schedule(
    dataset: str, model: type[plain.Variational], inducing: int, in_full: bool, options: Options
) -> Timing:
    data = Split.of(dataset, options)
    step, log_density = data.plain(model, inducing)
    if not (in_full or options.in_full):
        return Timing(THESIS_STEPS * seconds_for(step, 50, warm_up=5), is_extrapolated=True)
    seconds = seconds_for(lambda: [step() for _ in range(THESIS_STEPS)])
    return Timing(seconds, data.nll(log_density))


def collapsed(dataset: str, inducing: int, options: Options) -> Timing:
    data = Split.of(dataset, options)
    x, y = data.standardised(data.x, data.y)
    fit = plain.Collapsed(plain.centres(x, inducing), x, y)
    return Timing(seconds_for(lambda: fit.fit(ITERATIONS)), data.nll(fit.log_density))


def our_steps(model: str, recipe: str, options: Options) -> Timing:
    """One step of each of energy's splits: as one stack for `svgp`, and otherwise in turn."""
    fit = _unfitted("energy", model, options, inducing=5, recipe=recipe)
    starts = [fit._begin(fit._examples(data.x, data.y)) for data in _splits_of_energy(options)]
    ascents = []
    for start in [Stack.of(starts)] if model == "svgp" else starts:
        ascents.append(Ascent(start.model, start.protocol))
        ascents[-1].use(start.x, start.y)
    return _of_all([ascent.step for ascent in ascents])


def plain_steps(model: type[plain.Variational], options: Options) -> Timing:
    return _of_all([data.plain(model, 5)[0] for data in _splits_of_energy(options)])


def _splits_of_energy(options: Options) -> list[Split]:
    return [Split.of("energy", options, split) for split in SPLITS]


def _of_all(steps: list[Callable]) -> Timing:
    return Timing(sum(seconds_for(step, 300 // len(steps), warm_up=3) for step in steps))


def _schedule(dataset: str, model: type, inducing: int, in_full: bool = False) -> dict[str, Side]:
    return {"GPyTorch, thesis schedule": partial(by_schedule, dataset, model, inducing, in_full)}


def _batgp(inducing: int) -> Row:
    own, theirs = (
        partial(ours, "power", "batgp", inducing),
        _schedule("power", plain.BATGP, inducing),
    )
    return Row(f"batgp on power, M = {inducing}", own, theirs, target=20, rounds=1)


def _ten_splits(model: str, recipe: str, baseline: type) -> Row:
    return Row(
        f"{model} ({recipe}) on energy, M = 5, a step of ten splits",
        partial(our_steps, model, recipe),
        {"GPyTorch, split by split": partial(plain_steps, baseline)},
        target=10,
    )


OUR_SVGP, THEIR_SVGP = partial(ours, "power", "svgp", 100), _schedule("power", plain.SVGP, 100)
ROWS = {
    "svgp": Row("svgp on power, M = 100", OUR_SVGP, THEIR_SVGP, target=100),
    "collapsed": Row(
        "The same",
        OUR_SVGP,
        {"GPyTorch, collapsed bound": partial(collapsed, "power", 100)},
        target=2,
    ),
    "command": Row("The same, as a whole `gp --json`", our_command, THEIR_SVGP, target=60),
    "batgp-5": _batgp(5),
    "batgp-100": _batgp(100),
    "splits-svgp": _ten_splits("svgp", "thesis", plain.SVGP),
    "splits-tgp": _ten_splits("tgp", "tuned", plain.TGP),
    "dgp2": Row(
        "dgp2 on energy, M = 100",
        partial(ours, "energy", "dgp2", 100),
        _schedule("energy", plain.DGP2, 100, in_full=True),  # as no NLL is published for it
        target=5,
        rounds=1,
    ),
}
