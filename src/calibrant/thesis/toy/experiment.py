"""The toy problem's fits: the whole published grid for `calibrant toy`, or one for a study."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from calibrant.data.predictions import Logits
from calibrant.experiments.stages import Outcome
from calibrant.metrics import Categorical, accuracy, ece, ece_floor, nll
from calibrant.nn.tensors import seeded
from calibrant.runtime.progress import logger
from calibrant.thesis.toy.inference import METHODS, Predictor
from calibrant.thesis.toy.problem import (
    PRIOR_VARIANCES,
    Architecture,
    draw_problem,
    plane,
    true_log_probs,
)

METRICS = (accuracy, ece, ece_floor, nll)
Fits = dict[tuple[str, Architecture | None], Predictor]  # by method and model; the truth has none


@dataclass(frozen=True)
class Experiment:
    train: tuple[Tensor, Tensor]
    test: tuple[Tensor, Tensor]
    fits: Fits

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
        train, test = draw_problem()
        fit_seed = int(torch.randint(2**31, ()))
    fits: Fits = {("truth", None): Predictor(true_log_probs)}
    grid = list(product(hidden, PRIOR_VARIANCES, METHODS))
    for number, (units, variance, method) in enumerate(grid, 1):
        logger.info("%d of %d: %s, %d hidden units", number, len(grid), method, units)
        model = Architecture(units, variance)
        with seeded(fit_seed):
            fits[method, model] = METHODS[method](model, *train, steps)
    return Experiment(train, test, fits)


def fit_toy(*, method: str, hidden: int, prior_variance: float, steps: int, seed: int) -> Outcome:
    """Fit one model to the toy problem, and predict its test points and the plane around them."""
    with seeded(0):
        train, (x, y) = draw_problem()
    with seeded(seed):
        fit = METHODS[method](Architecture(hidden, prior_variance), *train, steps)

    def predicted(points: Tensor, split: str, labels: np.ndarray) -> Logits:
        splits = np.full(len(points), split)
        return Logits(np.arange(len(points)), splits, labels, fit.log_probs(points).numpy())

    grid = plane()
    files = {
        "logits.parquet": predicted(x, "test", y.numpy()),
        "plane.parquet": predicted(grid, "plane", np.zeros(len(grid), np.int64)),
    }
    return Outcome(files, fit.diagnostics)
