"""The two applications of section 5.7.5, whose targets cannot be negative."""

import io
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from calibrant.data.containers import Table
from calibrant.datasets.raw_files import Content, RawFile, opened
from calibrant.datasets.tables.parsing import numbers, require_about, require_shape
from calibrant.registry import register

FOLDS = 5

AIR_QUALITY = RawFile(
    "HP5_2019.Rdata",
    "https://www.londonair.org.uk/r_data/HP5_2019.RData",
    aliases=("HP5_2019.RData",),
    second_url="http://londonair.org.uk/r_data/HP5_2019.RData",
)
PM25_NAMES = ("pm25", "fine")  # in any case. The network's files have used both.
RAINFALL = RawFile(
    "sic97data_01.zip",
    "https://wiki.52north.org/pub/AI_GEOSTATS/AI_GEOSTATSData/sic97data_01.zip",
    members={"sic_full.dat": ""},
    aliases=("sic97_rainfall.csv",),
)


@register("dataset", "air_quality", family="regression")
def air_quality(*, data_dir: Path | None = None) -> Table:
    """A month of PM2.5 at Honor Oak Park, London, in µg/m³ (London Air Quality Network)."""
    with opened(AIR_QUALITY, data_dir) as raw:
        frame = r_frame(raw.only).rename(columns=str.lower)
        names = [name for name in PM25_NAMES if name in frame and frame[name].notna().any()]
        if not names:
            raise ValueError("it has no readings called pm25 or FINE")
        table = spring_month(frame["date"], frame[names[0]], 2019, raw)
        require_about(len(table.targets), 731)
        return table


@register("dataset", "rainfall", family="regression")
def rainfall(*, data_dir: Path | None = None) -> Table:
    """Swiss rainfall on 8 May 1986, in tenths of a millimetre, from x and y (Dubois 2003)."""
    with opened(RAINFALL, data_dir) as raw:
        header_lines = 6 if "sic_full.dat" in raw.files else 1
        values = numbers(raw.only, header_lines)[:, 1:4]  # the first column is the station
        require_shape(values, 467, 3)
        return Table(values[:, :2], values[:, 2], folds=FOLDS, sources=raw.sources)


def r_frame(content: bytes) -> pd.DataFrame:
    """The one data frame of an R data file, with its dates in Unix time."""
    import rdata

    with warnings.catch_warnings(action="ignore"):  # that it does not convert the dates
        (frame,) = rdata.read_rda(io.BytesIO(content)).values()
    return frame


def spring_month(unix_time: ArrayLike, pm25: ArrayLike, year: int, raw: Content) -> Table:
    """The readings from 15 March up to 15 April, with the time as the one input."""
    seconds, readings = np.asarray(unix_time, np.float64), np.asarray(pm25, np.float64)
    start, end = (pd.Timestamp(year, month, 15, tz="UTC").timestamp() for month in (3, 4))
    kept = (start <= seconds) & (seconds < end) & ~np.isnan(readings)
    if not kept.any():
        raise ValueError(f"it has no readings from 15 March to 15 April {year}")
    return Table(seconds[kept, None], readings[kept], folds=FOLDS, sources=raw.sources)
