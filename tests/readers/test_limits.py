"""Files that only claim to be vast meet the real limits. For the others a limit is lowered."""

import gzip
import io
import tarfile
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import torch

from calibrant.data.formats import limits
from calibrant.datasets.images.archives import contents, names_in
from calibrant.datasets.raw_files import RawFile, Unavailable, opened
from calibrant.errors import InputError
from tests.datasets.archives import write_archive
from tests.readers.helpers import outputs, written


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def refused(path, message):
    with pytest.raises(InputError, match=message):
        outputs(path)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((10**8, 2), "100,000,000 rows, and the limit is 50,000,000"),
        ((2, 10**6), "1,000,000 columns or classes, and the limit is 100,000"),
        ((10**6, 10**4), "10,000,000,000 values, and the limit is 1,000,000,000"),
    ],
)
def test_arrays_are_refused_by_their_headers(shape, message):
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    with zipfile.ZipFile("a.npz", "w") as archive, archive.open("logits.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)
    torch.save({"logits": torch.zeros(1, 1).expand(shape)}, "a.pt")
    for path in ("a.npz", "a.pt"):
        refused(path, f"logits has {message}")


def test_the_largest_real_uses_are_well_within_the_limits():
    for rows, columns in [(50_000, 1000), (2_058_097, 9), (515_345, 91)]:
        assert 10 * rows < limits.MOST_ROWS
        assert 10 * columns < limits.MOST_COLUMNS
        assert 10 * rows * columns < limits.MOST_VALUES


def test_a_vast_file_is_refused_unread():
    with Path("file").open("wb") as file:
        file.truncate(limits.MOST_BYTES + 1)  # sparse, so it takes no room
    assert peak_bytes(lambda: refused("file", "4,294,967,297 bytes, and the limit")) < 2**20


def test_gzip_is_unpacked_no_further_than_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 2**20)
    path = written(gzip.compress(b"0,0\n" * 2**18) * 256)  # of a MiB each
    assert peak_bytes(lambda: refused(path, "the limit for a gzip file of its size")) < 2**26


def test_a_zip_is_refused_by_its_directory(monkeypatch):
    np.savez_compressed("a.zip.npz", logits=np.zeros((10**4, 2)))
    Path("a.zip").symlink_to("a.zip.npz")
    monkeypatch.setattr(limits, "MOST_BYTES", 10**4)
    refused("a.zip", "unpacked, it has 160,128 bytes")
    raw = RawFile("a.zip", members={"logits.npy": ""})
    with pytest.raises(Unavailable, match="has 160,128 bytes"), opened(raw, Path()):
        pass


@pytest.mark.parametrize("limit", ["MOST_ROWS", "MOST_COLUMNS", "MOST_VALUES"])
@pytest.mark.parametrize("form", ["csv", "parquet", "lists"])
def test_tables_have_the_same_limits(monkeypatch, form, limit):
    z = np.ones((40, 40))
    table = (
        pd.DataFrame({"logits": list(z)})
        if form == "lists"
        else pd.DataFrame(z).rename(columns=str)
    )
    (table.to_csv if form == "csv" else table.to_parquet)("file")
    monkeypatch.setattr(limits, limit, 30)
    refused("file", "and the limit is 30")


def test_one_far_cell_does_not_fill_the_memory():
    book = openpyxl.Workbook()
    book.active["XFD1"] = book.active["A1048576"] = 1
    book.save("a.xlsx")
    refused("a.xlsx", "the limit is|GB of memory")


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("MOST_BYTES", "top/c has 9 bytes"),
        ("MOST_ARCHIVE_FILES", "3 files or more"),
        ("MOST_ARCHIVE_BYTES", "the archive has 521 bytes or more"),
    ],
)
def test_a_tar_is_refused_at_the_header_that_passes_a_limit(monkeypatch, limit, message):
    write_archive(Path("a.tgz"), {f"top/{name}": "123456789" for name in "abc"})
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match=message):
        list(names_in(Path("a.tgz")))


def test_reading_an_archive_writes_nothing_and_follows_no_link(tmp_path, monkeypatch):
    (folder := tmp_path / "data").mkdir()
    monkeypatch.chdir(folder)
    names = ["top/../../up", str(tmp_path / "absolute"), "top/link/through"]
    with tarfile.open("a.tar", "w") as tar, zipfile.ZipFile("a.zip", "w") as archive:
        link = tarfile.TarInfo("top/link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        tar.addfile(link)
        for name in names:
            tar.addfile(tarfile.TarInfo(name), io.BytesIO())
            archive.writestr(name, "text")
    found = dict(contents(Path("a.tar"), list(names_in(Path("a.tar")))))
    assert (len(found), "link" in found) == (3, False)
    with opened(RawFile("a.zip", members={"up": "", "absolute": ""}), folder) as raw:
        assert raw.files == {"up": b"text", "absolute": b"text"}
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.tar", "a.zip", "data"]


def test_single_precision_logits_are_widened_once():
    z, y = np.zeros((2000, 500), np.float32), np.zeros(2000, int)
    np.savez("a", val_logits=z, val_labels=y, test_logits=z, test_labels=y)
    # As read, joined, and in double precision.
    assert peak_bytes(lambda: outputs("a.npz")) < 4.5 * 2 * z.nbytes
