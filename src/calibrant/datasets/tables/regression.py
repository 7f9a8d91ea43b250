"""The regression sets, with the rows in the order that the thesis's splits assume."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data.containers import Table
from calibrant.datasets.raw_files import Content, RawFile, opened
from calibrant.datasets.tables.parsing import UCI, numbers
from calibrant.registry import register

CONCRETE = RawFile(
    "Concrete_Data.xls",
    UCI + "concrete/compressive/Concrete_Data.xls",
    "sha256:710076c66b9ca3f8050e7942f3dcbdbe04013534daeb0077ffd3079a52d8e0c4",
)
ENERGY = RawFile(
    "ENB2012_data.xlsx",
    UCI + "00242/ENB2012_data.xlsx",
    "sha256:0089fcffc1415e41e2ff63730cca5280efe54fc43d722dfde1b0aaa808e35dc4",
)
KIN8NM = RawFile(
    "dataset_2175_kin8nm.arff",  # but it is CSV
    "https://www.openml.org/data/get_csv/3626/dataset_2175_kin8nm.arff",
    "sha256:7b9bf0301ac936d88122557a151e1ba8f1ebc278fcf46d9f3c6d462debdbc8ad",
    aliases=("dataset_2175_kin8nm.csv",),
)
NAVAL = RawFile(
    "UCI CBM Dataset.zip",
    UCI + "00316/UCI%20CBM%20Dataset.zip",
    members={"data.txt": "sha256:de0ea69da1efaab8b9655ffed828547d10dd68c1fb8c6e0163e6a988def393a6"},
    aliases=("naval_data.txt",),
)
POWER = RawFile(
    "CCPP.zip",
    UCI + "00294/CCPP.zip",
    members={
        "Folds5x2_pp.xlsx": (
            "sha256:ccd490981db2a2f079963b3d9f0aea30d9d338900a0285428dfc6385396f4651"
        )
    },
)
PROTEIN = RawFile(
    "CASP.csv",
    UCI + "00265/CASP.csv",
    "sha256:4277cfcb4e91a181746cbc654f001b57951c9e6a80f4f795fdb5c807e0848f40",
)
WINE_RED = RawFile(
    "winequality-red.csv",
    UCI + "wine-quality/winequality-red.csv",
    "sha256:4a402cf041b025d4566d954c3b9ba8635a3a8a01e039005d97d6a710278cf05e",
)
WINE_WHITE = RawFile(
    "winequality-white.csv",
    UCI + "wine-quality/winequality-white.csv",
    "sha256:76c3f809815c17c07212622f776311faeb31e87610d52c26d87d6e361b169836",
)
YEAR = RawFile(
    "YearPredictionMSD.txt.zip",
    UCI + "00203/YearPredictionMSD.txt.zip",
    members={"YearPredictionMSD.txt": "md5:9b07d8011e0d8add1150dee90a38c548"},
)
YEAR_TRAINING_ROWS = 463_715


@register("dataset", "concrete", family="regression")
def concrete(*, data_dir: Path | None = None) -> Table:
    """The compressive strength of concrete, in MPa (Yeh 1998)."""
    with opened(CONCRETE, data_dir) as raw:
        return _target_last(_first_sheet(raw), raw)


@register("dataset", "energy", family="regression")
def energy(*, data_dir: Path | None = None) -> Table:
    """Buildings' heating load (Tsanas and Xifara 2012). Their cooling load is dropped."""
    with opened(ENERGY, data_dir) as raw:
        return _target_last(_first_sheet(raw)[:, :9], raw)


@register("dataset", "kin8nm", family="regression")
def kin8nm(*, data_dir: Path | None = None) -> Table:
    """The reach of a simulated robot arm (Ghahramani, DELVE)."""
    with opened(KIN8NM, data_dir) as raw:
        return _target_last(numbers(raw.only, skip=1), raw)


@register("dataset", "naval", family="regression")
def naval(*, data_dir: Path | None = None) -> Table:
    """Turbine decay (Coraddu et al. 2014). As in the thesis, compressor decay is an input."""
    with opened(NAVAL, data_dir) as raw:
        return _target_last(numbers(raw.only), raw)


@register("dataset", "power", family="regression")
def power(*, data_dir: Path | None = None) -> Table:
    """A power plant's output, in MW (Tüfekci and Kaya 2014)."""
    with opened(POWER, data_dir) as raw:
        return _target_last(_first_sheet(raw), raw)


@register("dataset", "protein", family="regression")
def protein(*, data_dir: Path | None = None) -> Table:
    """The RMSD of predicted protein structures (Rana 2013)."""
    with opened(PROTEIN, data_dir) as raw:
        values = numbers(raw.only, skip=1)
        return Table(values[:, 1:], values[:, 0], sources=raw.sources)


@register("dataset", "wine_red", family="regression")
def wine_red(*, data_dir: Path | None = None) -> Table:
    """The quality of red wines (Cortez et al. 2009)."""
    with opened(WINE_RED, data_dir) as raw:
        return _target_last(numbers(raw.only, skip=1), raw)


@register("dataset", "wine_white", family="regression")
def wine_white(*, data_dir: Path | None = None) -> Table:
    """The quality of white wines (Cortez et al. 2009)."""
    with opened(WINE_WHITE, data_dir) as raw:
        return _target_last(numbers(raw.only, skip=1), raw)


@register("dataset", "year", family="regression", fixed_test=True)
def year(*, data_dir: Path | None = None) -> Table:
    """Songs' years of release (Bertin-Mahieux et al. 2011), with the publisher's test set."""
    with opened(YEAR, data_dir) as raw:
        values = numbers(raw.only)
        is_test = np.arange(len(values)) >= YEAR_TRAINING_ROWS
        return Table(values[:, 1:], values[:, 0], is_test=is_test, sources=raw.sources)


def _first_sheet(raw: Content) -> NDArray[np.float64]:
    sheet = pd.read_excel(io.BytesIO(raw.only), engine="calamine")
    return sheet.dropna(how="all").dropna(how="all", axis="columns").to_numpy(np.float64)


def _target_last(values: NDArray[np.float64], raw: Content) -> Table:
    return Table(values[:, :-1], values[:, -1], sources=raw.sources)
