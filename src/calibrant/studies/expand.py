"""From a study's blocks to the results that they ask for, and the runs behind those."""

import re
from collections.abc import Iterator
from typing import Any

from calibrant.errors import InputError, within
from calibrant.registry.catalogue import NAME, Catalogue
from calibrant.settings import Named
from calibrant.studies.choices import choose
from calibrant.studies.config import Config
from calibrant.studies.gps import fits
from calibrant.studies.networks import Networks, calibrated, calibrators
from calibrant.studies.runs import Result, Run
from calibrant.studies.schema import GPs, ImageFolder, LogitsFile, Study, TableFile

OwnFile = LogitsFile | TableFile | ImageFolder
FALLBACK_NAMES = {LogitsFile: "logits", TableFile: "table", ImageFolder: "images"}


def expand(study: Study, catalogue: Catalogue, config: Config) -> list[Result]:
    """Each result once, in the study's order, with those of the files in config.yaml."""
    results: list[Result] = []
    for index, block in enumerate(study.networks):
        with within(f"networks[{index}]"):
            for named in block.datasets:
                data = _data_run(catalogue, named, ["images"], "networks")
                results += Networks(block, data, study.recipe, catalogue).results()
    for index, gps in enumerate(study.gps):
        with within(f"gps[{index}]"):
            results += _gp_results(gps, study.recipe, catalogue)
    taken: dict[str, object] = {entry.name: entry for entry in catalogue.entries("dataset")}
    with within("images"):
        for folder in [*study.images.folders, *config.images]:
            data = _reading_run("read_images", _own_name(folder, taken), folder)
            results += Networks(study.images, data, study.recipe, catalogue).results()
    with within("logits"):
        files = [(_own_name(file, taken), file) for file in [*study.logits.files, *config.logits]]
        results += _own_logits_results(files, study, catalogue)
    with within("tables"):
        for table in [*study.tables.files, *config.tables]:
            results += _own_table_results(_own_name(table, taken), table, study, catalogue)
    if not results:
        raise InputError(
            "the study has nothing to run. Add `networks`, `gps`, `images`, `logits` or `tables`."
        )
    return list({(result.run.id, result.file): result for result in results}.values())


def _own_name(file: OwnFile, taken: dict[str, object]) -> str:
    """The name of a user's file as a data set. It goes into paths and ids."""
    key = "folder" if isinstance(file, ImageFolder) else "file"
    path = getattr(file, key)
    name = file.name or re.sub(r"[^A-Za-z0-9_.-]+", "_", path.stem).strip("_.-")
    name = name or FALLBACK_NAMES[type(file)]
    if not NAME.fullmatch(name) or taken.setdefault(name, file) != file:
        raise InputError(
            f"{path} cannot be called {name!r}. Give it a name of its own, of letters, "
            f"digits and '_', as in {{{key}: PATH, name: NAME}}."
        )
    return name


def _reading_run(stage: str, name: str, file: OwnFile) -> Run:
    source = file.model_dump(mode="json", exclude_defaults=True, exclude={"name"})
    return Run(stage, name, name, None, {}, {"source": source})


def _own_logits_results(
    files: list[tuple[str, LogitsFile]], study: Study, catalogue: Catalogue
) -> Iterator[Result]:
    choices = calibrators(study.logits.calibrators, study.recipe, catalogue)
    for name, file in files:
        network = _reading_run("read", name, file)
        labels: dict[str, Any] = {"dataset": name, "task": "classification"}
        as_given = {"method": "uncalibrated", "recipe": study.recipe}
        yield Result(network, "logits.parquet", labels | as_given)
        yield from calibrated(network, choices, labels, study.recipe)


def _gp_results(block: GPs, recipe: str, catalogue: Catalogue) -> Iterator[Result]:
    for named in block.datasets:
        data = _data_run(catalogue, named, ["regression", "classification"], "GPs")
        entry = data.methods["dataset"].entry
        yield from fits(data, entry.family, entry.fixed_test, block, recipe, catalogue)


def _own_table_results(
    name: str, file: TableFile, study: Study, catalogue: Catalogue
) -> Iterator[Result]:
    """Unless the user names the task, it is not known until the file has been read."""
    data = _reading_run("read_table", name, file)
    return fits(data, file.task, file.test is not None, study.tables, study.recipe, catalogue)


def _data_run(catalogue: Catalogue, named: Named, families: list[str], use: str) -> Run:
    dataset = choose(catalogue, "dataset", named)
    if dataset.entry.family not in families:
        suitable = sorted(e.name for e in catalogue.entries("dataset") if e.family in families)
        raise InputError(
            f"the data set {dataset.name!r} is not for {use}. Use one of: {', '.join(suitable)}."
        )
    return Run("data", dataset.name, dataset.name, None, {"dataset": dataset})
