"""Fitted calibrators, as safetensors: the arrays as tensors, and all else as JSON beside them."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

import calibrant
from calibrant import registry
from calibrant.calibrators.base import Calibrator
from calibrant.data.outputs import Outputs, numbered
from calibrant.errors import InputError, within
from calibrant.store.files import write_atomically
from calibrant.store.formats import METADATA_KEY, DamagedFile, check_header, header

ARRAY = "__array__"  # the key under which the JSON names a tensor
REMEDY = "Give a file that `calibrant fit` or `compare` wrote, and copy it whole."

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Saved:
    calibrator: Calibrator
    kind: str | None  # of the scores in the file that it was fitted to, if it was
    classes: tuple[str, ...]


def save(calibrator: Calibrator, path: str | PathLike[str]) -> None:
    """Write a fitted calibrator to one file, for `load` and for `calibrant apply`."""
    write_atomically(Path(path), serialised(calibrator))


def load(path: str | PathLike[str]) -> Calibrator:
    """Read a saved calibrator, on the CPU. A plug-in's class must have been imported already."""
    return read_model(Path(path), lambda name: registry.load("calibrator", name)).calibrator


def serialised(calibrator: Calibrator, fitted_to: Outputs | None = None) -> bytes:
    method = registry.name_of("calibrator", type(calibrator))
    if method is None or not hasattr(calibrator, "n_classes_"):
        step = "Register its class" if method is None else "Call fit"
        raise InputError(f"this {type(calibrator).__name__} cannot be saved. {step} first.")
    settings = {field.name: getattr(calibrator, field.name) for field in fields(calibrator)}
    del settings["device"]
    arrays: Arrays = {}
    model: dict[str, Any] = {"method": method, "settings": settings, "state": calibrator.state()}
    model["kind"] = fitted_to.kind if fitted_to else None
    model["classes"] = fitted_to.classes if fitted_to else numbered(calibrator.n_classes_)
    content = _pack(model, method, arrays)
    stamp = header("calibrator") | {"calibrant": calibrant.__version__, "model": content}
    stamp["sha256"] = _digest(content, arrays)
    return safetensors.numpy.save(arrays, {METADATA_KEY: json.dumps(stamp)})


def read_model(path: Path, class_of: Callable[[str], Callable[..., Calibrator]]) -> Saved:
    try:
        with safe_open(path, "numpy") as file:
            stamp = json.loads((file.metadata() or {}).get(METADATA_KEY, "null"))
        check_header(path, stamp, "calibrator")
        arrays = safetensors.numpy.load_file(path)
    except DamagedFile as error:
        raise DamagedFile(path, error.reason, REMEDY) from None
    except (OSError, json.JSONDecodeError, SafetensorError) as error:
        raise DamagedFile(path, error, REMEDY) from None
    if _digest(stamp.get("model"), arrays) != stamp.get("sha256"):
        raise DamagedFile(path, "it has changed since it was written", REMEDY)
    model = _unpack(stamp["model"], arrays)
    with within(path):
        calibrator = class_of(model["method"])(**model["settings"])
    calibrator.restore(model["state"])
    return Saved(calibrator, model["kind"], tuple(model["classes"]))


def _pack(value: Any, name: str, arrays: Arrays) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays[name] = np.array(value, order="C")
        return {ARRAY: name}
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: _pack(item, f"{name}/{key}", arrays) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_pack(item, f"{name}/{index}", arrays) for index, item in enumerate(value)]
    plain = value.item() if isinstance(value, np.generic) else value
    if not isinstance(plain, int | float | str | None):
        raise InputError(
            f"{name} is a {type(value).__name__}, which cannot be saved. Have the calibrator's "
            "`state` and `restore` convert it to and from numbers, text and arrays."
        )
    return plain


def _unpack(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, list):
        return [_unpack(item, arrays) for item in value]
    if isinstance(value, dict):
        return (
            arrays[value[ARRAY]]
            if ARRAY in value
            else {k: _unpack(v, arrays) for k, v in value.items()}
        )
    return value


def _digest(content: Any, arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(content).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()
