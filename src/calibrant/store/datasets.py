"""Prepared data sets, as safetensors."""

import json
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from calibrant.data import Images, Table
from calibrant.store.files import write_atomically
from calibrant.store.formats import METADATA_KEY, DamagedFile, check_header, header


def write_dataset(path: Path, dataset: Images | Table) -> None:
    arrays = {k: np.ascontiguousarray(v) for k, v in vars(dataset).items() if k != "sources"}
    stamp = json.dumps(header("images" if isinstance(dataset, Images) else "table"))
    write_atomically(path, safetensors.numpy.save(arrays, {METADATA_KEY: stamp}))


def read_dataset(path: Path) -> Images | Table:
    try:
        with safe_open(path, "numpy") as file:
            found = json.loads((file.metadata() or {}).get(METADATA_KEY, "null"))
        arrays = safetensors.numpy.load_file(path)
    except (OSError, ValueError, SafetensorError) as error:
        raise DamagedFile(path, error) from None
    if check_header(path, found, "images", "table") == "images":
        return Images(arrays["pixels"], arrays["labels"], arrays["is_test"])
    return Table(arrays["inputs"], arrays["targets"])
