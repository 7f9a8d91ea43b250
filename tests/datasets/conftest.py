import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from calibrant.datasets import downloads, raw_files


class Publisher(BaseHTTPRequestHandler):
    """Gives the server's answers in turn, and then repeats the last."""

    def do_GET(self):
        answer = self.server.answers[min(self.server.requests, len(self.server.answers) - 1)]
        self.server.requests += 1
        if answer == "silence":
            self.rfile.read()  # until the client hangs up
            return
        status, body, length = answer
        self.send_response(status)
        self.send_header("Content-Length", str(length or len(body)))
        self.end_headers()
        self.wfile.write(body)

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
    monkeypatch.setattr(downloads, "PAUSES", (0, 0))
    (tmp_path / "data").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.requests, server.url = 0, f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
