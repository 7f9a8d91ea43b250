"""Prepared data sets, as safetensors."""

import json
import math
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from calibrant.data import Images, Table
from calibrant.data.containers import PixelStream
from calibrant.store.files import atomic_file, write_atomically
from calibrant.store.formats import METADATA_KEY, DamagedFile, check_header, header

# A safetensors file is the length of its index, the index as JSON, and then the arrays' bytes.
INDEX_LENGTH = struct.Struct("<Q")
DTYPES = {"int64": "I64", "bool": "BOOL", "uint8": "U8"}


def write_dataset(path: Path, dataset: Images | Table) -> None:
    """Images go to the file one by one, so they need not fit in memory."""
    if isinstance(dataset, Images):
        with atomic_file(path) as file:
            _write_images(file, dataset)
        return
    arrays = {
        name: np.ascontiguousarray(value)
        for name, value in vars(dataset).items()
        if isinstance(value, np.ndarray)
    }
    stamp = header("table") | {
        "classes": list(map(str, dataset.classes)),
        "folds": int(dataset.folds),
        "unscaled": list(map(int, dataset.unscaled)),
        "dates": list(map(int, dataset.dates)),
    }
    if dataset.timeless:
        stamp["timeless"] = True
    write_atomically(path, safetensors.numpy.save(arrays, {METADATA_KEY: json.dumps(stamp)}))


def read_dataset(path: Path) -> Images | Table:
    return read_images(path) if _opened(path)[0]["format"] == "images" else read_table(path)


def read_images(path: Path) -> Images:
    """The pixels stay in the file, behind a read-only memory map."""
    found, arrays = _opened(path, "labels", "is_test", "groups")
    return Images(_mapped_pixels(path), classes=tuple(found.get("classes", ())), **arrays)


def read_table(path: Path) -> Table:
    found, arrays = _opened(path, "inputs", "targets", "groups", "is_test", "times")
    return Table(
        classes=tuple(found.get("classes", ())),
        folds=found.get("folds", 0),
        unscaled=tuple(found.get("unscaled", ())),
        dates=tuple(found.get("dates", ())),
        timeless=found.get("timeless", False),
        **arrays,
    )


def _opened(path: Path, *names: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The file's header, and those of the named arrays that it has."""
    try:
        with safe_open(path, "numpy") as file:
            found = json.loads((file.metadata() or {}).get(METADATA_KEY, "null"))
            arrays = {name: file.get_tensor(name) for name in {*names} & {*file.keys()}}
    except (OSError, ValueError, SafetensorError) as error:
        raise DamagedFile(path, error) from None
    check_header(path, found, "images", "table")
    return found, arrays


def _write_images(file: BinaryIO, images: Images) -> None:
    """By hand, since the safetensors library writes only arrays that are whole in memory."""
    columns: dict[str, NDArray] = {"labels": images.labels.astype("<i8")}
    if images.groups is not None:
        columns["groups"] = images.groups.astype("<i8")
    columns["is_test"] = images.is_test  # after the wider types, which keeps them aligned
    stamp = header("images") | {"classes": list(map(str, images.classes))}
    file.write(_index(columns | {"pixels": images.pixels}, stamp))
    file.writelines(column.tobytes() for column in columns.values())

    start, pixels = file.tell(), images.pixels
    rows = pixels.rows() if isinstance(pixels, PixelStream) else enumerate(pixels)
    for row, image in rows:
        file.seek(start + row * image.size)
        file.write(image.tobytes())


def _index(arrays: dict[str, NDArray], stamp: dict[str, Any]) -> bytes:
    index: dict[str, Any] = {"__metadata__": {METADATA_KEY: json.dumps(stamp)}}
    end = 0
    for name, array in arrays.items():
        start, end = end, end + math.prod(array.shape) * array.dtype.itemsize
        dtype, shape = DTYPES[array.dtype.name], list(map(int, array.shape))
        index[name] = {"dtype": dtype, "shape": shape, "data_offsets": [int(start), int(end)]}
    text = json.dumps(index).encode()
    text += b" " * (-len(text) % 8)
    return INDEX_LENGTH.pack(len(text)) + text


def _mapped_pixels(path: Path) -> NDArray[np.uint8]:
    with path.open("rb") as file:
        (length,) = INDEX_LENGTH.unpack(file.read(INDEX_LENGTH.size))
        entry = json.loads(file.read(length))["pixels"]
        offset = file.tell() + entry["data_offsets"][0]
    return np.memmap(path, np.uint8, "r", offset, tuple(entry["shape"]))
