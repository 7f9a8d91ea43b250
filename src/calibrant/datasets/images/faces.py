"""The two face sets of chapter 4. The thesis records neither their splits nor their preparation."""

import bisect
import csv
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from calibrant.data.containers import Images
from calibrant.data.formats.read import read_sheet
from calibrant.data.formats.sheet import some
from calibrant.data.formats.unpack import read_bytes
from calibrant.datasets.images.archives import names_in, sources
from calibrant.datasets.images.pictures import Archived, from_archives
from calibrant.datasets.raw_files import (
    RawFile,
    Unavailable,
    find,
    locate,
    located,
    require_supplied,
)
from calibrant.errors import InputError, warn
from calibrant.registry import register
from calibrant.runtime.progress import logger
from calibrant.settings import Count

VGG_PAGE = "http://www.robots.ox.ac.uk/~vgg/data/vgg_face2/"
VGG_ARCHIVES = tuple(
    RawFile(f"vggface2_{split}.tar.gz", unpacked=(f"{split}/n0*/*.jpg",), page=VGG_PAGE)
    for split in ("train", "test")
)
VGG_LISTS = (RawFile("train_list.txt", page=VGG_PAGE), RawFile("test_list.txt", page=VGG_PAGE))
VGG_LABELS = RawFile("vggface2_labels.csv")
VGG_IMAGE = re.compile(r"n\d+/[^./][^/]*\.jpg")
VGG_NAME = re.compile(r"n\d+(/\S+\.jpg)?")  # of a subject or an image

ADIENCE_PAGE = "https://talhassner.github.io/home/projects/Adience/Adience-data.html"
ADIENCE_IMAGES = RawFile("aligned.tar.gz", unpacked=("aligned/*/*.jpg",), page=ADIENCE_PAGE)
ADIENCE_FOLDS = tuple(RawFile(f"fold_{fold}_data.txt", page=ADIENCE_PAGE) for fold in range(5))
GENDERS = {"f": "female", "m": "male"}


@register("dataset", "vggface2", family="images")
def vggface2(*, data_dir: Path | None = None, size: Count = 64, per_subject: Count = 23) -> Images:
    """VGGFace2 (Cao et al. 2018), with your own binary label and the publisher's test subjects.

    Args:
        per_subject: The most images of one person. 23 leaves about 200 000 to train on.
    """
    require_supplied([*VGG_ARCHIVES, VGG_LABELS], data_dir)
    labels_file = locate(VGG_LABELS, data_dir)
    try:
        given, watched = _vgg_labels(labels_file), [labels_file]
    except InputError as error:
        raise Unavailable(f"{labels_file}: {error}") from None
    archives: list[Archived] = []
    for raw, listing in zip(VGG_ARCHIVES, VGG_LISTS, strict=True):
        path = locate(raw, data_dir)
        with located(listing if find(listing, data_dir) else raw, data_dir) as index:
            names = _labelled_sample(_vgg_names(index), given, per_subject, raw.name)
        watched += [*sources(path), *sources(index)]
        if not names:
            raise Unavailable(f"{labels_file} labels no image of {path}. Add its subjects.")
        archives.append((raw, path, names))

    (*_, train), (*_, test) = archives
    names = [*train, *test]
    classes, labels = np.unique(
        [given.get(n) or given[_subject(n)] for n in names], return_inverse=True
    )
    if len(classes) < 2:
        raise Unavailable(f"{labels_file} gives all these images one label. Give both labels.")
    return Images(
        from_archives(archives, size),
        labels,
        np.arange(len(names)) >= len(train),
        classes=tuple(classes.tolist()),
        groups=np.unique(list(map(_subject, names)), return_inverse=True)[1],
        sources=tuple(dict.fromkeys(watched)),
    )


@register("dataset", "adience", family="images")
def adience(*, data_dir: Path | None = None, size: Count = 64) -> Images:
    """Gender in Adience's aligned faces (Eidinger et al. 2014). The last fold's subjects test."""
    require_supplied([ADIENCE_IMAGES, *ADIENCE_FOLDS], data_dir)
    archive = locate(ADIENCE_IMAGES, data_dir)
    watched = list(sources(archive))
    faces: dict[str, tuple[str, str]] = {}
    for raw in ADIENCE_FOLDS:
        with located(raw, data_dir) as path:
            fold = _adience_fold(path)
        watched.append(path)
        faces |= fold
    tested = {subject for subject, _ in fold.values()}  # of the last

    names = [name for name, (_, gender) in faces.items() if gender in GENDERS]
    if unknown := len(faces) - len(names):
        warn(f"{unknown} of {len(faces)} faces have no known gender, and are left out.")
    subjects, genders = zip(*(faces[name] for name in names), strict=True)
    return Images(
        from_archives([(ADIENCE_IMAGES, archive, names)], size),
        np.array([list(GENDERS).index(gender) for gender in genders]),
        np.array([subject in tested for subject in subjects]),
        classes=tuple(GENDERS.values()),
        groups=np.unique(subjects, return_inverse=True)[1],
        sources=tuple(watched),
    )


def _vgg_labels(path: Path) -> dict[str, str]:
    """By subject or by image. Columns are known by what they hold, so a header is optional."""
    remedy = "On each line give a subject or an image, and one of two labels, as in `n000002,yes`."
    sheet = read_sheet(read_bytes(path), has_header=False)
    cells = {column: sheet.text(column) for column in sheet.columns}
    first = 0 if any(VGG_NAME.fullmatch(column[0]) for column in cells.values()) else 1
    columns = {(c[0] if first and c[0] else name): c[first:] for name, c in cells.items()}
    keys = [name for name, column in columns.items() if any(map(VGG_NAME.fullmatch, column))]
    if not keys or len(keys) == len(columns):
        raise InputError(f"it has no column of subjects, or none of labels. {remedy}")
    names = [max(row, key=len) for row in zip(*map(columns.__getitem__, keys), strict=True)]
    given = _label_column({name: c for name, c in columns.items() if name not in keys})
    labels: dict[str, str] = {}
    for row, (name, label) in enumerate(zip(names, given, strict=True), first):
        if not (VGG_NAME.fullmatch(name) and label):
            raise InputError(f"{sheet.place(row)} has {name[:60]!r} and {label[:60]!r}. {remedy}")
        if labels.setdefault(name, label) != label:
            raise InputError(f"it gives {name} two labels. Keep one.")
    if len(classes := set(labels.values())) != 2:
        raise InputError(f"it has the labels {sorted(classes)[:5]}. {remedy}")
    return labels


def _label_column(columns: dict[str, list[str]]) -> list[str]:
    """The one called `label`, or else the only one, or else the only one with two values."""
    called = [name for name in columns if name.lower() == "label"]
    binary = [name for name, cells in columns.items() if len(set(cells) - {""}) == 2]
    for candidates in (called, list(columns), binary):
        if len(candidates) == 1:
            return columns[candidates[0]]
    raise InputError(
        f"any of {some(binary or list(columns))} could hold the labels. Call that column `label`."
    )


def _vgg_names(index: Path) -> Iterator[str]:
    """From the publisher's list, which saves a pass through the archive, or else from that."""
    if index.suffix == ".txt":
        with index.open(encoding="utf-8-sig") as lines:
            yield from map(str.strip, lines)
    else:
        logger.info("listing the images in %s", index)
        yield from names_in(index)


def _labelled_sample(names: Iterable[str], labels: dict[str, str], cap: int, of: str) -> list[str]:
    """Each subject's images with the lowest hashes: a random sample that ignores their order."""
    kept: dict[str, list[tuple[bytes, str]]] = defaultdict(list)
    found = unlabelled = 0
    for name in filter(VGG_IMAGE.fullmatch, names):
        found += 1
        if name in labels or _subject(name) in labels:
            sample = kept[_subject(name)]
            bisect.insort(sample, (hashlib.sha256(name.encode()).digest(), name))
            del sample[cap:]
        else:
            unlabelled += 1
    if not found:
        raise ValueError("it names no image such as n000002/0001_01.jpg")
    if unlabelled:
        warn(f"{unlabelled} of {found} images in {of} have no label, and are left out.")
    return sorted({name for sample in kept.values() for _, name in sample})


def _subject(name: str) -> str:
    return name.partition("/")[0]


def _adience_fold(path: Path) -> dict[str, tuple[str, str]]:
    """The subject and gender of each image."""
    lines = path.read_text("utf-8-sig").splitlines()
    faces = {}
    for row in csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE):
        album, face = row["user_id"], row["face_id"]
        name = f"{album}/landmark_aligned_face.{face}.{row['original_image']}"
        faces[name] = f"{album}/{face}", row["gender"]
    if not any(gender in GENDERS for _, gender in faces.values()):
        raise ValueError("it lists no face of known gender")
    return faces
