import pytest

from tests.files import run_here


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """`calibrant`, in an empty folder and without the cost of a new process."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments, status=0: run_here(arguments, status, monkeypatch, capsys)


@pytest.fixture
def unguarded(monkeypatch):
    """A network of a step or two is no good, and would be refused as collapsed."""
    monkeypatch.setattr("calibrant.calibrators.neural.require_accuracy", lambda *_: None)
