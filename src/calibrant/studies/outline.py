"""What a study holds, checked and spelled out: its runs, their results and its exhibits."""

import os
import shlex
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from calibrant.config.project import Config, shipped_studies, study_file
from calibrant.config.schema import Study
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
from calibrant.studies.rehearsal import rehearsed
from calibrant.studies.requested_tables import requested_tables
from calibrant.studies.runs import STAGES, WEIGHTS, Result, Run
from calibrant.studies.shifts import SHIFTS

OWN_FILES = {"read": "logits", "read_table": "tables", "read_images": "images"}  # keys, by stage
USUAL_BASELINES = ("ts", "sms")  # the commonest calibrator, and the best published one


class Outline:
    """`others` are further studies whose results lie in the same archive."""

    def __init__(
        self, file: Path, config: Config, root: Path | None = None, others: Sequence["Outline"] = ()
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
        self.runs = {
            key: run for result in self.results for key, run in result.run.ancestry.items()
        }
        self.baselines = self._baselines()
        self.has_thesis = any(each.study.exhibits for each in (*others, self))
        with within(file):
            self.exhibits = requested_tables(self.study, self.parts, self.catalogue)
        self.exhibits |= {name: each for name, each in exhibits().items() if self._shows(each)}
        self._hashes: dict[frozenset[str | Symbol], str] = {}
        if root is None:  # results that were moved are only read, and need no raw files
            self._check_files()

    @property
    def study_argument(self) -> str:
        """What names this study after --study, in a shell in the working folder."""
        is_shipped = shipped_studies().get(self.name) == self.file
        return self.name if is_shipped else shlex.quote(os.path.relpath(self.file))

    def study_of(self, run_id: str) -> str:
        """The name of the study that has that run."""
        return next((other.name for other in self.others if run_id in other.runs), self.name)

    def hash_of(self, *definitions: str | Symbol) -> str:
        """Of their code, and of all that they refer to."""
        if (key := frozenset(definitions)) not in self._hashes:
            sources = self.catalogue.sources
            symbols = [sources.symbol(d) if isinstance(d, str) else d for d in key]
            self._hashes[key] = code_hash(sources, symbols)
        return self._hashes[key]

    def code_hash(self, run: Run) -> str:
        """Of the run's stage, its own methods and the way that its files are stored."""
        choices, stage = [*run.methods.values(), *run.predictors], STAGES[run.stage]
        methods = [entry.symbol for choice in choices for entry in (choice.entry, *choice.parts)]
        return self.hash_of(stage.function, *stage.storage, *methods)

    def fingerprint(self, run: Run) -> str:
        """Of the settings and code of a run and of those before it."""
        return digest([[step.id, self.code_hash(step)] for step in run.ancestry.values()])

    def keeps_weights(self, network: Run) -> bool:
        return self.study.keep_weights or network.id in self._whose_weights_are_read

    @cached_property
    def _whose_weights_are_read(self) -> set[str]:
        runs = self.runs.values()
        return {source.id for run in runs for source in run.inputs if run.reads(source) == WEIGHTS}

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
        named = [name for each in (*self.others, self) for name in each.config.baselines]
        if methods and (wrong := set(named).difference(methods)):
            raise unknown("baseline", min(wrong), set(methods))
        usual = [name for name in USUAL_BASELINES if name in methods]
        return list(dict.fromkeys(named)) or usual or ["uncalibrated"]

    def _check_files(self) -> None:
        """The user's files must be there, unless they have already been read and stored."""
        for run in self.runs.values():
            for path in run.own_files:
                kind = "folder" if run.stage == "read_images" else "file"
                is_there = path.is_dir() if kind == "folder" else path.is_file()
                if not is_there and not self.layout.record(run.id).exists():
                    key = OWN_FILES[run.stage]
                    raise InputError(f"{key}: there is no {kind} {path}. Check the path.")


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
