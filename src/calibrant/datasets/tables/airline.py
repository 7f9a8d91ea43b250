"""The airline set, which joins the flights of 2008 with their aircraft."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from calibrant.data.containers import Table
from calibrant.datasets.raw_files import RawFile, opened
from calibrant.datasets.tables.parsing import require_about
from calibrant.registry import register

DATAVERSE = (
    "https://dataverse.harvard.edu/api/access/datafile/:persistentId"
    "?persistentId=doi:10.7910/DVN/HG7NV7/"
)
FLIGHTS = RawFile("2008.csv.bz2", f"{DATAVERSE}EIR0RA", "md5:a73e97aa143a3e21db3bf0cdfba68775")
AIRCRAFT = RawFile(
    "plane-data.csv",
    f"{DATAVERSE}XXSL8A",
    second_url="http://stat-computing.org/dataexpo/2009/plane-data.csv",
)
INPUTS = ["Month", "DayofMonth", "DayOfWeek", "DepTime", "ArrTime", "AirTime", "Distance"]
ROWS, TEST_ROWS = 2_058_097, 100_000


@register("dataset", "airline", family="regression", fixed_test=True)
def airline(*, data_dir: Path | None = None) -> Table:
    """Arrival delays in minutes, from the aircraft's age and `INPUTS`. Times stay as hhmm."""
    with opened(FLIGHTS, data_dir) as flights:
        flown = _flown(flights.only)
    with opened(AIRCRAFT, data_dir) as aircraft:
        age = 2008 - flown["TailNum"].map(_build_years(aircraft.only))
        values = flown.assign(age=age)[["age", *INPUTS, "ArrDelay"]].dropna().to_numpy(np.float64)
        require_about(len(values), ROWS)
    # The thesis does not give its permutation's seed. This is that of every other first split.
    is_test = np.zeros(len(values), dtype=bool)
    is_test[np.random.RandomState(1).permutation(len(values))[-TEST_ROWS:]] = True
    sources = flights.sources + aircraft.sources
    return Table(values[:, :-1], values[:, -1], is_test=is_test, sources=sources)


def _flown(content: bytes) -> pd.DataFrame:
    columns = [*INPUTS, "ArrDelay", "TailNum", "Cancelled", "Diverted"]
    flights = pd.read_csv(
        io.BytesIO(content), compression="bz2", usecols=columns, encoding="latin-1"
    )
    return flights[(flights["Cancelled"] == 0) & (flights["Diverted"] == 0)]


def _build_years(content: bytes) -> pd.Series:
    """By tail number. A year may be blank or a word. The year 0 is kept, as the thesis kept it."""
    aircraft = pd.read_csv(io.BytesIO(content), dtype=str, encoding="latin-1")
    aircraft = aircraft.dropna(subset="tailnum").drop_duplicates("tailnum").set_index("tailnum")
    return pd.to_numeric(aircraft["year"], errors="coerce")
