"""Predictions as Parquet."""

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
        columns = {"split": predictions.splits, "label": predictions.labels}
        columns |= {f"logit_{k}": column for k, column in enumerate(predictions.logits.T)}
        write_parquet(path, "logits", pa.table({"row": predictions.rows, **columns}))
        return
    distribution = predictions.distribution
    mixture = distribution.latent if isinstance(distribution, Warped) else distribution
    columns = {"row": predictions.rows, "target": predictions.targets}
    table = pa.table(columns | {name: list(getattr(mixture, name)) for name in MIXTURE_COLUMNS})
    if isinstance(distribution, Warped):
        for name in WARP_COLUMNS:  # one warp serves every row, and is written in the first
            cells = [getattr(distribution, name)] + [None] * (len(table) - 1)
            table = table.append_column(name, pa.array(cells))
    write_parquet(path, "warped" if isinstance(distribution, Warped) else "mixtures", table)


def read_predictions(path: Path) -> Logits | Mixtures:
    name, table = read_parquet(path, "logits", "mixtures", "warped")
    columns = {column: table[column].to_numpy() for column in table.column_names}
    if name != "logits":
        mixture = GaussianMixture(*(np.stack(columns[column]) for column in MIXTURE_COLUMNS))
        warp = [columns[column][0] for column in WARP_COLUMNS if name == "warped"]
        distribution = Warped(mixture, *warp) if warp else mixture
        return Mixtures(columns["row"], columns["target"], distribution)
    classes = sum(column.startswith("logit_") for column in columns)
    logits = np.column_stack([columns[f"logit_{k}"] for k in range(classes)])
    return Logits(columns["row"], columns["split"].astype(str), columns["label"], logits)
