"""The one reader of users' arrays: npy, npz, safetensors, and tensors from `torch.save`."""

import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from pickle import UnpicklingError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from calibrant.data.formats.limits import require_size, require_values
from calibrant.data.formats.unpack import opened_zip, parsing, read_bytes
from calibrant.errors import InputError, within

Arrays = dict[str, NDArray | None]  # None stands for Python objects: a pickle, and never opened
ALONE = ""  # the name of an array that is the whole of its file

# A zip is known by the name of its first member, which even a truncated file has.
NPZ = re.compile(rb"(?s)PK\x05\x06|PK\x03\x04.{26,200}?\.npy")
TORCH = re.compile(rb"(?s)PK\x03\x04.{26,300}?/data\.pkl|\x80.{1,10}\x8a\nl\xfc\x9cF\xf9 j\xa8P")
SAFETENSORS = re.compile(rb"(?s).{4}\0{4}\{")
PICKLE = re.compile(rb"\x80[\x02-\x05]")
CONVERSION = (
    "Pickles are never opened, as they can run code. If you trust this one, load it yourself, and "
    "save its arrays with numpy.savez(path, logits=..., labels=...) or its table with to_parquet."
)
BFLOAT16 = np.dtype("V2")  # NumPy has no such type, and stores JAX's as two bare bytes


def read_arrays(content: bytes) -> Arrays | None:
    """By name, or None if the content is in no format of arrays."""
    if content.startswith(npy.MAGIC_PREFIX):
        with parsing("npy"):
            array = _npy(io.BytesIO(content), "it")
        if array is None:
            raise InputError(f"it holds Python objects. {CONVERSION}")
        return {name: array[name] for name in array.dtype.names or ()} or {ALONE: array}
    if TORCH.match(content):
        with parsing("torch"):
            return _torch(content)
    if NPZ.match(content):
        with parsing("npz"):
            return _npz(content)
    if SAFETENSORS.match(content):
        with parsing("safetensors"):
            return _safetensors(content)
    if PICKLE.match(content):
        raise InputError(f"it is a pickle. {CONVERSION}")
    return None


def read_array(path: Path) -> NDArray:
    """The array of a file that has only one."""
    with within(path):
        arrays = list((read_arrays(read_bytes(path)) or {}).values())
        if len(arrays) != 1 or arrays[0] is None:
            raise InputError("it is not a single array. Save one with numpy.save.")
    return arrays[0]


def as_text(values: NDArray) -> list[str]:
    if values.dtype.kind == "S":
        return [cell.decode(errors="replace") for cell in values.ravel()]
    return list(map(str, values.ravel()))


def _npy(file: IO[bytes], name: str) -> NDArray | None:
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        return None
    _require_shape(shape, name)
    file.seek(0)
    return _widened(npy.read_array(file, allow_pickle=False))


def _npz(content: bytes) -> Arrays:
    arrays = {}
    with opened_zip(io.BytesIO(content)) as archive:
        for member in (member for member in archive.namelist() if member.endswith(".npy")):
            name = member.removesuffix(".npy")
            with archive.open(member) as file:
                arrays[name] = _npy(file, name)
    return arrays


def _safetensors(content: bytes) -> Arrays:
    """`safetensors.numpy` would refuse bfloat16."""
    from safetensors import deserialize

    arrays: Arrays = {}
    for name, stored in sorted(deserialize(content), key=lambda pair: pair[0]):
        _require_shape(stored["shape"], name)
        if plain := re.fullmatch(r"([FIU])(\d+)", stored["dtype"]):
            dtype = np.dtype(f"<{plain[1].lower()}{int(plain[2]) // 8}")
        elif (known := {"BF16": BFLOAT16, "BOOL": np.dtype(bool)}.get(stored["dtype"])) is not None:
            dtype = known
        else:
            raise InputError(f"{name} is of type {stored['dtype']}. Save it as float32.")
        arrays[name] = _widened(np.frombuffer(stored["data"], dtype).reshape(stored["shape"]))
    return arrays


def _torch(content: bytes) -> Arrays:
    if content.startswith(b"PK"):
        opened_zip(io.BytesIO(content)).close()
    import torch  # only here, as it takes seconds

    try:
        saved = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    except UnpicklingError:
        raise InputError(f"it holds more than tensors, lists and text. {CONVERSION}") from None
    arrays: Arrays = {}
    for name, value in _leaves(saved):
        if isinstance(value, torch.Tensor):
            _require_shape(value.shape, name or "it")
            is_narrow = value.is_floating_point() and value.itemsize < 4
            arrays[name] = (value.float() if is_narrow else value).numpy(force=True)
        else:
            arrays[name] = np.array(value) if _is_plain(value) else None
    return arrays


def _leaves(saved: Any, name: str = ALONE, depth: int = 2) -> Iterator[tuple[str, Any]]:
    """{"val": {"logits": z}} gives val_logits. The items of a tuple are called 0, 1 and so on."""
    if name == ALONE and isinstance(saved, list | tuple) and not _is_plain(saved):
        saved = dict(enumerate(saved))
    if depth and isinstance(saved, Mapping):
        for key, value in saved.items():
            yield from _leaves(value, f"{name}_{key}" if name else str(key), depth - 1)
    else:
        yield name, saved


def _is_plain(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return all(isinstance(item, int | float | str) for item in items)


def _require_shape(shape: Sequence[int], name: str) -> None:
    rows, columns, *_ = (*shape, 1, 1)
    require_size(rows, columns, name)
    require_values(math.prod(shape), name)


def _widened(array: NDArray) -> NDArray:
    """A bfloat16 is the upper half of a float32."""
    if array.dtype != BFLOAT16:
        return array
    return np.left_shift(array.view("<u2"), 16, dtype=np.uint32).view(np.float32)
