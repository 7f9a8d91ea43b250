"""Predictions as Parquet. Each kind has functions of its own, as they count as its runs' code."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from calibrant.data.predictions import Logits, Mixtures
from calibrant.metrics import GaussianMixture, Ranged, Warped
from calibrant.store.parquet import read_parquet, write_parquet

MIXTURE_COLUMNS = ("weights", "means", "scales")
# By format, what is made of the mixture, and by which further columns.
FORMS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "warped": (Warped, ("knots", "values", "zero")),
    "ranged": (Ranged, ("least", "is_whole", "least_width")),
}


def write_predictions(path: Path, predictions: Logits | Mixtures) -> None:
    if isinstance(predictions, Logits):
        write_logits(path, predictions)
    else:
        _write_mixtures(path, predictions)


def read_predictions(path: Path) -> Logits | Mixtures:
    name, table = read_parquet(path, "logits", "mixtures", *FORMS)
    if name == "logits":
        return logits_of(table)
    columns = {column: table[column].to_numpy() for column in table.column_names}
    mixture = GaussianMixture(*(np.stack(columns[column]) for column in MIXTURE_COLUMNS))
    if name in FORMS:
        form, further = FORMS[name]
        mixture = form(mixture, *(columns[column][0] for column in further))
    return Mixtures(columns["row"], columns["target"], mixture)


def write_logits(path: Path, predictions: Logits) -> None:
    columns: dict[str, np.ndarray]
    columns = {"row": predictions.rows, "split": predictions.splits, "label": predictions.labels}
    if predictions.groups is not None:
        columns["group"] = predictions.groups
    if predictions.weights is not None:
        columns["sample_weight"] = predictions.weights
    columns |= {f"logit_{k}": column for k, column in enumerate(predictions.logits.T)}
    write_parquet(path, "logits", pa.table(columns))


def logits_of(table: pa.Table) -> Logits:
    columns = {column: table[column].to_numpy() for column in table.column_names}
    classes = sum(column.startswith("logit_") for column in columns)
    logits = np.column_stack([columns[f"logit_{k}"] for k in range(classes)])
    splits = columns["split"].astype(str)
    groups, weights = columns.get("group"), columns.get("sample_weight")
    return Logits(columns["row"], splits, columns["label"], logits, groups, weights)


def _write_mixtures(path: Path, predictions: Mixtures) -> None:
    distribution = predictions.distribution
    mixture = getattr(distribution, "latent", distribution)
    columns = {"row": predictions.rows, "target": predictions.targets}
    table = pa.table(columns | {name: list(getattr(mixture, name)) for name in MIXTURE_COLUMNS})
    form = next((name for name in FORMS if isinstance(distribution, FORMS[name][0])), None)
    for name in FORMS[form][1] if form else ():  # each serves every row, and is in the first
        cells = [getattr(distribution, name)] + [None] * (len(table) - 1)
        table = table.append_column(name, pa.array(cells))
    write_parquet(path, form or "mixtures", table)
