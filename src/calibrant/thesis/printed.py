"""The published figures, with the errata and the reasons why some cannot be compared with ours."""

import csv
from functools import cache
from typing import Any

from calibrant.config.yaml_files import read_yaml
from calibrant.report.grid import Measure, Published
from calibrant.studies.summaries import PUBLISHED

UNITS = {"percent": 100, "x100": 100, "thousands": 1e-3}  # printed ones in one of ours
THEIR_NAMES = {
    "accuracy": "acc",
    "mce_thesis": "mce_weighted",
    "brier_thesis": "brier_per_class",
    "parameters": "n_params",
    "arc_mixup": "arc+mixup",
    "mmce_mixup": "mmce+mixup",
    "arc_validation": "arc-on-valid",
    "point estimate": "linear-point",
    "bayes_linear": "linear-mfvilr",
    "ne": "ne-decoupled",
    "ensemble": "ne",
    "mc_dropout": "mc-dropout",
}


def printed(
    table: str, dataset: str, method: str, measure: Measure, backbone: str = "", **setting: Any
) -> Published | None:
    """The figure whose `setting` includes ours, if one was published. Names are ours."""
    key = {"table": table, "dataset": dataset, "method": method, "metric": measure.name}
    key |= {field: THEIR_NAMES.get(key[field], key[field]) for field in ("method", "metric")}
    wanted = {
        f"{name}={v if isinstance(v, str) else format(v, 'g')}" for name, v in setting.items()
    }
    for row in _figures().get(tuple(key.values()), []):
        its_backbone = row["backbone"].replace("-29-", "29_").replace("x10", "_10").replace("-", "")
        if backbone in ("", its_backbone) and wanted <= set(row["setting"].split(";")):
            scale = UNITS.get(row["unit"], 1)
            value = float(row["value"]) / scale
            text = row["value"] if scale == measure.scale else measure.text(value)
            return Published(value, text, _remark("caveats", key), _remark("errata", key))
    return None


def _remark(kind: str, key: dict[str, str]) -> str:
    applying = (
        remark["text"]
        for remark in _remarks()[kind]
        if all(value in remark.get(field, [value]) for field, value in key.items())
    )
    return next(applying, "")


@cache
def _remarks() -> dict[str, Any]:
    return read_yaml(PUBLISHED / "remarks.yaml")


@cache
def _figures() -> dict[tuple[str, ...], list[dict[str, str]]]:
    figures: dict[tuple[str, ...], list[dict[str, str]]] = {}
    for path in sorted(PUBLISHED.glob("*.csv")):
        for row in csv.DictReader(path.read_text(encoding="utf-8").splitlines()):
            key = tuple(row[field] for field in ("table", "dataset", "method", "metric"))
            figures.setdefault(key, []).append(row)
    return figures
