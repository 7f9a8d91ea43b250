"""SVHN and Fashion-MNIST, whose publishers give whole arrays."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calibrant.data.containers import Images
from calibrant.data.formats.unpack import read_bytes
from calibrant.datasets.images.archives import read_mat
from calibrant.datasets.raw_files import RawFile, located, verify
from calibrant.registry import register

SVHN = tuple(
    RawFile(name, f"http://ufldl.stanford.edu/housenumbers/{name}", f"md5:{md5}")
    for name, md5 in [
        ("train_32x32.mat", "e26dedcc434d2e4c54c9b2d4a06d8373"),
        ("test_32x32.mat", "eb5a983be6a315427106f1b164d9cef3"),
    ]
)
FASHION_ON_GITHUB = "https://github.com/zalandoresearch/fashion-mnist/raw/master/data/fashion"
FASHION = tuple(
    RawFile(
        f"{name}.gz",
        f"http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/{name}.gz",
        f"md5:{md5}",
        aliases=(name,),
        repackable=True,
        second_url=f"{FASHION_ON_GITHUB}/{name}.gz",
    )
    for name, md5 in [
        ("train-images-idx3-ubyte", "8d4fb7e6c68d591d4c3dfef9ec88bf0d"),
        ("train-labels-idx1-ubyte", "25c81989df183df01b3e8a0aad5dffbe"),
        ("t10k-images-idx3-ubyte", "bef4ecab320f06d8554ea6380940ec79"),
        ("t10k-labels-idx1-ubyte", "bb300cfdad3c16e7a12a480ee83cd310"),
    ]
)
# Of the files once decompressed, from Debian's copy. MNIST's files have the same names and shapes.
FASHION_CONTENT = {
    "train-images-idx3-ubyte.gz": "md5:f4a8712d7a061bf5bd6d2ca38dc4d50a",
    "train-labels-idx1-ubyte.gz": "md5:9018921c3c673c538a1fc5bad174d6f9",
    "t10k-images-idx3-ubyte.gz": "md5:8181f5470baa50b63fa0f6fddb340f0a",
    "t10k-labels-idx1-ubyte.gz": "md5:15d484375f8d13e6eb1aabb0c3f46965",
}
GARMENTS = (
    "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
    "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
)  # fmt: skip


@register("dataset", "svhn", family="images")
def svhn(*, data_dir: Path | None = None) -> Images:
    """Digits of house numbers, of 32 x 32 (Netzer et al. 2011), without the "extra" set."""
    pixels, labels, paths = [], [], []
    for raw in SVHN:
        with located(raw, data_dir) as path:
            variables = read_mat(path)
            pixels.append(variables["X"].transpose(3, 2, 0, 1))  # from (H, W, C, N)
            labels.append(variables["y"] % 10)  # the digit 0 is stored as 10
            paths.append(path)
    return _joined(pixels, labels, tuple("0123456789"), paths)


@register("dataset", "fashion_mnist", family="images")
def fashion_mnist(*, data_dir: Path | None = None) -> Images:
    """70 000 grey pictures of clothes, of 28 x 28 (Xiao et al. 2017). Not in the thesis."""
    arrays, paths = [], []
    for raw in FASHION:
        with located(raw, data_dir) as path:
            arrays.append(_idx(raw, path))
            paths.append(path)
    return _joined([grey[:, None] for grey in arrays[::2]], arrays[1::2], GARMENTS, paths)


def _idx(raw: RawFile, path: Path) -> NDArray[np.uint8]:
    """The fourth byte counts the axes, whose big-endian lengths come before the values."""
    content = read_bytes(path)
    try:
        verify(path.read_bytes(), raw.checksum)
    except ValueError:
        verify(content, FASHION_CONTENT[raw.name], "its content's")
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)


def _joined(
    pixels: list[NDArray], labels: list[NDArray], classes: tuple[str, ...], paths: list[Path]
) -> Images:
    """Each list has the training set, then the test set."""
    return Images(
        np.concatenate(pixels),
        np.concatenate(labels).astype(np.int64),
        np.repeat([False, True], list(map(len, labels))),
        classes=classes,
        sources=tuple(paths),
    )
