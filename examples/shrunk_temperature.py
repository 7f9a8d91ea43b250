"""A calibrator with a setting. To rank it, put `plugins: [THIS_FILE]` in config.yaml."""

from dataclasses import dataclass

import numpy as np

from calibrant import register
from calibrant.calibrators import Calibrator, Rows, TemperatureScaling
from calibrant.settings import NonNegative


@register("calibrator", "shrunk_ts", family="scaling")
@dataclass(kw_only=True)
class ShrunkTemperatureScaling(Calibrator):
    """softmax(z / T), with log T shrunk towards 0 when the calibration rows are few.

    Args:
        prior_rows: How many rows the belief that T = 1 is worth.
    """

    prior_rows: NonNegative = 20

    def learn(self, held_out: Rows, train: Rows | None) -> None:
        logits, labels = held_out  # (N, K) and (N,)
        trust = len(labels) / (len(labels) + self.prior_rows)
        self.temperature_ = TemperatureScaling().fit(logits, labels).temperature_ ** trust

    def recalibrate(self, logits: np.ndarray) -> np.ndarray:
        return logits / self.temperature_
