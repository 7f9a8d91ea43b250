import numpy as np
from torch import Tensor

from calibrant.data.predictions import Logits
from calibrant.experiments.stages import Outcome
from calibrant.nn.tensors import seeded
from calibrant.thesis.toy.inference import METHODS
from calibrant.thesis.toy.problem import Architecture, draw_problem, plane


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
