from collections.abc import Callable
from dataclasses import replace
from typing import Any

from calibrant.calibrators.base import Calibrator
from calibrant.data.predictions import Logits
from calibrant.experiments.stages import Outcome, learned_numbers
from calibrant.runtime.checkpointing import Checkpoints, offering


def calibrate(
    network: Logits,
    *,
    method: Callable[..., Calibrator],
    masks: bool = True,
    checkpoints: Checkpoints | None = None,
) -> Outcome:
    """Fit on the validation rows, and predict them and the test rows without their labels."""
    train, held_out, predicted = network.of("train"), network.of("val"), network.of("val", "test")
    own = (train.logits, train.labels) if len(train.rows) else None
    calibrator = method(**({} if masks else {"masks": False}))
    with offering(checkpoints):
        calibrator.fit(held_out.logits, held_out.labels, train=own)
    output = replace(predicted, logits=calibrator.predict_log_proba(predicted.logits))
    files: dict[str, Any] = {"logits.parquet": output}
    if hasattr(calibrator, "held_out_ece_"):
        by_draws = enumerate(calibrator.held_out_ece_.tolist(), 1)
        files["curves.parquet"] = [{"draws": draws, "val_ece": ece} for draws, ece in by_draws]
    return Outcome(files, learned_numbers(calibrator))
