"""Every method on every model of the published grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import torch
from torch import Tensor

from calibrant.metrics import Categorical, accuracy, ece, ece_floor, nll
from calibrant.nn.tensors import seeded
from calibrant.runtime.progress import logger
from calibrant.thesis.toy import problem
from calibrant.thesis.toy.inference import METHODS, Predictor
from calibrant.thesis.toy.problem import Architecture

METRICS = (accuracy, ece, ece_floor, nll)


@dataclass(frozen=True)
class Experiment:
    train: tuple[Tensor, Tensor]
    test: tuple[Tensor, Tensor]
    fits: dict[
        tuple[str, Architecture | None], Predictor
    ]  # by method and model. The truth has no model.

    def rows(self) -> list[dict[str, Any]]:
        """Each fit's names, then its test scores and diagnostics under "values"."""
        x, y = self.test
        rows = []
        for (method, model), fit in self.fits.items():
            prediction = Categorical.from_logits(fit.log_probs(x))
            values = {metric.__name__: metric(prediction, y.numpy()) for metric in METRICS}
            sizes = vars(model) if model else {"hidden": None, "prior_variance": None}
            rows.append({"method": method, **sizes, "values": values | fit.diagnostics})
        return rows


def run_experiment(hidden: Sequence[int], steps: int, seed: int) -> Experiment:
    with seeded(seed):
        train, test = problem.draw_problem()
        fit_seed = int(torch.randint(2**31, ()))
    fits: dict[tuple[str, Architecture | None], Predictor] = {
        ("truth", None): Predictor(problem.true_log_probs)
    }
    grid = list(product(hidden, problem.PRIOR_VARIANCES, METHODS))
    for number, (units, variance, method) in enumerate(grid, 1):
        logger.info("%d of %d: %s, %d hidden units", number, len(grid), method, units)
        model = Architecture(units, variance)
        with seeded(fit_seed):
            fits[method, model] = METHODS[method](model, *train, steps)
    return Experiment(train, test, fits)
