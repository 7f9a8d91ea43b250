"""CIFAR, SVHN and Fashion-MNIST, on small files in their publishers' layouts."""

import gzip
import pickle
import struct
from dataclasses import replace

import numpy as np
import pytest
from scipy.io import savemat

from calibrant.datasets.images import cifar, small
from calibrant.datasets.raw_files import Unavailable
from tests.datasets.archives import md5, write_archive, write_files

ROWS = np.random.default_rng(0).integers(256, size=(12, 3072), dtype=np.uint8)
LABELS = [3, 0, 9, 1, 1, 4, 7, 2, 8, 5, 6, 0]
TEN = [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]
FINE = [f"kind_{n}" for n in range(100)]


def python2(value):
    """The opcodes with which Python 2 and NumPy 1 pickled a value."""
    if isinstance(value, str):
        return python2(value.encode())
    if isinstance(value, bytes):
        return b"T" + struct.pack("<i", len(value)) + value
    if isinstance(value, int):
        return b"J" + struct.pack("<i", value)
    if isinstance(value, list | tuple):
        return b"(" + b"".join(map(python2, value)) + (b"l" if isinstance(value, list) else b"t")
    if isinstance(value, dict):
        return b"(" + b"".join(python2(part) for item in value.items() for part in item) + b"d"
    return (
        b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\0\x85U\1b\x87R(K\1"
        + python2(value.shape)
        + b"cnumpy\ndtype\nU\2u1K\0K\1\x87R(K\3U\1|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\0tb\x89"
        + python2(value.tobytes())
        + b"tb"
    )


def pickled(**value):
    return b"\x80\2" + python2(value) + b"."


def records(rows, coarse=b""):
    return b"".join(coarse + bytes([LABELS[row]]) + ROWS[row].tobytes() for row in rows)


CIFARS = {
    "cifar-10-python": {
        f"cifar-10-batches-py/{name}": pickled(data=ROWS[i : i + 2], labels=LABELS[i : i + 2])
        for name, i in zip(TEN, range(0, 12, 2), strict=True)
    },
    "cifar-10-binary": {
        f"cifar-10-batches-bin/{name}.bin": records([i, i + 1])
        for name, i in zip(TEN, range(0, 12, 2), strict=True)
    },
    "cifar-100-python": {
        "cifar-100-python/meta": pickled(fine_label_names=FINE),
        "cifar-100-python/train": pickled(
            data=ROWS[:10], fine_labels=LABELS[:10], coarse_labels=[19] * 10
        ),
        "cifar-100-python/test": pickled(data=ROWS[10:], fine_labels=LABELS[10:]),
    },
    "cifar-100-binary": {
        "cifar-100-binary/fine_label_names.txt": "\n".join(FINE).encode() + b"\n\n",
        "cifar-100-binary/train.bin": records(range(10), coarse=b"\x13"),
        "cifar-100-binary/test.bin": records([10, 11], coarse=b"\x13"),
    },
}


@pytest.fixture(autouse=True)
def small_cifar(monkeypatch):
    sums = {name.split("/")[1]: md5(c) for files in CIFARS.values() for name, c in files.items()}
    monkeypatch.setattr(cifar, "CHECKSUMS", {name: sums[name] for name in cifar.CHECKSUMS})
    monkeypatch.setattr(cifar, "TRAINING_ROWS", 10)
    monkeypatch.setattr(cifar, "TEST_ROWS", 2)


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize("name", CIFARS)
def test_cifar_has_red_green_and_blue_planes_row_by_row(tmp_path, name, packed):
    write_archive(tmp_path / f"{name}.tar.gz", CIFARS[name], packed)
    images = (cifar.cifar100 if "100" in name else cifar.cifar10)(data_dir=tmp_path)
    assert images.pixels[:, 2, 5, 7].tolist() == ROWS[:, 2 * 1024 + 5 * 32 + 7].tolist()
    assert (images.labels.tolist(), np.flatnonzero(images.is_test).tolist()) == (LABELS, [10, 11])
    assert images.classes[3] == ("kind_3" if "100" in name else "cat")
    assert {path.is_file() for path in images.sources} == {True}


def test_cifar_is_downloaded(server, tmp_path, monkeypatch):
    write_archive(tmp_path / "served", CIFARS["cifar-10-python"])
    server.answers = [(200, body := (tmp_path / "served").read_bytes(), None)]
    monkeypatch.setattr(cifar, "CIFAR10", replace(cifar.CIFAR10, url=server.url))
    with pytest.raises(Unavailable, match="should be c58f3010"):
        cifar.cifar10()
    monkeypatch.setattr(cifar, "CIFAR10", replace(cifar.CIFAR10, checksum=md5(body)))
    assert cifar.cifar10().labels.tolist() == LABELS


def test_an_altered_cut_or_incomplete_cifar_is_refused(tmp_path):
    path, files = tmp_path / "cifar-10-binary.tar.gz", dict(CIFARS["cifar-10-binary"])
    files["cifar-10-batches-bin/data_batch_2.bin"] = records([0, 1])
    write_archive(path, files)
    with pytest.raises(Unavailable, match=r"data_batch_2\.bin's md5 checksum"):
        cifar.cifar10(data_dir=tmp_path)
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(Unavailable, match=r"binary\.tar\.gz is not the expected file"):
        cifar.cifar10(data_dir=tmp_path)
    files = CIFARS["cifar-100-binary"] | {"cifar-100-binary/train.bin": records([1], b"\0")}
    write_files(tmp_path, files)
    with pytest.raises(Unavailable, match="1 training and 2 test images, not 10 and 2"):
        cifar.cifar100(data_dir=tmp_path)


def test_a_pickle_runs_no_code_even_without_its_checksum(tmp_path, monkeypatch):
    class Call:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    monkeypatch.setattr(cifar, "CHECKSUMS", {})
    files = CIFARS["cifar-100-python"] | {"cifar-100-python/train": pickle.dumps(Call())}
    write_files(tmp_path, files)
    with pytest.raises(Unavailable, match=r"io\.open, which is not allowed"):
        cifar.cifar100(data_dir=tmp_path)
    assert not (tmp_path / "ran").exists()


def test_svhn_has_its_images_last_and_zero_as_ten(tmp_path, monkeypatch):
    pixels = ROWS[:5].reshape(32, 32, 3, 5)
    labels = np.array([[10], [1], [9], [2], [10]], np.uint8)
    savemat(tmp_path / "train_32x32.mat", {"X": pixels[..., :3], "y": labels[:3]})
    savemat(tmp_path / "test_32x32.mat", {"X": pixels[..., 3:], "y": labels[3:]})
    with pytest.raises(Unavailable, match=r"train_32x32\.mat .* should be e26dedcc"):
        small.svhn(data_dir=tmp_path)
    monkeypatch.setattr(small, "SVHN", [replace(raw, checksum="") for raw in small.SVHN])
    images = small.svhn(data_dir=tmp_path)
    assert images.pixels[:, 2, 5, 7].tolist() == pixels[5, 7, 2].tolist()
    assert (images.labels.tolist(), images.is_test.tolist()) == ([0, 1, 9, 2, 0], [0, 0, 0, 1, 1])


@pytest.mark.parametrize("suffix", [".gz", ""])
def test_fashion_mnist_is_known_by_its_content(tmp_path, monkeypatch, suffix):
    grey = ROWS[:3, :784]
    files = {
        "train-images-idx3-ubyte": struct.pack(">4i", 2051, 2, 28, 28) + grey[:2].tobytes(),
        "train-labels-idx1-ubyte": struct.pack(">2i", 2049, 2) + bytes([9, 0]),
        "t10k-images-idx3-ubyte": struct.pack(">4i", 2051, 1, 28, 28) + grey[2:].tobytes(),
        "t10k-labels-idx1-ubyte": struct.pack(">2i", 2049, 1) + bytes([4]),
    }
    write_files(tmp_path, {n + suffix: gzip.compress(c) if suffix else c for n, c in files.items()})
    with pytest.raises(Unavailable, match="its content's md5"):
        small.fashion_mnist(data_dir=tmp_path)
    monkeypatch.setattr(small, "FASHION_CONTENT", {f"{n}.gz": md5(c) for n, c in files.items()})
    images = small.fashion_mnist(data_dir=tmp_path)
    assert images.pixels[:, 0, 5, 7].tolist() == grey[:, 5 * 28 + 7].tolist()
    assert [images.classes[label] for label in images.labels] == [
        "Ankle boot",
        "T-shirt/top",
        "Coat",
    ]
    assert images.is_test.tolist() == [False, False, True]
