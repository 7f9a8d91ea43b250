"""The files that a study must get from outside."""

from collections.abc import Iterator

from calibrant.datasets.inventory import Whereabouts, files_of, whereabouts
from calibrant.datasets.pretrained import locate_weights, weights_whereabouts
from calibrant.datasets.raw_files import Unavailable, locate, require_supplied
from calibrant.studies.plan import Plan
from calibrant.studies.runs import FETCHING, Run


def files_needed(plan: Plan, runs: list[Run]) -> dict[str, list[Whereabouts]]:
    """Those of each data set, and of each set of pretrained weights, among `runs`."""
    data_dir = plan.config.data_dir
    return {
        run.label: (
            [weights_whereabouts(run.label, data_dir)]
            if run.stage == "weights"
            else whereabouts(run.methods["dataset"].name, data_dir)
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
                files, folder = files_of(run.methods["dataset"].name, data_dir)
                require_supplied(files, folder)
                for file in files:
                    locate(file, folder)
        except Unavailable as refusal:
            yield run.label, str(refusal)
        else:
            yield run.label, ""
