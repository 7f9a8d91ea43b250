"""Degenerate but legal data gets its tables, figures and report, with no NaN in them."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from calibrant.registry.catalogue import Catalogue
from calibrant.report.gp_panels import score_panels
from calibrant.report.headings import numeral
from calibrant.report.views import View
from tests.files import npz
from tests.helpers import do_all_jobs, plan_of

Z = np.random.default_rng(0).normal(size=(20, 3))
MASKED = np.where([False, False, True], -np.inf, Z)
PLUGIN = """
import numpy as np
from calibrant import register
from calibrant.metrics import GaussianMixture

@register("gp", "broad")
class Broad:
    def __init__(self, inducing=1):
        pass

    def fit(self, X, y):
        self.scale = np.abs(y).max()

    def predict_distribution(self, X):
        return GaussianMixture(np.ones((len(X), 1)), self.scale, self.scale)
"""


def require_no_nan(folder, *printed):
    files = [
        path for suffix in ("html", "csv", "md", "tex") for path in folder.rglob(f"*.{suffix}")
    ]
    assert len(files) > 1
    for text in [*printed, *(path.read_text() for path in files)]:
        shown = re.sub(r'(?s)base64,[^"]*|<script>.*?</script>', "", text)
        assert not re.search(r"(?i)\bnan\b|RuntimeWarning|encountered in", shown)


def split(val, test):
    return dict(
        zip(["val_logits", "val_labels", "test_logits", "test_labels"], [*val, *test], strict=True)
    )


CASES = {
    "one_row": split((Z, Z.argmax(1)), (Z[:1], [0])),
    "huge_and_wrong": split((1e30 * Z[:10], Z[:10].argmin(1)), (1e30 * Z[10:], Z[10:].argmin(1))),
    "masked_labels": split((MASKED[:10], np.arange(10) % 2), (MASKED[10:], np.arange(10) % 3)),
}


@pytest.mark.parametrize("case", CASES)
def test_compare(run, tmp_path, case):
    printed = run("compare", npz("a.npz", **CASES[case]), "--methods", "ts", "--out", "here")
    require_no_nan(tmp_path, printed.out, printed.err)
    assert pd.read_csv("here/scores.csv")["value"].notna().all()


def test_a_study_whose_every_nll_is_infinite(tmp_path):
    file = npz(tmp_path / "a.npz", **CASES["masked_labels"])
    plan = plan_of(tmp_path, {"logits": {"files": [str(file)], "calibrators": ["ts"]}})
    do_all_jobs(plan)
    require_no_nan(plan.layout.root)
    assert (plan.layout.tables / "a.md").read_text().count("| inf |") == 4


def test_gp_on_tiny_targets(run, tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "config.yaml").write_text("plugins: [mine.py]")
    pd.DataFrame({"x": Z[:12, 0], "y": 1e-30 * Z[:12, 1]}).to_csv("a.csv", index=False)
    options = ["--models", "broad", "--inducing", "1,2", "--splits", "1-2", "--out", "here"]
    printed = run("gp", "a.csv", "--target", "y", *options)
    require_no_nan(tmp_path / "here", printed.out, printed.err)
    assert "e-30 ±" in printed.out


def test_an_infinite_score_is_not_averaged_away_in_a_figure():
    names = dict.fromkeys(["backbone", "loss", "setup", "variant", "recipe"], "")
    scores = pd.DataFrame(
        names
        | {"method": ["svgp", "svgp", "tgp", "tgp"], "value": [1, 3, 1, np.inf]}
        | {"metric": "nll", "status": "done", "inducing": 5, "dataset": "a", "split": [1, 2, 1, 2]}
    )
    view = View("a", "regression", scores, {"nll": Catalogue().find("metric", "nll")})
    axes = score_panels(view, ["nll"], aspect=1).ax
    points = np.concatenate(
        [line.get_ydata() for line in axes.lines if line.get_marker() != "None"]
    )
    plt.close(axes.figure)
    assert points[np.isfinite(points)].tolist() == [2]
    assert axes.get_ylabel() == "NLL (nats), where finite"


@pytest.mark.parametrize(
    ("value", "decimals", "text"),
    [(-1e-9, 2, "0.00"), (1.5e200, 4, "1.500e+200"), (2e-12, 14, "2.000e-12"), (np.inf, 4, "inf")],
)
def test_a_number_of_any_size_fits_its_column(value, decimals, text):
    assert numeral(value, decimals) == text
