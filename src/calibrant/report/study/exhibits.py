"""Making one of the thesis's tables or figures."""

import pkgutil
from pathlib import Path

from matplotlib.figure import Figure

from calibrant.pipeline.score import Scorer
from calibrant.report.study.evidence import Evidence
from calibrant.report.study.tables import exhibit_tables, write_table
from calibrant.report.style import GREY, images, stamp_as_rehearsal, theme
from calibrant.store.files import write_atomically
from calibrant.studies.exhibits import Exhibit
from calibrant.studies.plan import Plan


def write_exhibit(plan: Plan, name: str) -> list[Path]:
    exhibit, scorer = plan.exhibits[name], Scorer(plan)
    if exhibit.is_figure:
        return write_figure(exhibit, scorer)
    return write_table(plan, name, exhibit_tables(exhibit, scorer))


def write_figure(exhibit: Exhibit, scorer: Scorer) -> list[Path]:
    evidence, draw = Evidence(exhibit, scorer), pkgutil.resolve_name(exhibit.function)
    with theme():
        if not exhibit.parts:
            figure, caption = draw()
        else:
            figure, caption = draw(evidence) if evidence.finished() else _not_run(evidence)
        if scorer.plan.is_rehearsal:
            stamp_as_rehearsal(figure)
        drawn = images(figure, caption=f"{caption} {evidence.gaps()}".strip())
    return write_images(scorer.plan, exhibit.name, drawn)


def write_images(plan: Plan, name: str, drawn: dict[str, bytes]) -> list[Path]:
    paths = {suffix: plan.layout.figures / f"{name}.{suffix}" for suffix in drawn}
    for suffix, path in paths.items():
        write_atomically(path, drawn[suffix])
    return list(paths.values())


def _not_run(evidence: Evidence) -> tuple[Figure, str]:
    figure = Figure((5, 0.8))
    figure.text(0.5, 0.45, f"{evidence.exhibit.heading}: not run", color=GREY, ha="center")
    return figure, "" if evidence.results() else "This study has none of the runs that it shows."
