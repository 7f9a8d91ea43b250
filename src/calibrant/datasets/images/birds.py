"""Birds, cropped to their bounding boxes as in the thesis."""

from pathlib import Path

import numpy as np

from calibrant.data.containers import Images
from calibrant.datasets.images.archives import sources, texts
from calibrant.datasets.images.pictures import Box, from_archives
from calibrant.datasets.raw_files import RawFile, located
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


def _by_id(text: str) -> dict[int, str]:
    pairs = (line.split(maxsplit=1) for line in text.splitlines() if line.strip())
    return {int(number): value.strip() for number, value in pairs}


def _bird_box(line: str) -> Box:
    left, top, width, height = (round(float(number)) for number in line.split())
    return left, top, left + width, top + height
