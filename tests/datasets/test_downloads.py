"""Downloads, from a server on this machine, and files supplied by hand."""

import hashlib
import io
import re
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from calibrant.data.benchmarks.parsing import numbers
from calibrant.data.raw_files import RawFile, Unavailable, opened
from calibrant.errors import InputError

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


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body, length = self.server.answer
        self.server.requests += 1
        self.send_response(status)
        self.send_header("Content-Length", str(length or len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("CALIBRANT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "data").mkdir()
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.requests = 0
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def read(raw, server, data_dir=None):
    raw = replace(raw, url=f"http://127.0.0.1:{server.server_port}/{raw.name}")
    with opened(raw, data_dir) as content:
        return numbers(content.only).tolist()


def files_in(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


@pytest.mark.parametrize(("raw", "body"), [(PLAIN, TEXT), (ZIP, ARCHIVE)], ids=["text", "zip"])
def test_a_file_is_downloaded_once_and_never_into_the_data_folder(server, tmp_path, raw, body):
    server.answer = 200, body, None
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
def test_a_bad_download_is_refused_and_leaves_nothing(server, tmp_path, fault):
    raw, server.answer, cause = FAULTS[fault]
    message = f"did not give {raw.name} .*{cause}.* put it in {re.escape(str(tmp_path / 'data'))}"
    with pytest.raises(Unavailable, match=message):
        read(raw, server, tmp_path / "data")
    assert files_in(tmp_path) == []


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
