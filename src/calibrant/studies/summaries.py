"""The jobs that follow the runs: scores, tables, figures and the report, or one exhibit alone."""

from functools import partial
from typing import Any

from calibrant.config.published import dataset_notes
from calibrant.config.schema import Resources
from calibrant.registry.source import PACKAGE
from calibrant.store.files import checksum
from calibrant.store.formats import VERSIONS
from calibrant.studies.exhibits import Exhibit
from calibrant.studies.jobs import Job
from calibrant.studies.outline import Outline
from calibrant.studies.resources import Sizing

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


def summary_jobs(sizing: Sizing, batches: dict[str, Job]) -> dict[str, Job]:
    jobs: dict[str, Job] = {}
    for name, (_, after) in SUMMARIES.items():
        content = partial(_summary_content, sizing.outline, name, [jobs[each] for each in after])
        jobs[name] = Job(name, after or tuple(batches), sizing.under([name]), content)
    return jobs


def exhibit_job(outline: Outline, batches: dict[str, Job], exhibit: Exhibit) -> Job:
    """It waits only for the jobs whose results it shows."""
    runs = {r.run.id: r.run for results in exhibit.shown(outline.parts).values() for r in results}
    needs = [job.name for job in batches.values() if any(r.id in runs for r in job.runs)]

    def content() -> list[Any]:
        scores = [_metrics(outline), list(map(outline.fingerprint, runs.values()))]
        shown = [_exhibit_content(outline, exhibit), _headings(outline)]
        return [outline.hash_of(EXHIBIT), *shown, scores]

    return Job(f"exhibit/{exhibit.name}", tuple(needs), Resources(), content)


def _summary_content(outline: Outline, name: str, earlier: list[Job]) -> list[Any]:
    content: list[Any] = [outline.hash_of(SUMMARIES[name][0]), [job.fingerprint for job in earlier]]
    if name == "score":
        scored = [[outline.fingerprint(result.run), result.labels] for result in outline.results]
        reading = outline.hash_of("calibrant.store.predictions.read_predictions")
        return [*content, VERSIONS["scores"], reading, scored, _metrics(outline)]
    shown = [each for each in outline.exhibits.values() if each.is_figure == (name == "figures")]
    content += [_headings(outline), [_exhibit_content(outline, exhibit) for exhibit in shown]]
    if name != "figures":
        content += map(dataset_notes, outline.datasets)
    if name == "report":
        content += [outline.study.description, *map(checksum, sorted(TEMPLATES.iterdir()))]
    return content


def _exhibit_content(outline: Outline, exhibit: Exhibit) -> list[Any]:
    """All that it depends on, but for the scores."""
    shown = {part: [r.run.id for r in own] for part, own in exhibit.shown(outline.parts).items()}
    published = [] if exhibit.is_figure else sorted(map(checksum, PUBLISHED.iterdir()))
    baselines = [] if exhibit.is_of_the_thesis else outline.baselines
    asked = exhibit.request and exhibit.request.model_dump()
    return [exhibit.heading, outline.hash_of(exhibit.function), shown, published, baselines, asked]


def _metrics(outline: Outline) -> list[Any]:
    return [
        [m.name, m.family, outline.hash_of(m.symbol)] for m in outline.catalogue.entries("metric")
    ]


def _headings(outline: Outline) -> list[Any]:
    return [[metric.title, metric.percent] for metric in outline.catalogue.entries("metric")]
