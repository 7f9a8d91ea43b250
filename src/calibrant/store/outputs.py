"""A run's outputs. The name of each file says what it holds."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from calibrant.store.checksummed import checksummed_bytes, read_checksummed
from calibrant.store.datasets import read_dataset, write_dataset
from calibrant.store.files import write_atomically
from calibrant.store.formats import read_json, write_json
from calibrant.store.models import load, save
from calibrant.store.parquet import read_parquet, write_parquet
from calibrant.store.predictions import read_predictions, write_predictions


def write_output(path: Path, content: Any) -> None:
    match path.name:
        case "data.safetensors":
            write_dataset(path, content)
        case "network.safetensors":  # arrays by name
            write_atomically(path, checksummed_bytes("network", content))
        case "model.safetensors" if isinstance(content, bytes):
            write_atomically(path, content)
        case "model.safetensors":
            save(content, path)
        case "curves.parquet":  # a dictionary for each point
            write_parquet(path, "curves", pa.Table.from_struct_array(pa.array(content)))
        case "search.json":
            write_json(path, "search", content)
        case _:
            write_predictions(path, content)


def read_output(path: Path) -> Any:
    match path.name:
        case "data.safetensors":
            return read_dataset(path)
        case "network.safetensors":
            return read_checksummed(path, "network")[1]
        case "model.safetensors":
            return load(path)
        case "curves.parquet":
            return read_parquet(path, "curves")[1].to_pylist()
        case "search.json":
            return read_json(path, "search")
        case _:
            return read_predictions(path)
