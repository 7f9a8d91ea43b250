"""Birds and Cars, cropped to their bounding boxes as in the thesis."""

from pathlib import Path

import numpy as np

from calibrant.data.containers import Images
from calibrant.datasets.images.archives import sources, texts
from calibrant.datasets.images.matlab import read_mat
from calibrant.datasets.images.pictures import Box, from_archives
from calibrant.datasets.raw_files import RawFile, locate, located, require_supplied
from calibrant.registry import register

SIZE = 300

BIRDS = RawFile(
    "CUB_200_2011.tgz",
    "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz",
    "md5:97eceeb196236b17998738112f37df78",
    unpacked=("CUB_200_2011/images.txt",),
)
BIRD_LISTS = (
    "images.txt", "image_class_labels.txt", "train_test_split.txt", "bounding_boxes.txt",
    "classes.txt",
)  # fmt: skip
CARS_PAGE = "https://ai.stanford.edu/~jkrause/cars/car_dataset.html"
CAR_IMAGES = RawFile("car_ims.tgz", unpacked=("car_ims/*.jpg",), page=CARS_PAGE)
CAR_ANNOTATIONS = RawFile("cars_annos.mat", page=CARS_PAGE)


@register("dataset", "birds", family="images")
def birds(*, data_dir: Path | None = None) -> Images:
    """CUB-200-2011: 11 788 photographs of 200 species (Wah et al. 2011)."""
    with located(BIRDS, data_dir) as path:
        lists = texts(path, BIRD_LISTS)
        files, labels, trains, boxes, species = (_by_id(lists[name]) for name in BIRD_LISTS)
        ids = sorted(files)
        names = [f"images/{files[i]}" for i in ids]
        return Images(
            from_archives([(BIRDS, path, names)], SIZE, [_bird_box(boxes[i]) for i in ids]),
            np.array([int(labels[i]) - 1 for i in ids]),
            np.array([trains[i] == "0" for i in ids]),
            classes=tuple(species[i].partition(".")[2].replace("_", " ") for i in sorted(species)),
            sources=sources(path, BIRD_LISTS),
        )


@register("dataset", "cars", family="images")
def cars(*, data_dir: Path | None = None) -> Images:
    """Stanford Cars: 16 185 photographs of 196 models (Krause et al. 2013)."""
    require_supplied([CAR_IMAGES, CAR_ANNOTATIONS], data_dir)
    archive = locate(CAR_IMAGES, data_dir)
    with located(CAR_ANNOTATIONS, data_dir) as path:
        variables = read_mat(path)
        rows = variables["annotations"]
        names = [row["relative_im_path"].removeprefix("car_ims/") for row in rows]
        return Images(
            from_archives([(CAR_IMAGES, archive, names)], SIZE, list(map(_car_box, rows))),
            np.array([int(row["class"]) - 1 for row in rows]),
            np.array([bool(row["test"]) for row in rows]),
            classes=tuple(map(str, variables["class_names"])),
            sources=(*sources(archive), path),
        )


def _by_id(text: str) -> dict[int, str]:
    pairs = (line.split(maxsplit=1) for line in text.splitlines() if line.strip())
    return {int(number): value.strip() for number, value in pairs}


def _bird_box(line: str) -> Box:
    left, top, width, height = (round(float(number)) for number in line.split())
    return left, top, left + width, top + height


def _car_box(row: dict[str, int]) -> Box:
    """MATLAB counts from 1, and includes both ends."""
    x1, y1, x2, y2 = (int(row[f"bbox_{corner}"]) for corner in ("x1", "y1", "x2", "y2"))
    return x1 - 1, y1 - 1, x2, y2
