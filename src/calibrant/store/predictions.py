"""Predictions as Parquet."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from calibrant.data.predictions import Logits, Mixtures
from calibrant.metrics import GaussianMixture
from calibrant.store.parquet import read_parquet, write_parquet

MIXTURE_COLUMNS = ("weights", "means", "scales")


def write_predictions(path: Path, predictions: Logits | Mixtures) -> None:
    if isinstance(predictions, Logits):
        columns = {"split": predictions.splits, "label": predictions.labels}
        columns |= {f"logit_{k}": column for k, column in enumerate(predictions.logits.T)}
        write_parquet(path, "logits", pa.table({"row": predictions.rows, **columns}))
    else:
        lists = {name: list(getattr(predictions.distribution, name)) for name in MIXTURE_COLUMNS}
        table = pa.table({"row": predictions.rows, "target": predictions.targets, **lists})
        write_parquet(path, "mixtures", table)


def read_predictions(path: Path) -> Logits | Mixtures:
    name, table = read_parquet(path, "logits", "mixtures")
    columns = {column: table[column].to_numpy() for column in table.column_names}
    if name == "mixtures":
        mixture = GaussianMixture(*(np.stack(columns[column]) for column in MIXTURE_COLUMNS))
        return Mixtures(columns["row"], columns["target"], mixture)
    classes = sum(column.startswith("logit_") for column in columns)
    logits = np.column_stack([columns[f"logit_{k}"] for k in range(classes)])
    return Logits(columns["row"], columns["split"].astype(str), columns["label"], logits)
