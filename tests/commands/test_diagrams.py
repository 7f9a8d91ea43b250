"""What the figures of a comparison say."""

import pandas as pd
import pytest

from calibrant.registry.catalogue import Catalogue
from calibrant.report.comparison import page
from tests.helpers import in_process, overconfident


@pytest.mark.parametrize(("classes", "metric"), [(2, "ece_positive"), (3, "ece")])
def test_a_reliability_diagram_names_its_error_as_the_table_does(
    tmp_path, monkeypatch, classes, metric
):
    def note_titles(figure):
        titles.extend(axes.get_title().partition("\n")[2] for axes in figure.axes)
        return {"png": b""}

    titles, (logits, labels) = [], overconfident(300, bias=1, classes=classes)
    pd.DataFrame(logits).add_prefix("logit_").assign(label=labels).to_csv(tmp_path / "a.csv")
    monkeypatch.setattr(page, "images", note_titles)
    in_process("score", "a.csv", "--out", "out", cwd=tmp_path)
    value = pd.read_csv(tmp_path / "out/scores.csv", index_col="metric")["value"][metric]
    assert f"{Catalogue().find('metric', metric).title} {value:.2%}" in titles
