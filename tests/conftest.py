import shutil

import pytest
from hypothesis import settings

from tests.helpers import TINY, calibrant, write_study

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A folder in which `calibrant run` has finished the tiny study. Tests must not change it."""
    folder = tmp_path_factory.mktemp("tiny") / "a földer's name"
    study = write_study(folder, TINY)
    process = calibrant("run", "--study", study, "--dir", folder)
    return folder, process.stderr


@pytest.fixture
def finished(tiny_run, tmp_path):
    """A copy of that folder without `.snakemake/`, free to change."""
    ignored = shutil.ignore_patterns(".snakemake")
    return shutil.copytree(tiny_run[0], tmp_path / "copy", ignore=ignored)
