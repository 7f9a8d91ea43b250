"""The readers that have never met their real files, on small ones in the documented formats."""

import bz2
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import rdata

from calibrant.data.splits import table_split
from calibrant.datasets.raw_files import Unavailable
from calibrant.datasets.tables import airline, applications, classification, regression, substitutes

FLIGHTS = """\
Year,Month,DayofMonth,DayOfWeek,DepTime,ArrTime,TailNum,AirTime,ArrDelay,Distance,Cancelled,Diverted
2008,1,3,4,2003,2211,N1,116,-14,810,0,0
2008,1,4,5,NA,NA,N1,NA,NA,810,1,0
2008,1,5,6,754,1002,N1,113,5,810,0,1
2008,1,6,7,754,1002,N2,113,2,810,0,0
2008,1,7,1,754,1002,N3,113,2,810,0,0
2008,1,8,2,754,1002,N4,113,2,810,0,0
2008,1,9,3,754,1002,N9,113,2,810,0,0
2008,1,9,3,754,1002,,113,2,810,0,0
2008,2,1,5,628,804,N5,76,14,515,0,0
"""
AIRCRAFT = "tailnum,type,year\nN2\nN1,Corporation,1998\nN3,x,None\nN4,x,0000\nN5,x,2007\n"


def write_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)


def test_year_has_its_target_first_and_its_test_rows_last(tmp_path, monkeypatch):
    unchecked = replace(regression.YEAR, members={"YearPredictionMSD.txt": ""})
    monkeypatch.setattr(regression, "YEAR", unchecked)
    monkeypatch.setattr(regression, "YEAR_TRAINING_ROWS", 2)
    rows = "2001,49.9,-21.4\n1987,48.7,18.4\n2005,50.9,31.8\n"
    write_zip(tmp_path / "YearPredictionMSD.txt.zip", {"YearPredictionMSD.txt": rows})
    table = regression.year(data_dir=tmp_path)
    assert table.targets.tolist() == [2001, 1987, 2005]
    assert table.inputs[table_split(table, 7)[1]].tolist() == [[50.9, 31.8]]


def test_airline_keeps_the_completed_flights_of_aircraft_of_known_age(tmp_path, monkeypatch):
    monkeypatch.setattr(airline, "FLIGHTS", replace(airline.FLIGHTS, checksum=""))
    monkeypatch.setattr(airline, "TEST_ROWS", 1)
    (tmp_path / "2008.csv.bz2").write_bytes(bz2.compress(FLIGHTS.encode()))
    (tmp_path / "plane-data.csv").write_text(AIRCRAFT)
    with pytest.raises(Unavailable, match=r"plane-data\.csv .* 3 rows, and the thesis had 2058097"):
        airline.airline(data_dir=tmp_path)

    monkeypatch.setattr(airline, "ROWS", 3)
    table = airline.airline(data_dir=tmp_path)
    assert table.inputs.tolist() == [
        [10, 1, 3, 4, 2003, 2211, 116, 810],
        [2008, 1, 8, 2, 754, 1002, 113, 810],
        [1, 2, 1, 5, 628, 804, 76, 515],
    ]
    assert (table.targets.tolist(), table.is_test.sum()) == ([-14, 2, 14], 1)


def write_hours(folder, missing, column="pm25", suffix="Rdata"):
    """From an hour before 15 March to the first hour of 15 April."""
    pm25 = np.arange(746.0)
    pm25[2 : 2 + missing] = np.nan
    frame = pd.DataFrame({"date": 1_552_604_400 + 3600.0 * np.arange(746), column: pm25})
    rdata.write_rda(folder / f"HP5_2019.{suffix}", {"x": frame})


@pytest.mark.parametrize("names", [("pm25", "Rdata"), ("FINE", "RData"), ("PM25", "RData")])
def test_air_quality_is_one_month_without_its_gaps(tmp_path, names):
    write_hours(tmp_path, 13, *names)
    table = applications.air_quality(data_dir=tmp_path)
    assert table.targets.tolist() == [1, *range(15, 745)]
    assert pd.Timestamp(table.inputs[0, 0], unit="s") == pd.Timestamp("2019-03-15")
    assert [len(rows) for rows in table_split(table, 2)] == [585, 146]


def test_marylebone_is_the_same_from_rs_file_and_from_a_table(tmp_path):
    dates = pd.date_range("2003-03-14 23:00", periods=7, freq="h", tz="UTC")
    hours = pd.DataFrame({"date": dates, "pm25": [1, 2, np.nan, 4, 5, 6, 7]})
    hours.to_csv(tmp_path / "london_marylebone_hourly.csv.gz")
    from_table = substitutes.marylebone(data_dir=tmp_path)
    in_seconds = hours.assign(date=[date.timestamp() for date in dates])
    rdata.write_rda(tmp_path / "mydata.rda", {"mydata": in_seconds})
    from_r = substitutes.marylebone(data_dir=tmp_path)
    assert from_r.sources == (tmp_path / "mydata.rda",)
    assert from_r.targets.tolist() == from_table.targets.tolist() == [2, 4, 5, 6, 7]
    assert from_r.inputs.tolist() == from_table.inputs.tolist()


def test_revised_air_quality_is_flagged_and_a_cut_file_refused(tmp_path):
    write_hours(tmp_path, missing=10)
    with pytest.warns(UserWarning, match="734 rows, and the thesis's had 731"):
        applications.air_quality(data_dir=tmp_path)
    path = tmp_path / "HP5_2019.Rdata"
    for content in (path.read_bytes()[:500], b"<html>Moved</html>", b""):
        path.write_bytes(content)
        with pytest.raises(Unavailable, match=r"Replace it with HP5_2019\.Rdata"):
            applications.air_quality(data_dir=tmp_path)


@pytest.mark.parametrize("separator", [",", "\t"])
def test_rainfall_follows_six_lines_of_header(tmp_path, separator):
    rows = [separator.join(map(str, [n, 10 * n, -n, n % 7])) for n in range(467)]
    lines = ["SIC 97", "4", "id", "x", "y", "rainfall", *rows]
    write_zip(tmp_path / "sic97data_01.zip", {"sic97/sic_full.dat": "\r\n".join(lines)})
    table = applications.rainfall(data_dir=tmp_path)
    assert (table.inputs[9].tolist(), table.targets[9], table.folds) == ([90, -9], 2, 5)

    write_zip(tmp_path / "sic97data_01.zip", {"sic_full.dat": "\n".join(lines[:106])})
    with pytest.raises(Unavailable, match=r"\(100, 3\), not \(467, 3\)"):
        applications.rainfall(data_dir=tmp_path)


def test_an_archive_that_lacks_recordings_is_refused(tmp_path):
    recordings = {f"{name}/dataset1.csv": "0,1,2,3,4,5,6\n" for name in classification.ACTIVITIES}
    write_zip(tmp_path / "AReM.zip", recordings)
    with pytest.raises(Unavailable, match=r"\(7, 7\), not \(42239, 7\)"):
        classification.activity(data_dir=tmp_path)
