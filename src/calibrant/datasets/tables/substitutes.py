"""Stand-ins for three of the thesis's sets. They have their own names."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from calibrant.data.containers import Table
from calibrant.datasets.raw_files import RawFile, opened
from calibrant.datasets.tables.applications import r_frame, spring_month
from calibrant.datasets.tables.parsing import require_shape
from calibrant.registry import register

MARYLEBONE = RawFile(
    "mydata.rda",
    "https://raw.githubusercontent.com/openair-project/openair/97886840de/data/mydata.rda",
    aliases=("london_marylebone_hourly.csv.gz",),
)
NEW_YORK = RawFile("airline_nyc2013.npz")
YEAR_SUBSET = RawFile("year_msd_subset.npz")


@register("dataset", "marylebone", family="regression")
def marylebone(*, data_dir: Path | None = None) -> Table:
    """For air_quality: the same days of 2003 at Marylebone Road, from openair's `mydata`."""
    with opened(MARYLEBONE, data_dir) as raw:
        if MARYLEBONE.name in raw.files:
            hours = r_frame(raw.only)
            return spring_month(hours["date"], hours["pm25"], 2003, raw)
        hours = pd.read_csv(io.BytesIO(raw.only), compression="gzip")
        since_1970 = pd.to_datetime(hours["date"], utc=True) - pd.Timestamp(0, tz="UTC")
        return spring_month(since_1970.dt.total_seconds(), hours["pm25"], 2003, raw)


@register("dataset", "airline_nyc2013", family="regression")
def airline_nyc2013(*, data_dir: Path | None = None) -> Table:
    """For airline: the same inputs, of the flights that left New York in 2013 (nycflights13)."""
    return _arrays(NEW_YORK, 273_853, 8, data_dir)


@register("dataset", "year_subset", family="regression")
def year_subset(*, data_dir: Path | None = None) -> Table:
    """For year: at most 100 songs of each year, with the 12 timbre averages alone."""
    return _arrays(YEAR_SUBSET, 6_724, 12, data_dir)


def _arrays(file: RawFile, rows: int, columns: int, data_dir: Path | None) -> Table:
    with opened(file, data_dir) as raw, np.load(io.BytesIO(raw.only)) as arrays:
        inputs, targets = (arrays[key].astype(np.float64) for key in ("X", "y"))
        require_shape(inputs, rows, columns)
        return Table(inputs, targets, sources=raw.sources)
