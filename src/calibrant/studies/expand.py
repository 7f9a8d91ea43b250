"""From a study's blocks to the results that they ask for, and the runs behind those."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from calibrant.errors import InputError, within
from calibrant.registry.catalogue import NAME, Catalogue, Entry
from calibrant.settings import Named, split_name
from calibrant.studies.choices import Choice, choose, configure
from calibrant.studies.published import with_published
from calibrant.studies.runs import Result, Run
from calibrant.studies.schema import GPs, LogitsFile, Networks, OwnTables, Study, TableFile

SCHEDULE = "calibrant.training.schedule.Schedule"


def expand(
    study: Study,
    catalogue: Catalogue,
    logits: Sequence[LogitsFile] = (),
    tables: Sequence[TableFile] = (),
) -> list[Result]:
    """Each result once, in the study's order. `logits` and `tables` are those of config.yaml."""
    results: list[Result] = []
    for index, networks in enumerate(study.networks):
        with within(f"networks[{index}]"):
            results += _network_results(networks, study.recipe, catalogue)
    for index, gps in enumerate(study.gps):
        with within(f"gps[{index}]"):
            results += _gp_results(gps, study.recipe, catalogue)
    taken: dict[str, object] = {entry.name: entry for entry in catalogue.entries("dataset")}
    with within("logits"):
        named = [(_own_name(file, taken), file) for file in [*study.logits.files, *logits]]
        results += _own_logits_results(named, study, catalogue)
    with within("tables"):
        for table in [*study.tables.files, *tables]:
            results += _own_table_results(_own_name(table, taken), table, study, catalogue)
    if not results:
        raise InputError(
            "the study has nothing to run. Add `networks`, `logits`, `gps` or `tables`."
        )
    return list({(result.run.id, result.file): result for result in results}.values())


def require_suitable(model: Entry, dataset: str, task: str | None) -> None:
    if model.family == "warped" and task == "classification":
        raise InputError(
            f"{model.name} warps a numeric target, and {dataset} has classes. Remove {model.name} "
            "from the models of that data set."
        )


def _network_results(block: Networks, recipe: str, catalogue: Catalogue) -> Iterator[Result]:
    datasets = [_data_run(catalogue, named, ["images"], "networks") for named in block.datasets]
    backbones = [choose(catalogue, "backbone", named) for named in block.backbones]
    losses = [choose(catalogue, "loss", named) for named in block.losses]
    calibrators = _calibrators(block.calibrators, recipe, catalogue)
    if calibrators and not block.validation:
        raise InputError("calibrators need held-out rows. Set `validation` to a number of images.")
    with within("training"):
        schedule = Entry(catalogue.sources.symbol(SCHEDULE), "training", "sgd")
        training = configure(catalogue, schedule, block.training, recipe=recipe)
        if training.settings["recipe"] == "tuned" and {"decay", "decay_epochs"} & {*block.training}:
            raise InputError("the tuned recipe has no `decay`. Remove it, or set `recipe: thesis`.")

    for data, backbone, loss, seed in product(datasets, backbones, losses, block.seeds):
        group = f"{data.label}-{backbone.name}-{loss.name}"
        methods = {"backbone": backbone, "loss": loss, "training": training}
        options = {"validation": block.validation}
        network = Run("train", f"{group}-seed{seed}", group, data, methods, options, seed)
        labels: dict[str, Any] = {"dataset": data.label, "task": "classification", "seed": seed}
        labels |= {"backbone": backbone.name, "loss": loss.name}
        yield Result(network, "logits.parquet", labels | _method("uncalibrated", training, recipe))
        yield from _calibrated(network, calibrators, labels, recipe)


def _own_name(file: LogitsFile | TableFile, taken: dict[str, object]) -> str:
    """The name of a user's file as a data set. It goes into paths and ids."""
    fallback = "logits" if isinstance(file, LogitsFile) else "table"
    name = file.name or re.sub(r"[^A-Za-z0-9_.-]+", "_", file.file.stem).strip("_.-") or fallback
    if not NAME.fullmatch(name) or taken.setdefault(name, file) != file:
        raise InputError(
            f"{file.file} cannot be called {name!r}. Give it a name of its own, of letters, "
            "digits and '_', as in {file: PATH, name: NAME}."
        )
    return name


def _reading_run(stage: str, name: str, file: LogitsFile | TableFile) -> Run:
    source = file.model_dump(mode="json", exclude_defaults=True, exclude={"name"})
    return Run(stage, name, name, None, {}, {"source": source})


def _own_logits_results(
    files: list[tuple[str, LogitsFile]], study: Study, catalogue: Catalogue
) -> Iterator[Result]:
    calibrators = _calibrators(study.logits.calibrators, study.recipe, catalogue)
    for name, file in files:
        network = _reading_run("read", name, file)
        labels: dict[str, Any] = {"dataset": name, "task": "classification"}
        as_given = {"method": "uncalibrated", "recipe": study.recipe}
        yield Result(network, "logits.parquet", labels | as_given)
        yield from _calibrated(network, calibrators, labels, study.recipe)


def _calibrators(named: list[Named], recipe: str, catalogue: Catalogue) -> list[Choice]:
    choices = [choose(catalogue, "calibrator", each, recipe=recipe) for each in named]
    # Every network is scored as it stands, from its own logits.
    return [choice for choice in choices if choice.name != "uncalibrated"]


def _calibrated(
    network: Run, calibrators: list[Choice], labels: dict[str, Any], recipe: str
) -> Iterator[Result]:
    for choice in calibrators:
        label = f"{network.label}-{choice.name}"
        run = Run("calibrate", label, network.group, network, {"method": choice})
        yield Result(run, "logits.parquet", labels | _method(choice.name, choice, recipe))


def _gp_results(block: GPs, recipe: str, catalogue: Catalogue) -> Iterator[Result]:
    for named in block.datasets:
        data = _data_run(catalogue, named, ["regression", "classification"], "GPs")
        entry = data.methods["dataset"].entry
        yield from _fits(data, entry.family, entry.fixed_test, block, recipe, catalogue)


def _own_table_results(
    name: str, file: TableFile, study: Study, catalogue: Catalogue
) -> Iterator[Result]:
    """Unless the user names the task, it is not known until the file has been read."""
    data = _reading_run("read_table", name, file)
    return _fits(data, file.task, file.test is not None, study.tables, study.recipe, catalogue)


def _fits(
    data: Run,
    task: str | None,
    fixed_test: bool,
    block: GPs | OwnTables,
    recipe: str,
    catalogue: Catalogue,
) -> Iterator[Result]:
    for named, inducing in product(block.models, block.inducing):
        name, given = split_name(named)
        if isinstance(block, GPs) and block.published:
            given = with_published(data.label, name, given, recipe)
        model = choose(catalogue, "gp", given | {"name": name}, recipe=recipe, inducing=inducing)
        require_suitable(model.entry, data.label, task)
        fit, predictors = shared_fit(catalogue, model)
        count = model.settings.get("inducing")
        group = f"{data.label}-{fit.name}" + (f"-m{count}" if count else "")
        labels = {"dataset": data.label, "task": task, "inducing": count}
        labels |= _method(model.name, model, recipe)
        for split in [1] if fixed_test else block.splits:
            label, options = f"{group}-split{split}", {"split": split}
            run = Run("gp", label, group, data, {"method": fit}, options, predictors=predictors)
            yield Result(run, f"{model.name}.parquet", labels | options)


def shared_fit(catalogue: Catalogue, model: Choice) -> tuple[Choice, tuple[Choice, ...]]:
    """The model to fit for `model`, and all that predict from that fit, asked for or not."""
    fitted = catalogue.find("gp", model.entry.fitted_as or model.name)
    sharing = [
        entry
        for entry in catalogue.entries("gp")
        if entry.fitted_as == fitted.name and entry.symbol.module == fitted.symbol.module
    ]
    predictors = tuple(configure(catalogue, entry, model.changed) for entry in [fitted, *sharing])
    if model not in predictors or any(p.settings != model.settings for p in predictors):
        raise InputError(
            f"only models with the file and the settings of {fitted.name} can be `fitted_as` it. "
            "Remove that argument."
        )
    return predictors[0], predictors


def _data_run(catalogue: Catalogue, named: Named, families: list[str], use: str) -> Run:
    dataset = choose(catalogue, "dataset", named)
    if dataset.entry.family not in families:
        suitable = sorted(e.name for e in catalogue.entries("dataset") if e.family in families)
        raise InputError(
            f"the data set {dataset.name!r} is not for {use}. Use one of: {', '.join(suitable)}."
        )
    return Run("data", dataset.name, dataset.name, None, {"dataset": dataset})


def _method(name: str, fitted_by: Choice, recipe: str) -> dict[str, Any]:
    return {"method": name, "recipe": fitted_by.settings.get("recipe", recipe)}
