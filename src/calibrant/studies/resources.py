"""The device, time and memory that each run is planned to need."""

import math
from collections.abc import Iterable
from typing import Any

from calibrant.config.schema import Resources
from calibrant.errors import InputError, unknown, within
from calibrant.studies.outline import Outline
from calibrant.studies.runs import STAGES, Run
from calibrant.studies.work import Work, work_of

CPU_ONLY = (  # among the keys of `resources`
    "default", "data", "fetch", "read", "read_table", "read_images", "weights", "search",
    "ensemble", "apply", "score",
)  # fmt: skip
TIME_TO_SPARE = 3  # a time limit over the estimate


class Sizing:
    def __init__(self, outline: Outline) -> None:
        self.outline, self.given = outline, outline.study.resources
        self._by_keys: dict[tuple[str, ...], Resources] = {}
        self._by_run: dict[str, Resources] = {}
        with within(outline.file):
            self._check_keys()

    def of(self, run: Run) -> Resources:
        """What the study says, and where it gives no time or memory, what the run's work needs."""
        if run.id not in self._by_run:
            needs, counted = self.stated(run), {}
            if work := self.work(run):
                activations = work.device_bytes if needs.device == "cpu" else work.spilled_bytes
                size = work.host_bytes + activations
                minutes = math.ceil(TIME_TO_SPARE * work.seconds(needs, self.outline.config) / 60)
                counted["minutes"] = max(needs.minutes, minutes)
                counted["memory_mb"] = needs.memory_mb + 1000 * round(size / 1e9)
            unset = {key: counted[key] for key in counted.keys() - needs.model_fields_set}
            self._by_run[run.id] = needs.model_copy(update=unset)
        return self._by_run[run.id]

    def work(self, run: Run) -> Work | None:
        return None if self.outline.is_rehearsal else work_of(run)

    def stated(self, run: Run) -> Resources:
        """What the study says. A data set's name applies to the fits to it, not to reading it."""
        if run.stage in CPU_ONLY:
            return self.under([run.stage])
        choices = [*run.methods.values(), *run.predictors]
        names = [run.stage, *(choice.name for choice in choices), run.origin.label]
        own = {*names, *(choice.settings.get("recipe") for choice in choices)}
        joint = [key for key in self.given if "/" in key and own.issuperset(key.split("/"))]
        return self.under(names + joint)

    def under(self, keys: Iterable[str]) -> Resources:
        """Later keys override earlier ones, setting by setting."""
        given = tuple(key for key in ["default", *keys] if key in self.given)
        if given not in self._by_keys:
            settings: dict[str, Any] = {}
            for key in given:
                settings |= self.given[key].model_dump(exclude_unset=True)
            self._by_keys[given] = Resources().model_copy(update=settings)
        return self._by_keys[given]

    def _check_keys(self) -> None:
        outline, kinds = self.outline, ("backbone", "loss", "calibrator", "gp", "dataset")
        names = [entry.name for kind in kinds for entry in outline.catalogue.entries(kind)]
        used = {result.labels.get("backbone", "default") for result in outline.results}  # timm's
        valid = {"default", *STAGES, "score", *names, *used, *outline.datasets}
        for key, resources in self.given.items():
            allowed = valid | {"thesis", "tuned"} if "/" in key else valid
            if wrong := set(key.split("/")) - allowed:
                raise unknown("key of `resources`", min(wrong), allowed)
            if key in CPU_ONLY and resources.device == "cuda":
                raise InputError(
                    f"resources.{key}: this would hold a GPU for jobs that cannot use one. "
                    "Set `device` under train, calibrate, gp, or a method's or data set's name."
                )
