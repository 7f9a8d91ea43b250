"""`status` and `plan`: how far a study has come, and what is left to do."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from calibrant.audit.costs import costs_of, weight_gigabytes
from calibrant.audit.needs import files_needed
from calibrant.pipeline import slurm
from calibrant.pipeline.estimates import Estimates
from calibrant.pipeline.locking import is_in_use
from calibrant.pipeline.reuse import States
from calibrant.runtime.text import aligned
from calibrant.store.checkpoints import seconds_saved
from calibrant.studies.plan import Plan
from calibrant.studies.runs import FETCHING, STAGES, Run

MOST_LISTED = 20
COLUMNS = {"done": "done", "failed": "failed", "crashed": "failed", "stale": "stale"}


def describe_status(plan: Plan, everything: bool) -> str:
    states, runs = States(plan), list(plan.runs.values())
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for run in runs:
        for row in (run.stage, "all"):
            counts[row][COLUMNS.get(states.of(run), "waiting")] += 1
    columns = ("done", "failed", "stale", "waiting")
    rows = [
        [row, *(str(counts[row][c]) for c in columns)] for row in [*STAGES, "all"] if row in counts
    ]
    paragraphs = [aligned([["Stage", *map(str.capitalize, columns)], *rows])]
    if left := _reasons_to_run(states, runs):
        paragraphs += _progress(states, [plan.runs[run_id] for run_id in left], everything)
    for column in columns[1:]:
        own = [run for run in runs if COLUMNS.get(states.of(run), "waiting") == column]
        lines = [f"{run.id}: {states.why(run)}{_checkpointed(plan, run)}" for run in own]
        paragraphs += _listed(column.capitalize(), lines, everything)
    return "\n\n".join(paragraphs + _listed("Other versions", states.other_versions(), True))


def describe_plan(plan: Plan, everything: bool, targets: Sequence[str] = ()) -> str:
    states, batches = States(plan), plan.jobs_for(targets)
    reasons = _reasons_to_run(states, [run for job in batches for run in job.runs])
    left = [plan.runs[run_id] for run_id in reasons]
    if not left:
        return "Every run is up to date."
    costs = costs_of(left, states)
    groups: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in sorted(left, key=lambda run: list(STAGES).index(run.stage)):
        groups[run.stage, reasons[run.id]].append(run)

    def line(name: str, runs: list[Run]) -> list[str]:
        *totals, untimed = map(sum, zip(*(costs[run.id] for run in runs), strict=True))
        figures = [f"{total:,.{1 if total < 100 else 0}f}" for total in totals]
        if untimed == len(runs):
            figures[:2] = "?", "?"
        return [name, str(len(runs)), *figures, str(untimed)]

    table = [["To run", "Runs", "GPU-hours", "CPU-hours", "Disk (GB)", "Untimed"]]
    table += [line(f"{stage}: {why}", runs) for (stage, why), runs in groups.items()]
    jobs = sum(any(run.id in reasons for run in job.runs) for job in batches)
    missing = [
        f"{name}: {file.name}, {'to download' if file.state == 'download' else 'TO SUPPLY BY HAND'}"
        + (f" from {file.url}" if file.url else "")
        for name, files in files_needed(plan, left).items()
        for file in files
        if file.path is None
    ]
    paragraphs = [
        aligned([*table, line("all", left)]),
        f"They are in {jobs} jobs. Hours are rough: the mean of like runs that have finished, or\n"
        f"else their counted operations on a GPU of {plan.config.gpu_tflops:g} TFLOP/s (`calibrant "
        "doctor` measures yours).\nDisk leaves out the downloads.",
        *_of_weights(plan, left),
        *_untimed(plan, [run for run in left if costs[run.id].is_untimed]),
        *_listed(
            "Files still missing",
            sorted(missing, key=lambda text: "BY HAND" not in text),
            everything,
        ),
    ]
    if everything:
        paragraphs += _listed("Runs", [f"{run_id}: {why}" for run_id, why in reasons.items()], True)
    return "\n\n".join(paragraphs)


def _progress(states: States, left: list[Run], everything: bool) -> list[str]:
    """The jobs that are running and queued, and about how long the runs that are left will take."""
    plan, layout, to_do = states.plan, states.plan.layout, set(left)
    jobs = [job for job in plan.batches.values() if to_do.intersection(job.runs)]
    running = {job.name: job.name for job in jobs if is_in_use(layout, job.name)}
    queued, paragraphs = [], []
    try:
        listed = slurm.queue(layout.slurm_name.read_text()) if layout.slurm_name.exists() else []
    except slurm.Refusal as refusal:
        listed, paragraphs = [], [f"SLURM does not answer ({refusal})."]
    for each in listed:
        name = each.comment.partition(" ")[0]
        if each.state == "PENDING":
            queued.append(f"{name}: SLURM's job {each.id}, because of {each.reason}")
        elif each.is_alive:
            running[name] = f"{name}: SLURM's job {each.id}"
    paragraphs += _listed("Running", list(running.values()), everything)
    paragraphs += _listed("Queued", queued, everything)
    if (running or queued) and not is_in_use(layout):
        paragraphs.append("No Snakemake is watching those jobs. Start the same command again.")

    estimates = Estimates(plan).learn(plan.runs.values(), states)
    seconds = {run: estimates.seconds(run) for run in left}
    ends: dict[str, float] = {}  # of each job, if it starts as soon as it can
    total, at_once = 0.0, max(len(running), 1)
    for job in jobs:
        timed = [(seconds.get(run) or 0, layout.checkpoint(run.id)) for run in job.runs]
        own = sum(max(whole - seconds_saved(checkpoint), 0) for whole, checkpoint in timed)
        ends[job.name] = own + max((ends.get(name, 0) for name in job.needs), default=0)
        total += own
    if wait := max([total / at_once, *ends.values()]):
        paragraphs.append(f"Left: about {_duration(wait)}, with jobs running {at_once} at a time.")
    return paragraphs + _untimed(plan, [run for run in left if seconds[run] is None])


def _of_weights(plan: Plan, runs: list[Run]) -> list[str]:
    """One paragraph, or none."""
    gigabytes = sum(weight_gigabytes(plan, run) for run in runs)
    remedy = " `keep_weights: false` in the study saves it." * plan.study.keep_weights
    return [f"Trained weights take {gigabytes:,.2f} GB of that disk.{remedy}"] if gigabytes else []


def _untimed(plan: Plan, runs: list[Run]) -> list[str]:
    """One paragraph, or none."""
    limits = _duration(60 * sum(plan.resources(run).minutes for run in runs))
    text = (
        f"{len(runs)} runs cannot be timed until one of their kind has finished.\n"
        f"They are not counted above, and have only time limits, which come to {limits}."
    )
    return [text] if runs else []


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{math.ceil(seconds)} s"


def _reasons_to_run(states: States, runs: list[Run]) -> dict[str, str]:
    reasons: dict[str, str] = {}
    for run in runs:
        state = states.of(run)
        if state == "crashed" or (state == "failed" and run.stage in FETCHING):
            reasons[run.id] = "it failed, and is tried again"
        elif state in ("stale", "waiting"):
            reasons[run.id] = states.why(run)
        elif any(source.id in reasons for source in run.inputs):
            reasons[run.id] = "a run before it is out of date"
    return reasons


def _checkpointed(plan: Plan, run: Run) -> str:
    return ", but has a checkpoint" if plan.layout.checkpoint(run.id).exists() else ""


def _listed(heading: str, lines: list[str], everything: bool) -> list[str]:
    """One paragraph, or none."""
    shown = lines if everything else lines[:MOST_LISTED]
    if left_out := len(lines) - len(shown):
        shown = [*shown, f"and {left_out} more, which --all lists"]
    return ["\n  ".join([f"{heading}:", *shown])] if lines else []
