import shutil

import pytest
from filelock import FileLock
from hypothesis import settings

from calibrant.config.project import Config, study_file
from calibrant.runtime.startup import collect_garbage_less
from calibrant.studies.plan import Plan
from tests.helpers import TINY, calibrant, write_study

collect_garbage_less()
settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory, worker_id):
    """A folder in which `calibrant run` has finished the tiny study. Tests must not change it."""
    own = tmp_path_factory.getbasetemp()
    shared = own if worker_id == "master" else own.parent  # one run serves every worker
    folder, log = shared / "a földer's name", shared / "tiny.log"
    with FileLock(shared / "tiny.lock"):
        if not log.exists():
            study = write_study(folder, TINY)
            log.write_text(calibrant("run", "--study", study, "--dir", folder).stderr)
    return folder, log.read_text()


@pytest.fixture
def finished(tiny_run, tmp_path):
    """A copy of that folder without `.snakemake/`, free to change."""
    ignored = shutil.ignore_patterns(".snakemake")
    return shutil.copytree(tiny_run[0], tmp_path / "copy", ignore=ignored)


@pytest.fixture(scope="session")
def thesis(tmp_path_factory):
    """The plan of the thesis study, of which nothing has run."""
    return Plan(study_file("thesis"), Config(results=tmp_path_factory.mktemp("thesis")))
