"""A fit as safetensors: its arrays as tensors, all else as JSON, and a checksum of both."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

import calibrant
from calibrant.errors import InputError
from calibrant.store.formats import METADATA_KEY, DamagedFile, check_header, header

ARRAY = "__array__"  # the key under which the JSON names a tensor
REMEDY = "Give a file that `calibrant fit`, `compare` or `gp --save` wrote, and copy it whole."

Arrays = dict[str, np.ndarray]


def checksummed_bytes(name: str, model: dict[str, Any]) -> bytes:
    """A file in the format `name`."""
    arrays: Arrays = {}
    content = _pack(model, model.get("method", name), arrays)
    stamp = header(name) | {"calibrant": calibrant.__version__, "model": content}
    stamp["sha256"] = _digest(content, arrays)
    return safetensors.numpy.save(arrays, {METADATA_KEY: json.dumps(stamp)})


def read_checksummed(path: Path, *expected: str) -> tuple[str, dict[str, Any]]:
    """The name of the file's format, and its model."""
    try:
        with safe_open(path, "numpy") as file:
            stamp = json.loads((file.metadata() or {}).get(METADATA_KEY, "null"))
        name = check_header(path, stamp, *expected)
        arrays = safetensors.numpy.load_file(path)
    except DamagedFile as error:
        raise DamagedFile(path, error.reason, REMEDY) from None
    except (OSError, json.JSONDecodeError, SafetensorError) as error:
        raise DamagedFile(path, error, REMEDY) from None
    if _digest(stamp.get("model"), arrays) == stamp.get("sha256"):
        with suppress(KeyError):  # the checksum does not cover the tensors' names
            return name, _unpack(stamp["model"], arrays)
    raise DamagedFile(path, "it has changed since it was written", REMEDY)


def _pack(value: Any, name: str, arrays: Arrays) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        while name in arrays:  # as when a key has a slash
            name += "'"
        arrays[name] = np.array(value, order="C")
        return {ARRAY: name}
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: _pack(item, f"{name}/{key}", arrays) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_pack(item, f"{name}/{index}", arrays) for index, item in enumerate(value)]
    plain = value.item() if isinstance(value, np.generic) else value
    if not isinstance(plain, int | float | str | None):
        raise InputError(
            f"{name} is a {type(value).__name__}, which cannot be saved. Have the model's "
            "`state` and `restore` convert it to and from numbers, text and arrays."
        )
    return plain


def _unpack(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, list):
        return [_unpack(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if ARRAY in value:
        return arrays[value[ARRAY]]
    return {key: _unpack(item, arrays) for key, item in value.items()}


def _digest(content: Any, arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(content).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()
