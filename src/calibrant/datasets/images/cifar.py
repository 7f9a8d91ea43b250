"""CIFAR-10 and CIFAR-100 (Krizhevsky 2009), from the Python archive or the binary one."""

import io
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.data.containers import Images
from calibrant.datasets.images.archives import contents, sources
from calibrant.datasets.raw_files import RawFile, located, verify
from calibrant.registry import register

CIFAR10 = RawFile(
    "cifar-10-python.tar.gz",
    "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz",
    "md5:c58f30108f718f92721af3b95e74349a",
    aliases=("cifar-10-binary.tar.gz",),
    unpacked=("cifar-10-batches-py/test_batch", "cifar-10-batches-bin/test_batch.bin"),
    repackable=True,
)
CIFAR100 = RawFile(
    "cifar-100-python.tar.gz",
    "https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz",
    "md5:eb9058c3a382ffc7106e4002c42a8d85",
    aliases=("cifar-100-binary.tar.gz",),
    unpacked=("cifar-100-python/test", "cifar-100-binary/test.bin"),
    repackable=True,
)
# None is recorded for CIFAR-100's binary files, which have their images counted instead.
CHECKSUMS = {
    "data_batch_1": "md5:c99cafc152244af753f735de768cd75f",
    "data_batch_2": "md5:d4bba439e000b95fd0a9bffe97cbabec",
    "data_batch_3": "md5:54ebc095f3ab1f0389bbae665268c751",
    "data_batch_4": "md5:634d18415352ddfa80567beed471001a",
    "data_batch_5": "md5:482c414d41f54cd18b22e5b47cb7c3cb",
    "test_batch": "md5:40351d587109b95175f43aff81a1287e",
    "data_batch_1.bin": "md5:5dd7e06a14cb22eb9f671a540d1b7c25",
    "data_batch_2.bin": "md5:5ea93a67294ea407fff1d09f752e9692",
    "data_batch_3.bin": "md5:942cd6a4bcdd0dd3c604fbe906cb4421",
    "data_batch_4.bin": "md5:ae636b3ba5c66a11e91e8cb52e771fcb",
    "data_batch_5.bin": "md5:53f37980c15c3d472c316c40844f3f0d",
    "test_batch.bin": "md5:803d5f7f4d78ea53de84dbe85f74fb6d",
    "train": "md5:16019d7e3df5f24257cddd939b257f8d",
    "test": "md5:f0ef6b0ae62326f3e7ffdfab6717acfc",
    "meta": "md5:7973b15100ade9c7d40fb424638fde48",
}
TEN_CLASSES = (
    "airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck",
)  # fmt: skip
TRAINING_ROWS, TEST_ROWS = 50_000, 10_000
IMAGE_BYTES = 3 * 32 * 32

Batch = tuple[NDArray[np.uint8], NDArray[np.integer]]  # (N, IMAGE_BYTES) and (N,)


@register("dataset", "cifar10", family="images")
def cifar10(*, data_dir: Path | None = None) -> Images:
    """60 000 photographs of 32 x 32, in 10 classes."""
    names = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    with located(CIFAR10, data_dir) as path:
        if "-bin" in path.name:
            files = _verified(path, [f"{name}.bin" for name in names])
            batches = [_records(content, label_bytes=1) for content in files.values()]
        else:
            files = _verified(path, names)
            batches = [_pickled(content, "labels") for content in files.values()]
        return _joined(batches, TEN_CLASSES, sources(path, files))


@register("dataset", "cifar100", family="images")
def cifar100(*, data_dir: Path | None = None) -> Images:
    """60 000 photographs of 32 x 32, in the 100 fine classes."""
    with located(CIFAR100, data_dir) as path:
        if "-bin" in path.name:
            files = _verified(path, ["train.bin", "test.bin", "fine_label_names.txt"])
            batches = [_records(files[name], label_bytes=2) for name in ("train.bin", "test.bin")]
            classes = files["fine_label_names.txt"].decode().split()
        else:
            files = _verified(path, ["train", "test", "meta"])
            batches = [_pickled(files[name], "fine_labels") for name in ("train", "test")]
            classes = _unpickle(files["meta"])["fine_label_names"]
        return _joined(batches, classes, sources(path, files))


def _verified(path: Path, names: list[str]) -> dict[str, bytes]:
    files = dict(contents(path, names))
    for name in names:
        verify(files[name], CHECKSUMS.get(name, ""), f"{name}'s")
    return {name: files[name] for name in names}


def _records(content: bytes, label_bytes: int) -> Batch:
    """Each image follows its label, or its coarse and fine labels."""
    records = np.frombuffer(content, np.uint8).reshape(-1, label_bytes + IMAGE_BYTES)
    return records[:, label_bytes:], records[:, label_bytes - 1]


def _pickled(content: bytes, labels: str) -> Batch:
    batch = _unpickle(content)
    return batch["data"], np.array(batch[labels])


def _joined(batches: list[Batch], classes: Sequence[str], files: tuple[Path, ...]) -> Images:
    """The last batch is the test set."""
    pixels, labels = (np.concatenate(parts) for parts in zip(*batches, strict=True))
    tested = len(batches[-1][1])
    if (len(labels) - tested, tested) != (TRAINING_ROWS, TEST_ROWS):
        raise ValueError(
            f"it has {len(labels) - tested} training and {tested} test images, "
            f"not {TRAINING_ROWS} and {TEST_ROWS}"
        )
    return Images(
        pixels.reshape(-1, 3, 32, 32),
        labels.astype(np.int64),
        np.arange(len(labels)) >= TRAINING_ROWS,
        classes=tuple(classes),
        sources=files,
    )


def _unpickle(content: bytes) -> dict[str, Any]:
    try:
        return _ArraysOnly(io.BytesIO(content), encoding="latin-1").load()  # from Python 2
    except pickle.UnpicklingError as error:
        raise ValueError(error) from None


class _ArraysOnly(pickle.Unpickler):
    """A pickle can call only what `find_class` gives it, and this gives what builds an array."""

    ALLOWED = {
        ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
        ("numpy", "ndarray"): np.ndarray,
        ("numpy", "dtype"): np.dtype,
    }

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in self.ALLOWED:
            raise ValueError(f"its pickle asks for {module}.{name}, which is not allowed")
        return self.ALLOWED[module, name]
