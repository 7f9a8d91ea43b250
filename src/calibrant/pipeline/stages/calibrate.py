from collections.abc import Callable

from calibrant.calibrators.base import Calibrator
from calibrant.data.predictions import Logits
from calibrant.pipeline.stages import Outcome, learned_numbers


def calibrate(network: Logits, *, method: Callable[..., Calibrator], masks: bool = True) -> Outcome:
    """Fit on the validation rows, and predict the test rows without their labels."""
    train, held_out, test = network.of("train"), network.of("val"), network.of("test")
    own = (train.logits, train.labels) if len(train.rows) else None
    calibrator = method(**({} if masks else {"masks": False}))
    calibrator.fit(held_out.logits, held_out.labels, train=own)
    output = Logits(test.rows, test.splits, test.labels, calibrator.predict_log_proba(test.logits))
    return Outcome({"logits.parquet": output}, learned_numbers(calibrator))
