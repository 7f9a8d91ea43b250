"""Predictions beside the true values, which is all that a metric needs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from calibrant.metrics import Categorical, GaussianMixture
from calibrant.store.parquet import read_parquet, write_parquet

MIXTURE_COLUMNS = ("weights", "means", "scales")


@dataclass(frozen=True)
class Logits:
    """A classifier's output. A calibrator's log-probabilities are logits too."""

    rows: NDArray[np.int64]  # (N,) positions in the data set
    splits: NDArray[np.str_]  # (N,) of "train", "val" and "test"
    labels: NDArray[np.int64]  # (N,)
    logits: NDArray[np.floating]  # (N, K)

    def of(self, *splits: str) -> Self:
        kept = np.isin(self.splits, splits)
        return type(self)(*(column[kept] for column in vars(self).values()))

    def test_set(self) -> tuple[Categorical, NDArray[np.int64]]:
        test = self.of("test")
        return Categorical.from_logits(test.logits), test.labels


@dataclass(frozen=True)
class Mixtures:
    """A regressor's predictive distributions at the test rows."""

    rows: NDArray[np.int64]  # (N,)
    targets: NDArray[np.float64]  # (N,)
    distribution: GaussianMixture

    def test_set(self) -> tuple[GaussianMixture, NDArray[np.float64]]:
        return self.distribution, self.targets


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
