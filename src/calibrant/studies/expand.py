"""From a study's blocks to the results that they ask for, and the runs behind those."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from calibrant.errors import InputError
from calibrant.registry.catalogue import Catalogue, Entry
from calibrant.settings import Named
from calibrant.studies.choices import Choice, choose, configure
from calibrant.studies.runs import Result, Run
from calibrant.studies.schema import GPs, Networks, Study
from calibrant.studies.validation import within

SCHEDULE = "calibrant.training.schedule.Schedule"


def expand(study: Study, catalogue: Catalogue) -> list[Result]:
    """Each result once, in the study's order."""
    results: list[Result] = []
    for index, networks in enumerate(study.networks):
        with within(f"networks[{index}]"):
            results += _network_results(networks, study.recipe, catalogue)
    for index, gps in enumerate(study.gps):
        with within(f"gps[{index}]"):
            results += _gp_results(gps, study.recipe, catalogue)
    return list({(result.run.id, result.file): result for result in results}.values())


def _network_results(block: Networks, recipe: str, catalogue: Catalogue) -> Iterator[Result]:
    datasets = [_data_run(catalogue, named, "images") for named in block.datasets]
    backbones = [choose(catalogue, "backbone", named) for named in block.backbones]
    losses = [choose(catalogue, "loss", named) for named in block.losses]
    calibrators = [choose(catalogue, "calibrator", c, recipe=recipe) for c in block.calibrators]
    # Every network is scored as it stands, from its own logits.
    calibrators = [calibrator for calibrator in calibrators if calibrator.name != "uncalibrated"]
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
        for choice in calibrators:
            run = Run(
                "calibrate", f"{network.label}-{choice.name}", group, network, {"method": choice}
            )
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
