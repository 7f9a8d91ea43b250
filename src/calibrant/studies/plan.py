"""A study, checked and laid out as jobs. The Snakefile and every job build the same plan."""

import json
import math
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from calibrant.config.project import Config, shipped_studies, study_file
from calibrant.config.schema import Resources, Study
from calibrant.config.yaml_files import read_yaml, validate
from calibrant.errors import InputError, unknown, within
from calibrant.registry.catalogue import Catalogue
from calibrant.registry.code_hash import code_hash
from calibrant.registry.source import Symbol
from calibrant.runtime.digest import digest
from calibrant.store.layout import Layout
from calibrant.studies.completion import completed
from calibrant.studies.exhibits import Exhibit, exhibits
from calibrant.studies.expand import LOGITS, expand
from calibrant.studies.jobs import Job, batch
from calibrant.studies.rehearsal import rehearsed
from calibrant.studies.runs import STAGES, WEIGHTS, Result, Run
from calibrant.studies.shifts import SHIFTS
from calibrant.studies.summaries import SUMMARIES, exhibit_job, summary_job
from calibrant.studies.work import Work, work_of

CPU_ONLY = (  # among the keys of `resources`
    "default", "data", "fetch", "read", "read_table", "read_images", "weights", "search",
    "ensemble", "apply", "score",
)  # fmt: skip
OWN_FILES = {"read": "logits", "read_table": "tables", "read_images": "images"}  # keys, by stage
USUAL_BASELINES = ("ts", "sms")  # the commonest calibrator, and the best published one
TIME_TO_SPARE = 3  # a time limit over the estimate
RERUN = "rerun-"  # begins the names of the jobs of `calibrant rerun`


class Plan:
    """`others` are the plans of further studies whose results lie in the same archive."""

    def __init__(
        self, file: Path, config: Config, root: Path | None = None, others: Sequence["Plan"] = ()
    ) -> None:
        self.file, self.config, self.name, self.others = file, config, file.stem, others
        self.layout = Layout(root or config.results / self.name)
        if {"{", "}"} & set(str(self.layout.root)):
            raise InputError(f"Snakemake cannot write to {self.layout.root}. Remove the braces.")
        for folder in (self.layout.root, *self.layout.root.parents):
            if folder.is_file():
                raise InputError(f"{folder} is a file, so cannot hold results. Change `results`.")
        self.catalogue = Catalogue(config.plugins)
        self.parts: dict[str, list[Result]] = defaultdict(list)
        with within(file):
            self.study, self.is_rehearsal = _read_study(file, self.catalogue)
            found = [(p, r) for other in others for p, own in other.parts.items() for r in own]
            found += expand(self.study, self.catalogue, config, stand_ins=self.is_rehearsal)
            for (part, *_), result in {(p, r.run.id, r.file): r for p, r in found}.items():
                self.parts[part].append(result)
            self.results = list({(r.run.id, r.file): r for _, r in found}.values())
            self.datasets = list(dict.fromkeys(result.labels["dataset"] for result in self.results))
            self._check_resource_keys()
        self.runs = {
            key: run for result in self.results for key, run in result.run.ancestry.items()
        }
        self.baselines = self._baselines()
        self.has_thesis = any(plan.study.exhibits for plan in (*others, self))
        self.exhibits = {name: each for name, each in exhibits().items() if self._shows(each)}
        self._code_hashes: dict[frozenset[str | Symbol], str] = {}
        self._resources: dict[tuple[str, ...], Resources] = {}
        self._needs: dict[str, Resources] = {}
        if root is None:  # results that were moved are only read, and need no raw files
            self._check_files()

    @cached_property
    def batches(self) -> dict[str, Job]:
        """The jobs that do the runs, by name, each after those that it needs."""
        runs, regroup = list(self.runs.values()), None
        if self.redo is not None:
            runs = [run for run in runs if run.id in self.redo]
            regroup = self._rerun_group
        elif self.is_rehearsal:  # whose runs take less time than a job needs to start
            regroup = self._first_part
        batches = batch(runs, self.resources, self.fingerprint, regroup)
        return {job.name: job for job in batches}

    @cached_property
    def jobs(self) -> dict[str, Job]:
        """The batches, then the jobs that sum up all of them."""
        summaries = SUMMARIES if self.redo is None else {}
        return self.batches | {name: summary_job(self, name) for name in summaries}

    def job(self, name: str) -> Job:
        """One of `jobs`, or "exhibit/NAME", which makes one table or figure and no more."""
        stage, _, exhibit = name.partition("/")
        if stage == "exhibit" and exhibit in self.exhibits:
            return exhibit_job(self, self.exhibits[exhibit])
        if name not in self.jobs:
            raise unknown("job", name, self.jobs)
        return self.jobs[name]

    def jobs_for(self, targets: Sequence[str]) -> list[Job]:
        """The batches that Snakemake would run for targets such as table_3_1. None means all."""
        named = {exhibit.target: name for name, exhibit in self.exhibits.items()}
        for target in set(targets) - {"all", *named}:
            raise unknown("target", target, ["all", *named])
        if not targets or "all" in targets:
            return list(self.batches.values())
        needed = {job for target in targets for job in self.job(f"exhibit/{named[target]}").needs}
        for job in reversed(self.batches.values()):
            needed.update(job.needs if job.name in needed else ())
        return [job for job in self.batches.values() if job.name in needed]

    @cached_property
    def redo(self) -> dict[str, int] | None:
        """For `calibrant rerun`: the only runs to do, with the times of the records to replace."""
        request = self.config.rerun_request
        return json.loads(request.read_text()) if request else None

    @property
    def study_argument(self) -> str:
        """What names this study after --study, in a shell in the working folder."""
        is_shipped = shipped_studies().get(self.name) == self.file
        return self.name if is_shipped else shlex.quote(os.path.relpath(self.file))

    def study_of(self, run_id: str) -> str:
        """The name of the study that has that run."""
        return next((other.name for other in self.others if run_id in other.runs), self.name)

    def hash_of(self, *definitions: str | Symbol) -> str:
        key = frozenset(definitions)
        if key not in self._code_hashes:
            self._code_hashes[key] = self._hash(key)
        return self._code_hashes[key]

    def code_hash(self, run: Run) -> str:
        """Of the run's stage, its own methods and the way that its files are stored."""
        choices, stage = [*run.methods.values(), *run.predictors], STAGES[run.stage]
        methods = [entry.symbol for choice in choices for entry in (choice.entry, *choice.parts)]
        return self.hash_of(stage.function, *stage.storage, *methods)

    def fingerprint(self, run: Run) -> str:
        """Of the settings and code of a run and of those before it."""
        return digest([[step.id, self.code_hash(step)] for step in run.ancestry.values()])

    def resources(self, run: Run) -> Resources:
        """What the study says, and where it gives no time or memory, what the run's work needs."""
        if run.id not in self._needs:
            needs, counted = self._stated_resources(run), {}
            if work := self.work(run):
                size = work.host_bytes + work.device_bytes * (needs.device == "cpu")
                minutes = math.ceil(TIME_TO_SPARE * work.seconds(needs, self.config) / 60)
                counted["minutes"] = max(needs.minutes, minutes)
                counted["memory_mb"] = needs.memory_mb + 1000 * round(size / 1e9)
            unset = {key: counted[key] for key in counted.keys() - needs.model_fields_set}
            self._needs[run.id] = needs.model_copy(update=unset)
        return self._needs[run.id]

    def keeps_weights(self, network: Run) -> bool:
        return self.study.keep_weights or network.id in self._whose_weights_are_read

    @cached_property
    def _whose_weights_are_read(self) -> set[str]:
        runs = self.runs.values()
        return {source.id for run in runs for source in run.inputs if run.reads(source) == WEIGHTS}

    def work(self, run: Run) -> Work | None:
        return None if self.is_rehearsal else work_of(run)

    def _stated_resources(self, run: Run) -> Resources:
        """A data set's name stands for the fits to it, and not for reading it."""
        if run.stage in CPU_ONLY:
            return self.resources_for([run.stage])
        choices = [*run.methods.values(), *run.predictors]
        names = [run.stage, *(choice.name for choice in choices), run.origin.label]
        own = {*names, *(choice.settings.get("recipe") for choice in choices)}
        joint = [
            key for key in self.study.resources if "/" in key and own.issuperset(key.split("/"))
        ]
        return self.resources_for(names + joint)

    def resources_for(self, keys: Iterable[str]) -> Resources:
        """Later keys override earlier ones, setting by setting."""
        given = tuple(key for key in ["default", *keys] if key in self.study.resources)
        if given not in self._resources:
            settings: dict[str, Any] = {}
            for key in given:
                settings |= self.study.resources[key].model_dump(exclude_unset=True)
            self._resources[given] = Resources().model_copy(update=settings)
        return self._resources[given]

    def _shows(self, exhibit: Exhibit) -> bool:
        if exhibit.is_of_the_thesis:
            return self.has_thesis
        if SHIFTS in exhibit.parts:
            needed = "severity" if exhibit.is_figure else "shift"
            return any(result.labels.get(needed) for result in self.parts.get(SHIFTS, []))
        results = self.parts.get(LOGITS, [])
        if exhibit.draws:
            results = [result for result in results if "draws" in result.run.methods]
        return len({result.labels["dataset"] for result in results}) > 1

    def _baselines(self) -> list[str]:
        """The methods with which the leaderboard compares the rest."""
        methods = [result.labels["method"] for result in self.parts.get(LOGITS, [])]
        named = [name for plan in (*self.others, self) for name in plan.config.baselines]
        for name in set(named).difference(methods) if methods else ():
            raise unknown("baseline", name, set(methods))
        usual = [name for name in USUAL_BASELINES if name in methods]
        return list(dict.fromkeys(named)) or usual or ["uncalibrated"]

    def _rerun_group(self, run: Run) -> str:
        return f"{RERUN}{digest(self.redo)[:8]}-{run.group}"

    def _first_part(self, run: Run) -> str:
        return self._first_parts[run.id]

    @cached_property
    def _first_parts(self) -> dict[str, str]:
        pairs = [
            (key, part) for part, all_ in self.parts.items() for r in all_ for key in r.run.ancestry
        ]
        return {key: re.sub(r"\W", "_", part) or "all" for key, part in reversed(pairs)}

    def _check_resource_keys(self) -> None:
        kinds = ("backbone", "loss", "calibrator", "gp", "dataset")
        names = [entry.name for kind in kinds for entry in self.catalogue.entries(kind)]
        used = {result.labels.get("backbone", "default") for result in self.results}  # timm's too
        valid = {"default", *STAGES, "score", *names, *used, *self.datasets}
        for key, resources in self.study.resources.items():
            allowed = valid | {"thesis", "tuned"} if "/" in key else valid
            for name in set(key.split("/")) - allowed:
                raise unknown("key of `resources`", name, allowed)
            if key in CPU_ONLY and resources.device == "cuda":
                raise InputError(
                    f"resources.{key}: this would hold a GPU for jobs that cannot use one. "
                    "Set `device` under train, calibrate, gp, or a method's or data set's name."
                )

    def _check_files(self) -> None:
        """A file that has been read may since have gone: what was stored stands without it."""
        for run in self.runs.values():
            for path in run.own_files:
                kind = "folder" if run.stage == "read_images" else "file"
                is_there = path.is_dir() if kind == "folder" else path.is_file()
                if not is_there and not self.layout.record(run.id).exists():
                    key = OWN_FILES[run.stage]
                    raise InputError(f"{key}: there is no {kind} {path}. Check the path.")

    def _hash(self, definitions: frozenset[str | Symbol]) -> str:
        sources = self.catalogue.sources
        symbols = [sources.symbol(each) if isinstance(each, str) else each for each in definitions]
        return code_hash(sources, symbols)


def _read_study(file: Path, catalogue: Catalogue) -> tuple[Study, bool]:
    """With all its methods spelled out, and whether it is a rehearsal."""
    study = validate(Study, read_yaml(file))
    if study.rehearses is None:
        return completed(study, catalogue), False
    if others := sorted(study.model_fields_set - {"rehearses"}):
        raise InputError(f"a rehearsal takes everything from its study. Remove `{others[0]}`.")
    is_shipped = study.rehearses in shipped_studies()
    original = study_file(study.rehearses if is_shipped else str(file.parent / study.rehearses))
    with within(original):
        study = validate(Study, read_yaml(original))
        return rehearsed(completed(study, catalogue), catalogue), True
