"""Every backbone through every calibrator. The thesis has no such table."""

from calibrant.report.grid import Cell, Row, ScoreTable
from calibrant.report.study.evidence import Evidence
from calibrant.thesis.building import in_order, tabulate

METRICS = ("accuracy", "ece", "nll", "brier")


def tables(evidence: Evidence) -> list[ScoreTable]:
    scores = in_order(evidence.scores(METRICS), "metric", METRICS)
    caption = "Test scores under the tuned recipe, as mean ± standard error over backbones."
    found = [tabulate(evidence, scores, ["dataset", "method"], caption)]
    methods = list(scores["method"].unique())
    for metric in ("nll", "ece") if methods else ():
        measure, rows = evidence.measure(metric), []
        of_metric = scores[scores["metric"] == metric]
        for names, network in of_metric.groupby(["dataset", "backbone"], sort=False):
            cells = {
                method: Cell.mean(evidence.cell_id(*names, method, metric), measure, runs, "seeds")
                for method, runs in network.groupby("method")
            }
            labels = dict(zip(("dataset", "backbone"), names, strict=True))
            rows.append(Row(labels, list(map(cells.get, methods))))
        title = f"{measure.heading} of each backbone"
        found.append(ScoreTable(f"The zoo: test {title}.", methods, rows, title=title))
    return found
