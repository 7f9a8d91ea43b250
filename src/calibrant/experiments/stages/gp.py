from collections.abc import Callable
from typing import Any

from calibrant.data import Table
from calibrant.experiments.fit_table import SplitStack, fit_split
from calibrant.experiments.stages import Outcome, learned_numbers
from calibrant.runtime.checkpointing import Checkpoints
from calibrant.store.models import can_save


def fit_gp(
    table: Table,
    *,
    method: Callable[[], Any],
    predictors: dict[str, Callable[[], Any]],
    split: int,
    checkpoints: Checkpoints | None = None,
    stack: SplitStack | None = None,
) -> Outcome:
    """Each predictor's predictions, and the fit itself if it can be saved."""
    fit = fit_split(table, method, predictors, split, stack, checkpoints)
    files: dict[str, Any] = {"model.safetensors": fit.model} if can_save(fit.model) else {}
    files |= {f"{name}.parquet": each for name, each in fit.predictions.items()}
    found = learned_numbers(fit.model) | {"fit_seconds": fit.fit_seconds}
    found |= {f"{name}_predict_seconds": each for name, each in fit.predict_seconds.items()}
    return Outcome(files, found)
