"""From a study's blocks to the results that they ask for, and the runs behind those."""

import re
from collections.abc import Iterator
from itertools import product
from typing import Any

from calibrant.config.choices import Choice, choose, configure
from calibrant.config.project import Config
from calibrant.config.public_logits import described, public_sets
from calibrant.config.schema import ImageFolder, LogitsFile, Study, TableFile, Toy
from calibrant.config.yaml_files import validate
from calibrant.errors import InputError, within
from calibrant.registry.catalogue import NAME, Catalogue, Entry
from calibrant.settings import UNFAMILIAR, Named
from calibrant.studies.completion import EVERY
from calibrant.studies.exhibits import exhibits
from calibrant.studies.gps import fits
from calibrant.studies.networks import NetworkRuns, calibrated, calibrators
from calibrant.studies.runs import Result, Run
from calibrant.studies.shifts import SHIFTS, TestSet, at_each_severity, with_shifted
from calibrant.studies.sizes import SIZES

STAND_IN = "calibrant.datasets.stand_in.stand_in"
TOY, TOY_METHODS = "toy", ("hmc", "mfvilr", "map")
SCORE_DRAWS = "calibrant.experiments.stages.calibrate.score_draws"
LOGITS = "logits"  # the part of the sets of logits, whether public or a user's
InPart = tuple[str, Result]
OwnFile = LogitsFile | TableFile | ImageFolder
FALLBACK_NAMES = {LogitsFile: "logits", TableFile: "table", ImageFolder: "images"}


def expand(
    study: Study, catalogue: Catalogue, config: Config, stand_ins: bool = False
) -> list[InPart]:
    """Each result after its part, in the study's order. Blocks may share some."""
    found: list[InPart] = []
    for index, block in enumerate(study.networks):
        with within(f"networks[{index}]"):
            for named in block.datasets if config.zoo or block.part != "zoo" else []:
                data = _data_run(_dataset(catalogue, named, ["images"]), catalogue, stand_ins)
                runs = NetworkRuns(block, data, study.recipe, catalogue)
                found += _network_results(block.part, runs, stand_ins)
    if study.toy:
        found += [(TOY, result) for result in _toy_results(study.toy)]
    for index, gps in enumerate(study.gps):
        with within(f"gps[{index}]"):
            for named in gps.datasets:
                dataset = _dataset(catalogue, named, ["regression", "classification"])
                data, entry = _data_run(dataset, catalogue, stand_ins), dataset.entry
                results = fits(data, entry.family, entry.fixed_test, gps, study.recipe, catalogue)
                found += [(gps.part, result) for result in results]
    if not stand_ins:
        found += _own_results(study, catalogue, config)
    if not found:
        raise InputError(
            "the study has nothing to run. Add `networks`, `gps`, `images`, `logits` or `tables`."
        )
    return found


def _network_results(part: str, runs: NetworkRuns, stand_ins: bool = False) -> list[InPart]:
    block, data, catalogue, results = runs.block, runs.data, runs.catalogue, list(runs.results())
    test_sets: list[TestSet] = []
    with within("shifts"):
        for named in block.shifts:
            if isinstance(named, dict) and "folder" in named:
                test_sets.append(_second_folder(named, data, catalogue))
            else:
                test_sets += at_each_severity(named, catalogue)
    with within(UNFAMILIAR):
        for named in block.unfamiliar:
            other = _data_run(_dataset(catalogue, named, ["images"]), catalogue, stand_ins)
            if other.label != data.label:  # so that one block can set two data sets on each other
                test_sets.append(TestSet(other.label, aids={UNFAMILIAR: other}))
    shifted = with_shifted(results, test_sets)
    return [(part, result) for result in results] + [(SHIFTS, result) for result in shifted]


def _second_folder(given: dict[str, Any], data: Run, catalogue: Catalogue) -> TestSet:
    """Its images are read at the size of the network's own, where that is known by now."""
    size = data.options.get("source", {}).get("size")
    size = SIZES[data.label].inputs if data.label in SIZES else size
    folder = validate(ImageFolder, ({"size": size} if size else {}) | given)
    name = _own_name(folder, {data.label: data} | {e.name: e for e in catalogue.entries("dataset")})
    return TestSet(name, aids={"second": _reading_run("read_images", name, folder)})


def _own_results(study: Study, catalogue: Catalogue, config: Config) -> Iterator[InPart]:
    """Of the user's files, in the study and in config.yaml."""
    taken: dict[str, object] = {entry.name: entry for entry in catalogue.entries("dataset")}
    taken |= {name: name for name in exhibits()}
    if study.toy:
        taken[TOY] = TOY
    with within("images"):
        for folder in [*study.images.folders, *config.images]:
            data = _reading_run("read_images", _own_name(folder, taken), folder)
            runs = NetworkRuns(study.images, data, study.recipe, catalogue)
            yield from _network_results("", runs)
    with within("logits"):
        public = public_sets() if EVERY in study.logits.public else study.logits.public
        taken |= {name: name for name in public}
        for name in public:
            description = described(name)
            network = Run("fetch", name, name, None, {}, {"description": description})
            labels = {"dataset": name, "shared_task": description["task"]}
            yield from ((LOGITS, r) for r in _logits_results(network, [], labels, study, catalogue))
        for file in [*study.logits.files, *config.logits]:
            yield from _own_logits_results(_own_name(file, taken), file, study, catalogue)
    with within("tables"):
        for table in [*study.tables.files, *config.tables]:
            data = _reading_run("read_table", _own_name(table, taken), table)
            # Unless the user names the task, it is not known until the file has been read.
            task, fixed_test = table.task, table.test is not None
            results = fits(data, task, fixed_test, study.tables, study.recipe, catalogue)
            yield from (("", result) for result in results)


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
    of_the_study = {"name", "calibrators", "network_of"}
    if isinstance(file, LogitsFile):
        of_the_study.add("task")
    source = file.model_dump(mode="json", exclude_defaults=True, exclude=of_the_study)
    return Run(stage, name, name, None, {}, {"source": source})


def _own_logits_results(
    name: str, file: LogitsFile, study: Study, catalogue: Catalogue
) -> Iterator[InPart]:
    part, labels = LOGITS, {"dataset": name, "shared_task": file.task or name}
    with within(name):
        its_own = calibrators(file.calibrators, study.recipe, catalogue)
        if file.network_of:
            dataset = _dataset(catalogue, file.network_of, ["images"]).name
            part, labels = "chapter4", {"dataset": dataset, "backbone": name, "loss": "baseline"}
    results = _logits_results(_reading_run("read", name, file), its_own, labels, study, catalogue)
    return ((part, result) for result in results)


def _logits_results(
    network: Run, its_own: list[Choice], labels: dict[str, Any], study: Study, catalogue: Catalogue
) -> Iterator[Result]:
    labels, further = labels | {"task": "classification"}, {}
    if study.logits.draws:
        scorer = Entry(catalogue.sources.symbol(SCORE_DRAWS), "draws", "random")
        given = study.logits.draws.model_dump()
        further["draws"] = Choice(scorer, given, given, (), ())
    choices = calibrators(study.logits.calibrators, study.recipe, catalogue) + its_own
    as_given = {"method": "uncalibrated", "recipe": study.recipe}
    yield Result(network, "logits.parquet", labels | as_given)
    yield from calibrated(network, choices, labels, study.recipe, **further)


def _toy_results(toy: Toy) -> Iterator[Result]:
    for hidden, variance, method in product(toy.hidden, toy.prior_variances, TOY_METHODS):
        model = {"hidden": hidden, "prior_variance": variance}
        label, options = f"{TOY}-{method}-h{hidden}", model | {"method": method, "steps": toy.steps}
        labels = {"dataset": TOY, "task": "classification", "method": method, "recipe": "thesis"}
        yield Result(Run("toy", label, TOY, None, {}, options), "logits.parquet", labels, model)


def _dataset(catalogue: Catalogue, named: Named, families: list[str]) -> Choice:
    dataset = choose(catalogue, "dataset", named)
    if dataset.entry.family not in families:
        suitable = sorted(e.name for e in catalogue.entries("dataset") if e.family in families)
        use = "networks" if "images" in families else "GPs"
        raise InputError(
            f"the data set {dataset.name!r} is not for {use}. Use one of: {', '.join(suitable)}."
        )
    return dataset


def _data_run(dataset: Choice, catalogue: Catalogue, stand_in: bool) -> Run:
    name, entry = dataset.name, dataset.entry
    if stand_in:
        form = {"like": name, "task": entry.family, "fixed_test": entry.fixed_test}
        maker = Entry(catalogue.sources.symbol(STAND_IN), "dataset", "stand_in")
        dataset = configure(catalogue, maker, form)
    return Run("data", name, name, None, {"dataset": dataset})
