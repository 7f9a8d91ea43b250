"""A study, checked and laid out as jobs. The Snakefile and every job build the same plan."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from calibrant.errors import InputError, unknown, within
from calibrant.registry.catalogue import Catalogue
from calibrant.registry.code_hash import code_hash
from calibrant.registry.source import PACKAGE, Symbol
from calibrant.store.files import checksum
from calibrant.store.formats import VERSIONS
from calibrant.store.layout import Layout
from calibrant.studies.config import Config
from calibrant.studies.expand import expand
from calibrant.studies.jobs import Job, batch
from calibrant.studies.published import dataset_notes
from calibrant.studies.runs import STAGES, Run, digest
from calibrant.studies.schema import Resources, Study
from calibrant.studies.validation import read_yaml, validate

# The jobs that follow all the runs: each one's function, and the jobs that it waits for.
SUMMARIES = {
    "score": ("calibrant.pipeline.score.score_study", ()),
    "tables": ("calibrant.report.tables.write_tables", ("score",)),
    "figures": ("calibrant.report.figures.write_figures", ("score",)),
    "report": ("calibrant.report.page.write_report", ("score", "figures")),
}
CPU_ONLY = (  # among the keys of `resources`
    "default", "data", "read", "read_table", "read_images", "weights", "search", "ensemble", "score"
)  # fmt: skip
OWN_FILES = {"read": "logits", "read_table": "tables", "read_images": "images"}  # keys, by stage
TEMPLATES = PACKAGE / "report/templates"


class Plan:
    def __init__(self, file: Path, config: Config) -> None:
        self.file, self.config, self.name = file, config, file.stem
        self.layout = Layout(config.results / self.name)
        if {"{", "}"} & set(str(self.layout.root)):
            raise InputError(f"Snakemake cannot write to {self.layout.root}. Remove the braces.")
        for folder in (self.layout.root, *self.layout.root.parents):
            if folder.is_file():
                raise InputError(f"{folder} is a file, so cannot hold results. Change `results`.")
        self.catalogue = Catalogue(config.plugins)
        with within(file):
            self.study = validate(Study, read_yaml(file))
            self.results = expand(self.study, self.catalogue, config)
            self.datasets = list(dict.fromkeys(result.run.origin.label for result in self.results))
            self._check_resource_keys()
        self.runs = {
            key: run for result in self.results for key, run in result.run.ancestry.items()
        }
        self._code_hashes: dict[frozenset[Symbol], str] = {}
        self._check_files()

    @cached_property
    def jobs(self) -> dict[str, Job]:
        """By name, each after those that it needs."""
        batches = batch(list(self.runs.values()), self.resources, self.fingerprint)
        jobs = {job.name: job for job in batches}
        metrics = self.catalogue.entries("metric")
        scored = [
            VERSIONS["scores"],
            [[self.fingerprint(result.run), result.labels] for result in self.results],
            [[m.name, m.family, self._hash([m.symbol])] for m in metrics],
        ]
        headings = [[metric.title, metric.percent] for metric in metrics]
        templates = [checksum(path) for path in sorted(TEMPLATES.glob("*.jinja"))]
        notes = list(map(dataset_notes, self.datasets))
        reads = {
            "score": scored,
            "tables": [headings, notes],
            "figures": headings,
            "report": [templates, self.study.description, notes],
        }
        for name, (function, after) in SUMMARIES.items():
            needs = after or tuple(job.name for job in batches)
            code = self._hash([self.catalogue.sources.symbol(function)])
            content = [code, reads[name], [jobs[need].fingerprint for need in after]]
            jobs[name] = Job(name, needs, self._resources_for([name]), digest(content))
        return jobs

    def code_hash(self, run: Run) -> str:
        """Of the run's stage and its own methods, and of nothing else."""
        choices = [*run.methods.values(), *run.predictors]
        entries = [entry for choice in choices for entry in (choice.entry, *choice.flows)]
        stage = self.catalogue.sources.symbol(STAGES[run.stage])
        return self._hash([stage, *(entry.symbol for entry in entries)])

    def fingerprint(self, run: Run) -> str:
        """Of the settings and code of a run and of those before it."""
        return digest([[step.id, self.code_hash(step)] for step in run.ancestry.values()])

    def resources(self, run: Run) -> Resources:
        """A data set's name stands for the fits to it, and not for reading it."""
        if run.stage in CPU_ONLY:
            return self._resources_for([run.stage])
        methods = [choice.name for choice in [*run.methods.values(), *run.predictors]]
        return self._resources_for([run.stage, *methods, run.origin.label])

    def _resources_for(self, keys: Iterable[str]) -> Resources:
        """Later keys override earlier ones, setting by setting."""
        settings: dict[str, Any] = {}
        for key in ["default", *keys]:
            if key in self.study.resources:
                settings |= self.study.resources[key].model_dump(exclude_unset=True)
        return Resources().model_copy(update=settings)

    def _check_resource_keys(self) -> None:
        kinds = ("backbone", "loss", "calibrator", "gp", "dataset")
        names = [entry.name for kind in kinds for entry in self.catalogue.entries(kind)]
        used = {result.labels.get("backbone", "default") for result in self.results}  # timm's too
        valid = {"default", *STAGES, "score", *names, *used, *self.datasets}
        for key, resources in self.study.resources.items():
            if key not in valid:
                raise unknown("key of `resources`", key, valid)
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

    def _hash(self, symbols: Iterable[Symbol]) -> str:
        key = frozenset(symbols)
        if key not in self._code_hashes:
            self._code_hashes[key] = code_hash(self.catalogue.sources, key)
        return self._code_hashes[key]
