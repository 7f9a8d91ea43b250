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
    arrays = {
        name: np.ascontiguousarray(value)
        for name, value in vars(dataset).items()
        if isinstance(value, np.ndarray)
    }
    if isinstance(dataset, Images):
        stamp = header("images")
    else:
        stamp = header("table") | {
            "classes": list(map(str, dataset.classes)),
            "folds": int(dataset.folds),
            "unscaled": list(map(int, dataset.unscaled)),
        }
    write_atomically(path, safetensors.numpy.save(arrays, {METADATA_KEY: json.dumps(stamp)}))


def read_dataset(path: Path) -> Images | Table:
    try:
        with safe_open(path, "numpy") as file:
            found = json.loads((file.metadata() or {}).get(METADATA_KEY, "null"))
        arrays = safetensors.numpy.load_file(path)
    except (OSError, ValueError, SafetensorError) as error:
        raise DamagedFile(path, error) from None
    if check_header(path, found, "images", "table") == "images":
        return Images(arrays["pixels"], arrays["labels"], arrays["is_test"])
    return Table(
        arrays["inputs"],
        arrays["targets"],
        groups=arrays.get("groups"),
        is_test=arrays.get("is_test"),
        classes=tuple(found.get("classes", ())),
        folds=found.get("folds", 0),
        unscaled=tuple(found.get("unscaled", ())),
    )
