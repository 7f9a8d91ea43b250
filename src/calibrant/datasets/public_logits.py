"""Reading a public set of logits from its publisher's files, as its description says."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data.predictions import Logits
from calibrant.datasets.raw_files import RawFile, opened
from calibrant.datasets.tables.applications import r_frame

READERS = {  # each gives an array, or arrays by name
    ".npy": np.load,
    ".npz": np.load,
    ".csv": pd.read_csv,
    ".pq": pd.read_parquet,
    ".RData": lambda file: r_frame(file.read()),
    "matrix": np.loadtxt,
}


def raw_files(description: dict[str, Any]) -> dict[str, RawFile]:
    """Each is named REPOSITORY/PATH, so a data folder may hold clones of the repositories."""
    files = description["files"].items()
    return {name: RawFile(name, url, f"sha256:{sha256}") for name, (url, sha256) in files}


def read_public(description: dict[str, Any], data_dir: Path | None) -> tuple[Logits, list[Path]]:
    """With the files that were read."""
    contents: dict[str, Any] = {}
    sources: list[Path] = []
    for name, raw in raw_files(description).items():
        with opened(raw, data_dir) as content:
            read: Any = READERS[description.get("layout") or Path(name).suffix]
            contents[name] = read(io.BytesIO(content.only))
            sources += content.sources

    z, y = _logits(description, contents), _labels(description, contents)
    if own := description.get("validation"):
        z, y = np.r_[_logits(own, contents), z], np.r_[(val := _labels(own, contents)), y]
        rows, first_test = np.arange(len(y)), len(val)
    else:
        rows = np.random.RandomState(0).permutation(len(y))[: description.get("rows")]
        first_test = len(rows) // 2
    splits = np.where(np.arange(len(rows)) < first_test, "val", "test")
    return Logits(rows, splits, y[rows], z[rows].astype(np.float32)), sources


def _logits(description: dict[str, Any], contents: dict[str, Any]) -> NDArray:
    """(N, K). A probability of 0 is a rounded one, and becomes half the least of the others."""
    if "logits" in description:
        return _taken(description["logits"], contents)
    p = _taken(description["probs"], contents).astype(float)
    p = np.c_[1 - p, p] if p.ndim == 1 else p
    return np.log(p.clip(p[p > 0].min() / 2))


def _labels(description: dict[str, Any], contents: dict[str, Any]) -> NDArray[np.int64]:
    labels = _taken(description["labels"], contents)
    if other := description.get("positive_if_equal_to"):
        labels = labels == _taken(description["labels"] | {"take": other}, contents)
    if classes := description.get("classes"):
        labels = labels[:, None] == np.array(classes)
    return (labels.argmax(axis=1) if labels.ndim == 2 else labels).astype(np.int64)


def _taken(column: dict[str, Any], contents: dict[str, Any]) -> NDArray:
    content = contents[column["file"]]
    return np.asarray(content[column["take"]] if "take" in column else content)
