"""Downloads, from a server on this machine, and files supplied by hand."""

import hashlib
import io
import os
import re
import zipfile
from dataclasses import replace

import pytest

from calibrant.datasets import downloads
from calibrant.datasets.raw_files import RawFile, Unavailable, opened
from calibrant.datasets.tables.parsing import numbers
from calibrant.errors import InputError
from calibrant.runtime import progress

TEXT = b"1,2\n3,4\n"
CHECKSUM = "sha256:" + hashlib.sha256(TEXT).hexdigest()
HTML = b"<html><body>We have moved.</body></html>"


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


ARCHIVE = zipped({"set/rows.txt": TEXT, "__MACOSX/set/._rows.txt": b"\0"})
PLAIN = RawFile("rows.txt", checksum=CHECKSUM)
UNCHECKED = RawFile("rows.txt")
ZIP = RawFile("set.zip", members={"rows.txt": CHECKSUM}, aliases=("my_rows.txt",))


def read(raw, server, data_dir=None):
    raw = replace(raw, url=server.url + raw.name)
    with opened(raw, data_dir) as content:
        return numbers(content.only).tolist()


def files_in(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


@pytest.mark.parametrize(("raw", "body"), [(PLAIN, TEXT), (ZIP, ARCHIVE)], ids=["text", "zip"])
def test_a_file_is_downloaded_once_and_never_into_the_data_folder(server, tmp_path, raw, body):
    server.answers = [(200, body, None)]
    for _ in range(2):
        assert read(raw, server, tmp_path / "data") == [[1, 2], [3, 4]]
    assert server.requests == 1
    assert files_in(tmp_path) == [f"cache/{raw.name}"]


FAULTS = {
    "404": (PLAIN, (404, HTML, None), "404"),
    "HTML": (PLAIN, (200, HTML, None), "sha256 checksum"),
    "HTML without a checksum": (UNCHECKED, (200, HTML, None), "could not convert"),
    "HTML for a zip": (ZIP, (200, HTML, None), "not a zip"),
    "half a zip": (ZIP, (200, ARCHIVE[:150], None), "not a zip"),
    "a broken connection": (UNCHECKED, (200, TEXT[:4], len(TEXT)), "IncompleteRead"),
    "another zip": (ZIP, (200, zipped({"other.txt": TEXT}), None), "holds no rows.txt"),
    "an altered member": (ZIP, (200, zipped({"rows.txt": b"1,2\n"}), None), "sha256 checksum"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_download_is_refused_and_not_kept(server, tmp_path, fault):
    raw, answer, cause = FAULTS[fault]
    server.answers = [answer]
    message = f"did not give {raw.name} .*{cause}.* put it in {re.escape(str(tmp_path / 'data'))}"
    with pytest.raises(Unavailable, match=message):
        read(raw, server, tmp_path / "data")
    assert [name for name in files_in(tmp_path) if not name.endswith(".part")] == []
    assert server.requests == (1 if fault in ("404", "HTML without a checksum") else 3)


@pytest.mark.parametrize(
    "fault",
    [(503, HTML, None), (429, HTML, None), (200, HTML, None), (200, TEXT[:4], 8), "silence"],
    ids=["503", "429", "checksum", "cut short", "silence"],
)
def test_a_passing_fault_is_outlasted(server, tmp_path, monkeypatch, fault):
    if fault == "silence":
        monkeypatch.setattr(downloads, "TIMEOUT", 0.5)
    server.answers = [fault, (200, TEXT, None)]
    assert read(PLAIN, server) == [[1, 2], [3, 4]]
    assert (server.requests, files_in(tmp_path)) == (2, ["cache/rows.txt"])


@pytest.mark.parametrize(
    ("status", "asked", "pauses"),
    [
        (429, "90", [90] * 4),
        (403, "7", [7] * 4),
        (503, "Wed, 21 Oct 2015 07:28:00 GMT", [1] * 4),
        (429, "", [5, 20, 60, 120]),
        (429, "soon", [5, 20, 60, 120]),
    ],
)
def test_a_busy_server_is_given_the_time_that_it_asks_for(server, status, asked, pauses):
    server.answers, server.retry_after = [(status, HTML, None)] * 4 + [(200, TEXT, None)], asked
    assert read(PLAIN, server) == [[1, 2], [3, 4]]
    assert server.pauses == pauses


@pytest.mark.parametrize(("asked", "requests"), [("5", 5), ("86400", 1)])
def test_a_server_that_stays_busy_is_given_up(server, asked, requests):
    server.answers, server.retry_after = [(429, HTML, None)], asked
    with pytest.raises(Unavailable, match="429"):
        read(PLAIN, server)
    assert server.requests == requests


@pytest.mark.parametrize("then", ["the same", "no ranges", "revised"])
def test_a_download_that_broke_goes_on_at_the_next_start(server, tmp_path, then):
    old, new = (row * 2**16 for row in (b"1,2\n", b"3,4\n"))
    server.answers = [(200, old[: 2**17], len(old))]
    with pytest.raises(Unavailable, match="IncompleteRead"):
        read(UNCHECKED, server)
    server.answers, server.has_ranges = [(200, old, None)], then != "no ranges"
    if then == "revised":
        server.answers, server.etag = [(200, new, None)], '"2"'
    assert read(UNCHECKED, server) == [[3, 4] if then == "revised" else [1, 2]] * 2**16
    assert server.starts[-1] == (2**17 if then == "the same" else 0)
    assert files_in(tmp_path) == ["cache/rows.txt"]


def test_a_second_address_is_tried_and_named_if_it_fails_too(server):
    raw = replace(PLAIN, second_url=f"{server.url}mirror")
    server.answers = [(404, HTML, None), (403, HTML, None), (404, HTML, None), (200, TEXT, None)]
    with pytest.raises(Unavailable, match=r"404 .* nor did .*mirror: .*403"):
        read(raw, server)
    assert read(raw, server) == [[1, 2], [3, 4]]


def test_a_server_that_is_down_is_named_in_plain_words(server, caplog):
    server.shutdown()
    server.server_close()
    with pytest.raises(Unavailable, match=r"rows.txt \(no connection: Connection refused\)\. Get"):
        read(PLAIN, server)
    assert caplog.text.count("Trying again") == 2


def test_a_full_disk_is_not_tried_again(server, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    server.answers = [(200, TEXT, None)]
    with pytest.raises(Unavailable, match="No space left"):
        read(PLAIN, server)
    assert (server.requests, files_in(tmp_path)) == (1, [])


def test_a_damaged_cached_file_is_replaced_with_progress_shown(
    server, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    caplog.set_level("INFO", "calibrant")
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/rows.txt").write_bytes(TEXT[:4])
    server.answers = [(200, TEXT, None)]
    assert read(PLAIN, server) == [[1, 2], [3, 4]]
    assert "rows.txt: 0 of 0 MB" in caplog.text


@pytest.mark.parametrize("name", ["set.zip", "set/rows.txt", "rows.txt", "my_rows.txt"])
def test_a_supplied_file_is_used_and_a_wrong_one_is_refused_and_kept(server, tmp_path, name):
    path = tmp_path / "data" / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(ARCHIVE if name == "set.zip" else TEXT)
    assert read(ZIP, server, tmp_path / "data") == [[1, 2], [3, 4]]
    path.write_bytes(b"5,6\n")
    with pytest.raises(Unavailable, match=r"is not the expected file .* Replace it with set\.zip"):
        read(ZIP, server, tmp_path / "data")
    assert (server.requests, files_in(tmp_path)) == (0, [f"data/{name}"])


def test_a_misspelt_data_folder_starts_no_download(server, tmp_path):
    with pytest.raises(InputError, match="there is no data folder"):
        read(PLAIN, server, tmp_path / "dtaa")
    assert server.requests == 0
