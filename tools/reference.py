"""Grow results/reference/ by a study's finished runs, and bring the manual's figures into line.

python -m tools.reference publish results/cifar    # what is finished there joins the reference
python -m tools.reference continue cifar           # run only what the reference still lacks
python -m tools.reference                          # the tables, and the manual's figures
"""

import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from scipy.cluster.hierarchy import DisjointSet

from calibrant.config.project import read_config, study_file
from calibrant.metrics.intervals import RESAMPLES
from calibrant.pipeline.amend import has_other_defaults, refit
from calibrant.pipeline.archive import HELD_OUT, ArchivedScorer
from calibrant.pipeline.locking import study_lock
from calibrant.pipeline.reuse import States
from calibrant.report.study import shift_tables
from calibrant.report.study.exhibits import write_figure
from calibrant.report.study.tables import exhibit_tables, views, write_table
from calibrant.runtime.progress import show_progress
from calibrant.store.files import checksum
from calibrant.store.layout import Layout
from calibrant.store.outputs import read_output, write_output
from calibrant.store.records import Record, write_record
from calibrant.store.scores import SCHEMA, frame_of, read_scores, write_scores
from calibrant.studies.plan import Plan
from calibrant.studies.runs import FETCHING, Run
from calibrant.studies.shifts import SHIFTS
from calibrant.studies.stored_study import FOLDER, SETTINGS, archived_plan, copied_plan, leave_copy
from tools.counts import counted
from tools.quotes import PAGES, REFERENCE, cells_in, requoted

FIGURES = (
    "figure-logits", "figure-ranks", "figure-rows", "figure-time",
    "fashion_mnist-reliability", "figure-shifts", "figure-draws", "figure-2.2",
    "figure-4.2", "figure-4.4",
    "figure-5.6", "figure-5.9", "figure-5.11", "figure-5.14", "figure-5.15", "figure-5.16",
)  # fmt: skip
NOTE = """\
# The reference results, as measured

These are scores, tables, some figures and the record of every run. Of the predictions, only the
validation and test logits of our CIFAR-10 networks are kept. `explain`, `status` and `rerun`
work here. [Results](../../docs/results.md) says what they show.

These are the runs' clock times, added up. Those on a GPU shared one card.

| Study | Runs | Hours on a CPU | Hours on a GPU |
|---|--:|--:|--:|
"""
OF_NETWORKS = ("chapter3", "chapter4", "robustness", "implicit")  # the parts whose logits are kept
PAIRED = ("accuracy", "ece", "nll", "unfamiliar_auroc")
MOST_CLASSES = 10  # of a network whose logits are kept. Those of CIFAR-100 take 9 MB each.


def publish(source: Plan, to: Path) -> None:
    """Add the finished runs of `source` to an archive, whose other runs need not be at hand."""
    states, target = States(source, any_code=True), Layout(to)
    runs = {
        run.id: run for family in families(source) if finished(family, states) for run in family
    }
    if not runs:
        sys.exit(f"Nothing in {source.layout.root} is finished. See `calibrant status`.")
    runs = {key: each for run in runs.values() for key, each in run.ancestry.items()}
    records = {key: record for key, run in runs.items() if (record := states.record(run))}
    files = {
        key: {name: record.checked_output(source.layout.run(key), name) for name in record.outputs}
        for key, record in records.items()
    }

    _leave_study(source, to / FOLDER / source.name)
    target.archive_note.touch()
    with_logits = {result.run.id for part in OF_NETWORKS for result in source.parts.get(part, [])}
    for key, record in records.items():
        _keep(record, files[key], target, key in with_logits)

    plan = archived_plan(to)
    for folder in to.glob("runs/*"):
        if folder.name not in plan.runs:  # since its study was edited
            shutil.rmtree(folder)
    fresh = {key: lambda name, own=own: read_output(own[name]) for key, own in files.items()}
    scorer = ArchivedScorer(plan, fresh)
    _find_what_later_slices_need(scorer)
    write_scores(target.scores, _scores(scorer))
    _remake_exhibits(scorer)
    scorer.write_memos()
    for path in source.layout.figures.glob("*.png"):
        is_drawn_here = path.stem in plan.exhibits and plan.exhibits[path.stem].parts
        if path.stem in FIGURES and not is_drawn_here:
            target.figures.mkdir(exist_ok=True)
            shutil.copy(path, target.figures)
    for path in target.figures.glob("*.pdf"):
        path.unlink()
    for path in target.figures.glob("*.png"):
        _shrink(path)
    _tidy(plan)


def families(plan: Plan) -> list[list[Run]]:
    """The runs that rest on one another, such as a network and its calibrators.

    A family is published whole, since a network trained again elsewhere would have other logits.
    """
    fits = {
        key: run for key, run in plan.runs.items() if run.stage not in (*FETCHING, "read_table")
    }
    linked = DisjointSet(fits)
    for key, run in fits.items():
        for source in run.inputs:
            if source.id in fits:
                linked.merge(key, source.id)
    return [[run for key, run in fits.items() if key in own] for own in linked.subsets()]


def finished(family: list[Run], states: States) -> bool:
    """Whether each has a result of its own, and not only a data set that was missing."""
    return all(
        states.of(run) in ("done", "failed")
        and states.of(run.origin) == "done"
        and (record := states.record(run))
        and not has_other_defaults(run, record)
        for run in family
    )


def lacking(plan: Plan, archive: Path) -> list[Run]:
    """The runs to do here, so that every family is finished either here or in the archive."""
    here, there = States(plan), States(archived_plan(archive))
    left = [run for family in families(plan) if not finished(family, there) for run in family]
    needed = {key: each for run in left for key, each in run.ancestry.items()}
    return [run for run in needed.values() if here.of(run) != "done"]


def _leave_study(source: Plan, folder: Path) -> None:
    """The files of logits that only earlier slices had stay listed, or their runs would go."""
    files = [*read_config({}, folder / SETTINGS).logits, *source.config.logits]
    by_name = {each.name or each.file.stem: each for each in files}
    config = source.config.model_copy(update={"logits": list(by_name.values())})
    leave_copy(Plan(source.file, config, source.layout.root), folder)


def _keep(record: Record, files: dict[str, Path], target: Layout, with_logits: bool) -> None:
    folder, outputs = target.run(record.run_id), dict(record.outputs)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if with_logits and "curves.parquet" in files:
        shutil.copy(files["curves.parquet"], folder)
    is_small = "inputs" in record.fitted and record.fitted["inputs"]["classes"] <= MOST_CLASSES
    if with_logits and is_small:
        write_output(folder / HELD_OUT, read_output(files["logits.parquet"]).of("val", "test"))
        outputs[HELD_OUT] = checksum(folder / HELD_OUT)
    # Without the machine's name, or the folders that it kept the raw files in.
    environment = {key: value for key, value in record.environment.items() if key != "host"}
    sources = {Path(path).name: sha256 for path, sha256 in record.sources.items()}
    record = replace(record, environment=environment, sources=sources, outputs=outputs)
    write_record(target.record(record.run_id), record)


def _shrink(path: Path) -> None:
    """A figure in 256 colours takes under half the room."""
    with Image.open(path) as image:
        if image.mode != "P":
            caption = PngInfo()
            caption.add_text("Description", image.info.get("Description", ""))
            image.convert("RGB").quantize().save(path, optimize=True, pnginfo=caption)


def _find_what_later_slices_need(scorer: ArchivedScorer) -> None:
    """A run may be paired with one that comes later, when its own predictions have gone."""
    plan = scorer.plan
    results = [result for part in OF_NETWORKS for result in plan.parts.get(part, [])]
    shifted = [result for result in plan.parts.get(SHIFTS, []) if result.clean]
    for result in results + shifted:
        if result.run.id in scorer.fresh and scorer.states.of(result.run) == "done":
            count = shift_tables.RESAMPLES if result.clean else RESAMPLES
            for metric in plan.catalogue.metrics(result.labels["task"]):
                if metric.name in PAIRED:
                    scorer.resamples(result, metric, count=count)


def _scores(scorer: ArchivedScorer) -> list[dict]:
    """Earlier runs keep their rows as they were, with the settings of their day."""
    plan = scorer.plan
    old = read_scores(plan.layout.scores) if plan.layout.scores.exists() else frame_of([])
    old = old[old["run_id"].isin(plan.runs.keys() - scorer.fresh.keys())]
    old = old[old["status"] != "waiting"]
    known = set(old["run_id"])
    new = frame_of(scorer.rows([r for r in plan.results if r.run.id not in known]))
    place = {result.run.id: n for n, result in reversed(list(enumerate(plan.results)))}
    both = pd.concat([old, new]).sort_values(
        "run_id", key=lambda ids: ids.map(place), kind="stable"
    )
    return pa.Table.from_pandas(both, SCHEMA, preserve_index=False).to_pylist()


def _remake_exhibits(scorer: ArchivedScorer) -> None:
    """Those that show a fresh run. The others may rest on predictions that have gone."""
    plan = scorer.plan
    for name, exhibit in plan.exhibits.items():
        shown = [result for own in exhibit.shown(plan.parts).values() for result in own]
        if any(result.run.id in scorer.fresh for result in shown):
            if not exhibit.is_figure:
                write_table(plan, name, exhibit_tables(exhibit, scorer))
            elif name in FIGURES:
                write_figure(exhibit, scorer)
        elif not exhibit.is_figure and not any(scorer.states.record(r.run) for r in shown):
            write_table(plan, name, exhibit_tables(exhibit, scorer))  # which says "not run"
    _write_data_sets_tables(plan, set(scorer.fresh))


def _write_data_sets_tables(plan: Plan, run_ids: set[str]) -> None:
    """Of those that have any of these runs. The arena's sets are all in table-sets."""
    of_the_arena = {result.run.id for result in plan.parts.get("logits", [])}
    for view in views(plan):
        if view.scores["run_id"].isin(run_ids - of_the_arena).any():
            write_table(plan, view.dataset, view.tables())


def _costs(plan: Plan) -> Iterator[str]:
    states = States(plan)
    records = [record for run in plan.runs.values() if (record := states.record(run))]
    for study in (*plan.others, plan):
        own = [record for record in records if plan.study_of(record.run_id) == study.name]
        cpu, gpu = (sum(r.seconds for r in own if r.device == d) / 3600 for d in ("cpu", "cuda"))
        yield f"| `{study.name}` | {len(own)} | {cpu:.1f} | {gpu:.1f} |\n"


def remake_tables(archive: Path) -> None:
    """From what the archive has kept, after a change to their code."""
    scorer = ArchivedScorer(archived_plan(archive))
    for name, exhibit in scorer.plan.exhibits.items():
        if not exhibit.is_figure:
            write_table(scorer.plan, name, exhibit_tables(exhibit, scorer))
    _write_data_sets_tables(scorer.plan, set(scorer.plan.runs))
    _tidy(scorer.plan)


def _tidy(plan: Plan) -> None:
    """Without LaTeX, and with a note that lists every table and figure."""
    layout = plan.layout
    shutil.rmtree(layout.tables / "further", ignore_errors=True)
    for path in layout.tables.glob("*.tex"):
        path.unlink()
    lines = [NOTE, *_costs(plan)]
    for heading, paths in {"Tables": "tables/*.md", "Figures": "figures/*.png"}.items():
        lines.append(f"\n## {heading}\n\n")
        for path in sorted(layout.root.glob(paths)):
            title = plan.exhibits[path.stem].heading if path.stem in plan.exhibits else path.stem
            lines.append(f"- [{title}]({path.relative_to(layout.root)})\n")
    layout.archive_note.write_text("".join(lines))


def quotable_cells() -> pd.DataFrame:
    cells = cells_in(REFERENCE)
    return pd.concat([cells, counted(cells, REFERENCE)])


def main(action: str = "", subject: str = "") -> None:
    show_progress()
    if action == "publish":
        plan = copied_plan(Path(subject), None) or sys.exit(f"{subject} has no study.")
        publish(plan, REFERENCE)
    elif action == "continue":
        plan = Plan(study_file(subject), read_config({}))
        leave_copy(plan)
        with study_lock(plan.layout):
            runs = lacking(plan, REFERENCE)
            print(f"{len(runs)} of the study's {len(plan.runs)} runs are left to do.")
            sys.exit(0 if not runs or refit(plan, runs, False, []) else 1)
    elif action:
        sys.exit(__doc__)
    else:
        remake_tables(REFERENCE)
    cells = quotable_cells()
    for page in PAGES:
        page.write_text(requoted(page.read_text(), cells))


if __name__ == "__main__":
    main(*sys.argv[1:])
