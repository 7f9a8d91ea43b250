"""The files that a study must get from outside."""

from calibrant.datasets.inventory import Whereabouts, whereabouts
from calibrant.datasets.pretrained import weights_whereabouts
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
