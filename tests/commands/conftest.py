import pytest

from tests.files import run_here


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """`calibrant`, in an empty folder and without the cost of a new process."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments, status=0: run_here(arguments, status, monkeypatch, capsys)
