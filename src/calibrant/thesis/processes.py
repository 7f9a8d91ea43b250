"""Chapter 5 has plots alone. These are the only figures that its author gives as numbers."""

from calibrant.report.grid import ScoreTable
from calibrant.report.study.evidence import Evidence
from calibrant.thesis.building import tabulate


def power(evidence: Evidence) -> list[ScoreTable]:
    scores = evidence.scores(["nll", "rmse"]).sort_values("inducing", kind="stable")
    notes = [
        "The figures come with the author's code, which names neither data set nor split. Their "
        "scale, and the match of svgp to three decimals, point to these."
    ]
    keys, caption = ["inducing", "method"], "Test scores on split 1."
    return [tabulate(evidence, scores, keys, caption, over="", notes=notes)]
