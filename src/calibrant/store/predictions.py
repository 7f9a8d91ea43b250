"""Predictions as Parquet. Each kind has functions of its own, as they count as its runs' code."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from calibrant.data.predictions import Logits, Mixtures
from calibrant.metrics import GaussianMixture, Warped
from calibrant.store.parquet import read_parquet, write_parquet

MIXTURE_COLUMNS = ("weights", "means", "scales")
WARP_COLUMNS = ("knots", "values", "zero")


def write_predictions(path: Path, predictions: Logits | Mixtures) -> None:
    if isinstance(predictions, Logits):
        write_logits(path, predictions)
    else:
        _write_mixtures(path, predictions)


def read_predictions(path: Path) -> Logits | Mixtures:
    name, table = read_parquet(path, "logits", "mixtures", "warped")
    if name == "logits":
        return logits_of(table)
    columns = {column: table[column].to_numpy() for column in table.column_names}
    mixture = GaussianMixture(*(np.stack(columns[column]) for column in MIXTURE_COLUMNS))
    warp = [columns[column][0] for column in WARP_COLUMNS if name == "warped"]
    return Mixtures(columns["row"], columns["target"], Warped(mixture, *warp) if warp else mixture)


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
    mixture = distribution.latent if isinstance(distribution, Warped) else distribution
    columns = {"row": predictions.rows, "target": predictions.targets}
    table = pa.table(columns | {name: list(getattr(mixture, name)) for name in MIXTURE_COLUMNS})
    if isinstance(distribution, Warped):
        for name in WARP_COLUMNS:  # one warp serves every row, and is written in the first
            cells = [getattr(distribution, name)] + [None] * (len(table) - 1)
            table = table.append_column(name, pa.array(cells))
    write_parquet(path, "warped" if isinstance(distribution, Warped) else "mixtures", table)
