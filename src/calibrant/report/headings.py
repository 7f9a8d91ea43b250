"""How tables name metrics and methods and show numbers, and which table each metric is in."""

import math
from collections.abc import Mapping

from calibrant.metrics import Estimate
from calibrant.registry.catalogue import Catalogue, Entry

UNITS = {"nll": "nats"}

# A metric that is in none of these is in the main table.
FURTHER_TABLES = {
    "Other calibration errors": (
        "ece_floor", "ece_equal_mass", "ece_classwise", "ece_positive", "ece_smooth", "mmce",
    ),
    "Calibration and refinement": (
        "nll_calibration", "nll_refinement", "brier_calibration", "brier_refinement",
    ),
    "MCE and Brier as in the thesis's tables": ("mce_thesis", "brier_thesis"),
}  # fmt: skip
HIGHER_IS_BETTER = ("accuracy", "auc", "unfamiliar_auroc")
NEITHER_IS_BETTER = ("calibration_p", "coverage", "ece_floor", "width")
UNTABLED = ("calibration_p",)  # which is no score to average or to rank by
MOST_DIGITS = 9  # on either side of the point. Beyond them a number has an exponent.


def heading(metric: Entry) -> str:
    unit = "%" if metric.percent else UNITS.get(metric.name)
    return (metric.title or metric.name) + (f" ({unit})" if unit else "")


def sign_of(metric: Entry) -> int:
    """+1 if higher is better, −1 if lower is, and 0 if neither, or if it is a plug-in's."""
    if metric.is_plugin or metric.name in NEITHER_IS_BETTER:
        return 0
    return 1 if metric.name in HIGHER_IS_BETTER else -1


def by_table(metrics: Mapping[str, Entry]) -> dict[str, list[Entry]]:
    """The metrics of each table that has any, by its title. The main table's is ""."""
    further = {name for names in FURTHER_TABLES.values() for name in names}
    main = [name for name in metrics if name not in {*further, *UNTABLED}]
    main.sort(key=lambda name: metrics[name].family == "regression")  # so that the NLL leads
    tables = {"": tuple(main)} | FURTHER_TABLES
    found = {title: [metrics[n] for n in names if n in metrics] for title, names in tables.items()}
    return {title: entries for title, entries in found.items() if entries}


def full_names(catalogue: Catalogue) -> dict[str, str]:
    """Of the losses, calibrators and GPs that have one."""
    entries = (entry for kind in ("loss", "calibrator", "gp") for entry in catalogue.entries(kind))
    return {entry.name: entry.title for entry in entries if entry.title}


def numeral(value: float, decimals: int, sign: str = "") -> str:
    """With `sign` "+", a positive number has its sign too."""
    if math.isnan(value):
        return "undefined"  # such as the difference of two infinite scores
    if decimals > MOST_DIGITS or abs(value) >= 10**MOST_DIGITS:
        return f"{value:{sign}z.3e}"
    return f"{value:{sign}z.{decimals}f}"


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
