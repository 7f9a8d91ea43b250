"""Publish a finished study as results/reference/, and bring the manual's figures into line with it.

python -m tools.reference [results/cpu]      # without a folder, only the second
"""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

from calibrant.audit.verify import Verification
from calibrant.pipeline.reuse import States
from calibrant.store.layout import Layout
from calibrant.store.records import Record, write_record
from calibrant.studies.copies import FOLDER, copied_plan
from calibrant.studies.plan import Plan
from tools.quotes import PAGES, REFERENCE, cells_in, requoted

FIGURES = (
    "figure-logits", "fashion_mnist-reliability", "figure-2.2", "figure-4.2", "figure-5.6",
    "figure-5.9", "figure-5.11", "figure-5.14", "figure-5.15", "figure-5.16",
)  # fmt: skip
NOTE = """\
# The {name} study, as measured

These are its scores, tables, some figures and the records of its {runs} runs, which took
{hours:.1f} core-hours. Data, weights and predictions are left out, so `explain` and `status` work
here, and the other commands do not. [Results](../../docs/results.md) says what they show.
"""


def archive(plan: Plan, to: Path) -> None:
    source, target, states = plan.layout, Layout(to), States(plan)
    for run in plan.runs.values():
        if states.of(run) not in ("done", "failed"):
            sys.exit(f"{run.id} is {states.of(run)}, since {states.why(run)}. Finish the study.")
    for fault in Verification(plan).faults():
        sys.exit(f"{fault.subject} is {fault.kind}. See `calibrant verify`.")
    shutil.rmtree(to, ignore_errors=True)
    shutil.copytree(source.root / FOLDER, to / FOLDER)
    shutil.copytree(source.tables, target.tables, ignore=shutil.ignore_patterns("*.tex", ".*"))
    shutil.copy(source.scores, target.scores)
    target.figures.mkdir()
    for path in source.figures.glob("*.png"):
        if path.stem in FIGURES:
            shutil.copy(path, target.figures)
    records = list(filter(None, map(states.record, plan.runs.values())))
    for record in records:
        write_record(target.record(record.run_id), anonymous(record))
    hours = sum(record.seconds for record in records) / 3600
    target.archive_note.write_text(NOTE.format(name=plan.name, runs=len(records), hours=hours))


def anonymous(record: Record) -> Record:
    """Without the machine's name, or the folders that it kept the raw files in."""
    environment = {key: value for key, value in record.environment.items() if key != "host"}
    sources = {Path(path).name: sha256 for path, sha256 in record.sources.items()}
    return replace(record, environment=environment, sources=sources)


if __name__ == "__main__":
    for folder in sys.argv[1:2]:
        archive(copied_plan(Path(folder), None) or sys.exit(f"{folder} has no study."), REFERENCE)
    cells = cells_in(REFERENCE)
    for page in PAGES:
        page.write_text(requoted(page.read_text(), cells))
