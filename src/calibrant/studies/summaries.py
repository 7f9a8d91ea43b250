"""The jobs that follow the runs: scores, tables, figures and the report, or one exhibit alone."""

from functools import partial
from typing import TYPE_CHECKING, Any

from calibrant.config.published import dataset_notes
from calibrant.config.schema import Resources
from calibrant.registry.source import PACKAGE
from calibrant.store.files import checksum
from calibrant.store.formats import VERSIONS
from calibrant.studies.exhibits import Exhibit
from calibrant.studies.jobs import Job

if TYPE_CHECKING:
    from calibrant.studies.plan import Plan

# Each one's function, and the others that it waits for.
SUMMARIES = {
    "score": ("calibrant.pipeline.score.score_study", ()),
    "tables": ("calibrant.report.study.tables.write_tables", ("score",)),
    "figures": ("calibrant.report.study.figures.write_figures", ("score",)),
    "report": ("calibrant.report.study.page.write_report", ("score", "figures")),
}
EXHIBIT = "calibrant.report.study.exhibits.write_exhibit"
PUBLISHED = PACKAGE / "thesis/published"
TEMPLATES = PACKAGE / "report/templates"


def summary_job(plan: "Plan", name: str) -> Job:
    needs = SUMMARIES[name][1] or tuple(plan.batches)
    return Job(name, needs, plan.resources_for([name]), partial(_summary_content, plan, name))


def exhibit_job(plan: "Plan", exhibit: Exhibit) -> Job:
    """It waits for no more jobs than have the results that it shows."""
    runs = {r.run.id: r.run for results in exhibit.shown(plan.parts).values() for r in results}
    needs = [job.name for job in plan.batches.values() if any(r.id in runs for r in job.runs)]

    def content() -> list[Any]:
        scores = [_metrics(plan), list(map(plan.fingerprint, runs.values()))]
        return [plan.hash_of(EXHIBIT), _exhibit_content(plan, exhibit), _headings(plan), scores]

    return Job(f"exhibit/{exhibit.name}", tuple(needs), Resources(), content)


def _summary_content(plan: "Plan", name: str) -> list[Any]:
    function, after = SUMMARIES[name]
    content: list[Any] = [plan.hash_of(function), [plan.jobs[n].fingerprint for n in after]]
    if name == "score":
        scored = [[plan.fingerprint(result.run), result.labels] for result in plan.results]
        reading = plan.hash_of("calibrant.store.predictions.read_predictions")
        return [*content, VERSIONS["scores"], reading, scored, _metrics(plan)]
    shown = [each for each in plan.exhibits.values() if each.is_figure == (name == "figures")]
    content += [_headings(plan), [_exhibit_content(plan, exhibit) for exhibit in shown]]
    if name != "figures":
        content += map(dataset_notes, plan.datasets)
    if name == "report":
        content += [plan.study.description, *map(checksum, sorted(TEMPLATES.iterdir()))]
    return content


def _exhibit_content(plan: "Plan", exhibit: Exhibit) -> list[Any]:
    """All that it depends on, but for the scores."""
    shown = {part: [r.run.id for r in own] for part, own in exhibit.shown(plan.parts).items()}
    published = [] if exhibit.is_figure else sorted(map(checksum, PUBLISHED.iterdir()))
    baselines = [] if exhibit.is_of_the_thesis else plan.baselines
    return [exhibit.heading, plan.hash_of(exhibit.function), shown, published, *baselines]


def _metrics(plan: "Plan") -> list[Any]:
    return [[m.name, m.family, plan.hash_of(m.symbol)] for m in plan.catalogue.entries("metric")]


def _headings(plan: "Plan") -> list[Any]:
    return [[metric.title, metric.percent] for metric in plan.catalogue.entries("metric")]
