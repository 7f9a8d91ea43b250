"""Cars, cropped to their bounding boxes as in the thesis, from either of their two releases."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.data.containers import Images
from calibrant.datasets.images.archives import contents, read_mat, sources
from calibrant.datasets.images.birds import SIZE
from calibrant.datasets.images.pictures import Box, from_archives
from calibrant.datasets.raw_files import RawFile, find, locate, located, require_supplied
from calibrant.registry import register

# Stanford has withdrawn both. The copies in use are of the second, as this class reads it.
PAGE = "https://docs.pytorch.org/vision/stable/generated/torchvision.datasets.StanfordCars.html"
IN_ONE_FOLDER = (
    RawFile("car_ims.tgz", unpacked=("car_ims/*.jpg",), page=PAGE),
    RawFile("cars_annos.mat", page=PAGE),
)
TEST_LABELS = "cars_test_annos_withlabels.mat"
WITH_DEVKIT = (
    RawFile("cars_train.tgz", unpacked=("cars_train/*.jpg",), page=PAGE),
    RawFile("cars_test.tgz", unpacked=("cars_test/*.jpg",), page=PAGE),
    RawFile("car_devkit.tgz", unpacked=("devkit/cars_meta.mat",), page=PAGE),
    RawFile(TEST_LABELS, aliases=(f"devkit/{TEST_LABELS}",), page=PAGE),
)
DEVKIT_FILES = ("cars_train_annos.mat", "cars_meta.mat")


@register("dataset", "cars", family="images")
def cars(*, data_dir: Path | None = None) -> Images:
    """Stanford Cars: 16 185 photographs of 196 models (Krause et al. 2013)."""
    release, folder = release_in(data_dir)
    require_supplied(release, folder)
    return _in_one_folder(folder) if release is IN_ONE_FOLDER else _with_devkit(folder)


def release_in(data_dir: Path | None) -> tuple[tuple[RawFile, ...], Path | None]:
    """The files of the release that the user has, and the folder in which to look for them."""
    if find(IN_ONE_FOLDER[0], data_dir):
        return IN_ONE_FOLDER, data_dir
    if data_dir and (data_dir / "stanford_cars").is_dir():
        return WITH_DEVKIT, data_dir / "stanford_cars"
    return WITH_DEVKIT, data_dir


def _in_one_folder(folder: Path | None) -> Images:
    pictures, annotations = IN_ONE_FOLDER
    archive = locate(pictures, folder)
    with located(annotations, folder) as path:
        variables = read_mat(path)
        rows = variables["annotations"]
        names = [row["relative_im_path"].removeprefix("car_ims/") for row in rows]
        return Images(
            from_archives([(pictures, archive, names)], SIZE, list(map(_box, rows))),
            np.array([int(row["class"]) - 1 for row in rows]),
            np.array([bool(row["test"]) for row in rows]),
            classes=tuple(map(str, variables["class_names"])),
            sources=(*sources(archive), path),
        )


def _with_devkit(folder: Path | None) -> Images:
    *pictures, devkit, test_labels = WITH_DEVKIT
    with located(devkit, folder) as kit:
        files = {name: read_mat(io.BytesIO(mat)) for name, mat in contents(kit, DEVKIT_FILES)}
        train = _labelled(files["cars_train_annos.mat"])
        classes = tuple(map(str, files["cars_meta.mat"]["class_names"]))
    with located(test_labels, folder) as path:
        test = _labelled(read_mat(path))
    archives = [
        (raw, locate(raw, folder), [row["fname"] for row in rows])
        for raw, rows in zip(pictures, (train, test), strict=True)
    ]
    packed = [source for _, archive, _ in archives for source in sources(archive)]
    return Images(
        from_archives(archives, SIZE, list(map(_box, train + test))),
        np.array([int(row["class"]) - 1 for row in train + test]),
        np.repeat([False, True], [len(train), len(test)]),
        classes=classes,
        sources=(*packed, *sources(kit, DEVKIT_FILES), path),
    )


def _labelled(variables: dict[str, Any]) -> list[dict[str, Any]]:
    """The devkit's own `cars_test_annos.mat` is easily taken for the one with labels."""
    if "class" not in variables["annotations"][0]:
        raise ValueError("its annotations have no classes")
    return list(variables["annotations"])


def _box(row: dict[str, int]) -> Box:
    """MATLAB counts from 1, and includes both ends."""
    x1, y1, x2, y2 = (int(row[f"bbox_{corner}"]) for corner in ("x1", "y1", "x2", "y2"))
    return x1 - 1, y1 - 1, x2, y2
