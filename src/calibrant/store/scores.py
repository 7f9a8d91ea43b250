"""The tidy score file, of which every table is a view."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from calibrant.store.parquet import read_parquet, write_parquet

SCHEMA = pa.schema(
    {
        "dataset": pa.string(),
        "task": pa.string(),
        "backbone": pa.string(),
        "loss": pa.string(),
        "method": pa.string(),
        "recipe": pa.string(),
        "inducing": pa.int64(),
        "split": pa.int64(),
        "seed": pa.int64(),
        "shift": pa.string(),  # null for the test set itself
        "metric": pa.string(),
        "value": pa.float64(),
        "status": pa.string(),
        "reason": pa.string(),
        "run_id": pa.string(),
        "settings": pa.string(),
    }
)
# What `compare` and `score` write. Each of `minus_ts…` is of the paired difference from `ts`,
# and `difference…` of that from any baseline, such as the first of two files.
COMPARISON_SCHEMA = pa.schema(
    dict.fromkeys(["dataset", "method", "recipe", "metric"], pa.string())
    | dict.fromkeys(["value", "low", "high"], pa.float64())
    | dict.fromkeys(["minus_ts", "minus_ts_low", "minus_ts_high", "cv_nll"], pa.float64())
    | dict.fromkeys(["difference", "difference_low", "difference_high"], pa.float64())
    | {"verdict": pa.string()}
    | {"recommended": pa.bool_(), "status": pa.string(), "reason": pa.string()}
)


def write_scores(path: Path, rows: list[dict[str, Any]]) -> None:
    write_parquet(path, "scores", pa.Table.from_pylist(rows, SCHEMA))


def read_scores(path: Path) -> pd.DataFrame:
    name, table = read_parquet(path, "scores", "comparison")
    if name == "scores" and "shift" not in table.column_names:
        table = table.append_column("shift", pa.nulls(len(table), pa.string()))
    return as_frame(table)


def frame_of(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """As if they had been written and read."""
    return as_frame(pa.Table.from_pylist(rows, SCHEMA))


def as_frame(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
