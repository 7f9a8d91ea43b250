"""The small install of docs/decisions.md: four libraries, and calibrant without its others."""

import re
import sys
from importlib.metadata import distribution

import numpy as np
from packaging.requirements import Requirement

from calibrant.calibrators import GPCalibrator
from tests.helpers import CHECKOUT, digit_logits, execute

SERVER = """
import numpy as np
import calibrant
from calibrant.calibrators import GPCalibrator
from calibrant.decisions import Decider

z, y = np.load("z.npy"), np.load("y.npy")
calibrant.save(Decider.of(GPCalibrator().fit(z, y), z, y), "model")
np.save("probs.npy", calibrant.load_decider("model").decide(z, coverage=0.9).probs)
"""


def installed_with(name):
    """The files that pip installs for a package, with those of the packages that it requires."""
    package = distribution(name)
    needed = [
        r
        for r in map(Requirement, package.requires or [])
        if not r.marker or r.marker.evaluate({"extra": ""})
    ]
    own = {(file.parts[0], file.locate()) for file in package.files}
    return own.union(*(installed_with(requirement.name) for requirement in needed))


def test_four_libraries_under_400_mb_fit_and_serve_a_calibrator(tmp_path):
    (line,) = re.findall(r"pip install (numpy .*)", (CHECKOUT / "docs/decisions.md").read_text())
    files = set().union(*map(installed_with, line.split()))
    assert sum(path.stat().st_size for _, path in files if path.is_file()) < 350e6
    (site := tmp_path / "site").mkdir()
    (site / "calibrant").symlink_to(CHECKOUT / "src/calibrant")
    for top in {top for top, _ in files} - {".."}:
        (site / top).symlink_to(distribution("numpy").locate_file(top))

    z, y = digit_logits()
    np.save(tmp_path / "z.npy", z)
    np.save(tmp_path / "y.npy", y)
    execute(sys.executable, "-S", "-c", SERVER, cwd=tmp_path, env={"PYTHONPATH": str(site)})
    expected = GPCalibrator().fit(z, y).predict_proba(z)
    np.testing.assert_allclose(np.load(tmp_path / "probs.npy"), expected, atol=1e-6)
