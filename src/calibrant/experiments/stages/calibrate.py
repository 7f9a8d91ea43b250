import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from calibrant.calibrators.base import Calibrator
from calibrant.data.predictions import Logits
from calibrant.errors import InputError, NumericalFailure
from calibrant.experiments.fit_calibrator import fit_calibrator
from calibrant.experiments.stages import Outcome, learned_numbers
from calibrant.runtime.checkpointing import Checkpoints, checkpointed_in
from calibrant.store.models import serialised


def calibrate(
    network: Logits,
    *,
    method: Callable[..., Calibrator],
    draws: Callable[..., dict[str, Any]] | None = None,
    masks: bool = True,
    checkpoints: Checkpoints | None = None,
) -> Outcome:
    """Fit on the validation rows, and predict them and the test rows without their labels."""
    started = time.perf_counter()
    with checkpointed_in(checkpoints):
        calibrator = fit_calibrator(method, network.of("val"), network.of("train"), masks)
    found = learned_numbers(calibrator) | {"fit_seconds": round(time.perf_counter() - started, 4)}
    if draws:
        found["by_rows"] = draws(network, method, masks)
    predicted = network.of("val", "test")
    output = replace(predicted, logits=calibrator.predict_log_proba(predicted.logits))
    files: dict[str, Any] = {"logits.parquet": output}
    try:
        files["model.safetensors"] = serialised(calibrator)
    except (InputError, NumericalFailure) as refusal:  # only further test sets need it
        found["not_saved"] = str(refusal)
    if hasattr(calibrator, "held_out_ece_"):
        by_draws = enumerate(calibrator.held_out_ece_.tolist(), 1)
        files["curves.parquet"] = [{"draws": draws, "val_ece": ece} for draws, ece in by_draws]
    return Outcome(files, found)


def apply(fitted: Calibrator, network: Logits, *, method: Callable[..., Calibrator]) -> Outcome:
    """The calibrator as it was fitted, on further rows. With `method`, its code is watched."""
    output = replace(network, logits=fitted.predict_log_proba(network.logits))
    return Outcome({"logits.parquet": output})
