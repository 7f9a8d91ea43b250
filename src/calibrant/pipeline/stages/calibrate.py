from collections.abc import Callable

from calibrant.calibrators.base import Calibrator
from calibrant.data.predictions import Logits
from calibrant.pipeline.stages import Outcome, learned_numbers


def calibrate(network: Logits, *, method: Callable[[], Calibrator]) -> Outcome:
    """Fit on the validation rows, and predict the test rows without their labels."""
    train, held_out, test = network.of("train"), network.of("val"), network.of("test")
    calibrator = method().fit(held_out.logits, held_out.labels, train=(train.logits, train.labels))
    output = Logits(test.rows, test.splits, test.labels, calibrator.predict_log_proba(test.logits))
    return Outcome({"logits.parquet": output}, learned_numbers(calibrator))
