"""From a study's blocks to the results that they ask for, and the runs behind those."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from calibrant.errors import InputError, within
from calibrant.registry.catalogue import NAME, Catalogue, Entry
from calibrant.settings import Named
from calibrant.studies.choices import Choice, choose, configure
from calibrant.studies.runs import Result, Run
from calibrant.studies.schema import GPs, LogitsFile, Networks, Study

SCHEDULE = "calibrant.training.schedule.Schedule"


def expand(study: Study, catalogue: Catalogue, files: Sequence[LogitsFile] = ()) -> list[Result]:
    """Each result once, in the study's order."""
    results: list[Result] = []
    for index, networks in enumerate(study.networks):
        with within(f"networks[{index}]"):
            results += _network_results(networks, study.recipe, catalogue)
    for index, gps in enumerate(study.gps):
        with within(f"gps[{index}]"):
            results += _gp_results(gps, study.recipe, catalogue)
    with within("logits"):
        results += _own_results([*study.logits.files, *files], study, catalogue)
    if not results:
        raise InputError("the study has nothing to run. Add `networks`, `logits` or `gps`.")
    return list({(result.run.id, result.file): result for result in results}.values())


def _network_results(block: Networks, recipe: str, catalogue: Catalogue) -> Iterator[Result]:
    datasets = [_data_run(catalogue, named, "images") for named in block.datasets]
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


def _own_results(files: list[LogitsFile], study: Study, catalogue: Catalogue) -> Iterator[Result]:
    calibrators = _calibrators(study.logits.calibrators, study.recipe, catalogue)
    taken: dict[str, object] = {entry.name: entry for entry in catalogue.entries("dataset")}
    for file in files:
        # The name goes into paths and ids.
        name = (
            file.name or re.sub(r"[^A-Za-z0-9_.-]+", "_", file.file.stem).strip("_.-") or "logits"
        )
        if not NAME.fullmatch(name) or taken.setdefault(name, file) != file:
            raise InputError(
                f"{file.file} cannot be called {name!r}. Give it a name of its own, of letters, "
                "digits and '_', as in {file: PATH, name: NAME}."
            )
        source = file.model_dump(mode="json", exclude_defaults=True, exclude={"name"})
        network = Run("read", name, name, None, {}, {"source": source})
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
    datasets = [_data_run(catalogue, named, "regression") for named in block.datasets]
    for data, named, inducing in product(datasets, block.models, block.inducing):
        model = choose(catalogue, "gp", named, recipe=recipe, inducing=inducing)
        fit, predictors = _shared_fit(catalogue, model)
        count = model.settings.get("inducing")
        group = f"{data.label}-{fit.name}" + (f"-m{count}" if count else "")
        labels = {"dataset": data.label, "task": "regression", "inducing": count}
        labels |= _method(model.name, model, recipe)
        for split in block.splits:
            label, options = f"{group}-split{split}", {"split": split}
            run = Run("gp", label, group, data, {"method": fit}, options, predictors=predictors)
            yield Result(run, f"{model.name}.parquet", labels | options)


def _shared_fit(catalogue: Catalogue, model: Choice) -> tuple[Choice, tuple[Choice, ...]]:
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


def _data_run(catalogue: Catalogue, named: Named, family: str) -> Run:
    dataset = choose(catalogue, "dataset", named)
    if dataset.entry.family != family:
        suitable = ", ".join(e.name for e in catalogue.entries("dataset") if e.family == family)
        raise InputError(
            f"the data set {dataset.name!r} is not for {family}. Use one of: {suitable}."
        )
    return Run("data", dataset.name, dataset.name, None, {"dataset": dataset})


def _method(name: str, fitted_by: Choice, recipe: str) -> dict[str, Any]:
    return {"method": name, "recipe": fitted_by.settings.get("recipe", recipe)}
