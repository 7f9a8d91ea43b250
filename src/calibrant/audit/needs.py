"""The files that a study must get from outside."""

from collections.abc import Iterator
from pathlib import Path

from calibrant.datasets.inventory import Whereabouts, files_of, whereabouts_of
from calibrant.datasets.pretrained import locate_weights, weights_whereabouts
from calibrant.datasets.public_logits import raw_files
from calibrant.datasets.raw_files import RawFile, Unavailable, locate, require_supplied
from calibrant.studies.plan import Plan
from calibrant.studies.runs import FETCHING, Run


def files_needed(plan: Plan, runs: list[Run]) -> dict[str, list[Whereabouts]]:
    """Those of each data set, and of each set of pretrained weights, among `runs`."""
    data_dir = plan.config.data_dir
    return {
        run.label: (
            [weights_whereabouts(run.label, data_dir)]
            if run.stage == "weights"
            else whereabouts_of(*_raw_files(run, data_dir))
        )
        for run in runs
        if run.stage in FETCHING
    }


def fetch_files(plan: Plan, runs: list[Run]) -> Iterator[tuple[str, str]]:
    """Put those files in the caches. Gives each name, with why it cannot be had, or with ""."""
    data_dir = plan.config.data_dir
    for run in (run for run in runs if run.stage in FETCHING):
        try:
            if run.stage == "weights":
                locate_weights(run.label, data_dir)
            else:
                files, folder = _raw_files(run, data_dir)
                require_supplied(files, folder)
                for file in files:
                    locate(file, folder)
        except Unavailable as refusal:
            yield run.label, str(refusal)
        else:
            yield run.label, ""


def _raw_files(run: Run, data_dir: Path | None) -> tuple[tuple[RawFile, ...], Path | None]:
    if run.stage == "fetch":
        return tuple(raw_files(run.options["description"]).values()), data_dir
    return files_of(run.methods["dataset"].name, data_dir)
