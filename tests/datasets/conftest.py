import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from calibrant.datasets import downloads, raw_files


class Publisher(BaseHTTPRequestHandler):
    """Gives the server's answers in turn, and then repeats the last.

    It serves ranges, and like Harvard's Dataverse refuses the default agent of requests.
    """

    def do_GET(self):
        answer = self.server.answers[min(self.server.requests, len(self.server.answers) - 1)]
        self.server.requests += 1
        if answer == "silence":
            self.rfile.read()  # until the client hangs up
            return
        status, body, length = answer
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if self.server.has_ranges else 0
        if self.headers["User-Agent"].startswith("python-requests"):
            status = 403
        self.send_response(206 if start and status == 200 else status)
        self.send_header("Content-Length", str((length or len(body)) - start))
        self.send_header("ETag", self.server.etag)
        if self.server.retry_after:
            self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()
        self.server.starts.append(start)
        with suppress(ConnectionError):  # the client may want only the headers
            self.wfile.write(body[start:])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    def download(url, *arguments):
        assert url.startswith("http://127.0.0.1:"), f"{url} was not supplied"
        downloads.download(url, *arguments)

    monkeypatch.setattr(raw_files, "download", download)
    monkeypatch.setenv("CALIBRANT_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    pauses = []
    monkeypatch.setattr(downloads, "time", SimpleNamespace(sleep=pauses.append))
    (tmp_path / "data").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.requests, server.url = 0, f"http://127.0.0.1:{server.server_port}/"
        server.has_ranges, server.etag, server.starts = True, '"1"', []
        server.retry_after, server.pauses = "", pauses
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
