"""Gaussian processes, on split 1 of the thesis's data sets."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from benchmarks import plain_gpytorch as plain
from benchmarks.harness import Options, Row, Timing, seconds_for
from calibrant.data.splits import table_split
from calibrant.metrics import nll
from calibrant.registry import create
from calibrant.studies.published import published_settings

THESIS_STEPS = 15_000
ITERATIONS = 150  # of L-BFGS


@dataclass(frozen=True)
class Split:
    x: np.ndarray
    y: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray

    @classmethod
    def of(cls, dataset: str, options: Options) -> "Split":
        table = create("dataset", {"name": dataset, "data_dir": options.data_dir})
        rows = table_split(table, 1)
        return cls(*(values[own] for own in rows for values in (table.inputs, table.targets)))

    def standardised(self, x: np.ndarray, y: np.ndarray) -> tuple[Tensor, Tensor]:
        pairs = (x, self.x), (y, self.y)
        inputs, targets = (torch.tensor((v - own.mean(0)) / own.std(0)) for v, own in pairs)
        return inputs, targets

    @torch.no_grad()
    def nll(self, log_density: Callable[[Tensor, Tensor], Tensor]) -> float:
        """In the target's own units."""
        test = self.standardised(self.x_test, self.y_test)
        return math.log(self.y.std()) - log_density(*test).mean().item()


def ours(dataset: str, model: str, inducing: int, options: Options) -> Timing:
    data, settings = Split.of(dataset, options), published_settings(dataset, model)
    fit = create("gp", settings | {"name": model, "inducing": inducing})
    torch.optim.SGD([torch.zeros(1)])  # whose first use imports more of torch, for either side
    seconds = seconds_for(lambda: fit.fit(data.x, data.y))
    return Timing(seconds, nll(fit.predict_distribution(data.x_test), data.y_test))


def by_schedule(
    dataset: str, model: type[plain.Variational], inducing: int, in_full: bool, options: Options
) -> Timing:
    torch.manual_seed(0)
    data = Split.of(dataset, options)
    x, y = data.standardised(data.x, data.y)
    fit = model(plain.centres(x, inducing))
    step = fit.stepper(x, y)
    if not (in_full or options.in_full):
        return Timing(THESIS_STEPS * seconds_for(step, 30, warm_up=5), is_extrapolated=True)
    seconds = seconds_for(lambda: [step() for _ in range(THESIS_STEPS)])
    return Timing(seconds, data.nll(fit.log_density))


def collapsed(dataset: str, inducing: int, options: Options) -> Timing:
    data = Split.of(dataset, options)
    x, y = data.standardised(data.x, data.y)
    fit = plain.Collapsed(plain.centres(x, inducing), x, y)
    torch.optim.SGD([torch.zeros(1)])
    return Timing(seconds_for(lambda: fit.fit(ITERATIONS)), data.nll(fit.log_density))


def _against_the_schedule(
    dataset: str, model: str, baseline: type, inducing: int, target: float, in_full: bool = False
) -> Row:
    theirs = partial(by_schedule, dataset, baseline, inducing, in_full)
    work = f"{model} on {dataset}, M = {inducing}"
    own = partial(ours, dataset, model, inducing)
    return Row(work, own, {"GPyTorch, thesis schedule": theirs}, target)


ROWS = {
    "svgp": _against_the_schedule("power", "svgp", plain.SVGP, 100, target=100),
    "collapsed": Row(
        "svgp on power, M = 100",
        partial(ours, "power", "svgp", 100),
        {"GPyTorch, collapsed bound": partial(collapsed, "power", 100)},
        target=2,
    ),
    "batgp-5": _against_the_schedule("power", "batgp", plain.BATGP, 5, target=20),
    "batgp-100": _against_the_schedule("power", "batgp", plain.BATGP, 100, target=20),
    # No NLL is published for this one, so its baseline must run to the end.
    "dgp2": _against_the_schedule("energy", "dgp2", plain.DGP2, 100, target=5, in_full=True),
}
