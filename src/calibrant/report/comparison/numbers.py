"""A score and its interval as text."""

import math

from calibrant.metrics import Estimate
from calibrant.registry.catalogue import Entry
from calibrant.report.headings import numeral


def number(value: float | None, metric: Entry, sign: str = "") -> str:
    if value is None:
        return ""
    if metric.name == "calibration_p":
        return f"{value:.2g}" if value >= 1e-4 else "< 0.0001"
    if metric.percent:
        return numeral(100 * value, 2, sign)
    in_targets_units = metric.family == "regression"  # which may be of any size
    return f"{value:{sign}z.4g}" if in_targets_units else numeral(value, 4, sign)


def interval(estimate: Estimate | None, metric: Entry, sign: str = "") -> str:
    if estimate is None or math.isnan(estimate.low):
        return ""
    return f"[{number(estimate.low, metric, sign)}, {number(estimate.high, metric, sign)}]"
