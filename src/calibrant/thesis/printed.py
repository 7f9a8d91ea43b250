"""The published figures, with the errata and the reasons why some cannot be compared with ours."""

import csv
from collections.abc import Mapping
from functools import cache
from typing import Any

from calibrant.config.yaml_files import shipped_yaml
from calibrant.report.grid import Measure, Published
from calibrant.studies.summaries import PUBLISHED

UNITS = {"percent": 100, "x100": 100, "thousands": 1e-3}  # printed ones in one of ours
SETTINGS = ("beta", "rows", "hidden units", "prior variance", "inducing")  # among a row's labels
THEIR_TABLES = {"table-toy": "1", "table-power": "example"}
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
    "rows": "split",
    "val": "valid",
    "hidden units": "hidden_units",
    "prior variance": "prior_var",
}


def printed(exhibit: str, labels: Mapping[str, Any], measure: Measure) -> Published | None:
    """The figure that was published for the row with these labels, if any was. Names are ours."""

    def theirs(label: Any) -> str:
        return THEIR_NAMES.get(label, label) if isinstance(label, str) else f"{label:g}"

    key = {
        "table": THEIR_TABLES.get(exhibit, exhibit.removeprefix("table-")),
        "dataset": labels["dataset"],
        "method": theirs(labels.get("method") or labels["loss"]),
        "metric": theirs(measure.name),
    }
    backbone = labels.get("backbone", "")
    wanted = {f"{theirs(name)}={theirs(labels[name])}" for name in SETTINGS if name in labels}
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
        for remark in shipped_yaml(PUBLISHED / "remarks.yaml")[kind]
        if all(value in remark.get(field, [value]) for field, value in key.items())
    )
    return next(applying, "")


@cache
def _figures() -> dict[tuple[str, ...], list[dict[str, str]]]:
    figures: dict[tuple[str, ...], list[dict[str, str]]] = {}
    for path in sorted(PUBLISHED.glob("*.csv")):
        for row in csv.DictReader(path.read_text(encoding="utf-8").splitlines()):
            key = tuple(row[field] for field in ("table", "dataset", "method", "metric"))
            figures.setdefault(key, []).append(row)
    return figures
