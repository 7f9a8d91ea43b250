"""Which files each built-in data set needs, and where they stand."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from calibrant.datasets.images import birds, cars, cifar, faces, small
from calibrant.datasets.raw_files import RawFile, cache_path, find
from calibrant.datasets.tables import airline, applications, classification, regression, substitutes

FILES: dict[str, tuple[RawFile, ...]] = {
    "concrete": (regression.CONCRETE,),
    "energy": (regression.ENERGY,),
    "kin8nm": (regression.KIN8NM,),
    "naval": (regression.NAVAL,),
    "power": (regression.POWER,),
    "protein": (regression.PROTEIN,),
    "wine_red": (regression.WINE_RED,),
    "wine_white": (regression.WINE_WHITE,),
    "year": (regression.YEAR,),
    "airline": (airline.FLIGHTS, airline.AIRCRAFT),
    "air_quality": (applications.AIR_QUALITY,),
    "rainfall": (applications.RAINFALL,),
    "avila": (classification.AVILA,),
    "banknote": (classification.BANKNOTE,),
    "heart": (classification.HEART,),
    "movement": (classification.MOVEMENT,),
    "activity": (classification.ACTIVITY,),
    "marylebone": (substitutes.MARYLEBONE,),
    "airline_nyc2013": (substitutes.NEW_YORK,),
    "year_subset": (substitutes.YEAR_SUBSET,),
    "cifar10": (cifar.CIFAR10,),
    "cifar100": (cifar.CIFAR100,),
    "svhn": small.SVHN,
    "fashion_mnist": small.FASHION,
    "birds": (birds.BIRDS,),
    "cars": cars.WITH_DEVKIT,
    "vggface2": (*faces.VGG_ARCHIVES, faces.VGG_LABELS),
    "adience": (faces.ADIENCE_IMAGES, *faces.ADIENCE_FOLDS),
}


@dataclass(frozen=True)
class Whereabouts:
    """A file that is "supplied" or "cached" at `path`, or still to get: "download" or "by hand".

    `url` is its address or, if it has none, the page at which to ask for it. It may be empty.
    """

    name: str
    state: Literal["supplied", "cached", "download", "by hand"]
    path: Path | None
    url: str
    second_url: str = ""


def whereabouts(dataset_name: str, data_dir: Path | None) -> list[Whereabouts]:
    """Nothing for a bundled or unknown data set. No file is opened, so none is vouched for."""
    return whereabouts_of(*files_of(dataset_name, data_dir))


def whereabouts_of(files: tuple[RawFile, ...], folder: Path | None) -> list[Whereabouts]:
    return [_whereabouts(raw, folder) for raw in files]


def files_of(dataset_name: str, data_dir: Path | None) -> tuple[tuple[RawFile, ...], Path | None]:
    """With the folder in which they may have been supplied."""
    if dataset_name == "cars":
        return cars.release_in(data_dir)
    return FILES.get(dataset_name, ()), data_dir


def _whereabouts(raw: RawFile, data_dir: Path | None) -> Whereabouts:
    if supplied := find(raw, data_dir):
        return Whereabouts(raw.name, "supplied", supplied, raw.url or raw.page)
    if not raw.url:
        return Whereabouts(raw.name, "by hand", None, raw.page)
    if os.path.isfile(cached := cache_path(raw)):  # noqa: PTH113, as the folder may be forbidden
        return Whereabouts(raw.name, "cached", cached, raw.url)
    return Whereabouts(raw.name, "download", None, raw.url, raw.second_url)
