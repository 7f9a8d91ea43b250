"""From a block of GPs to its fits."""

from collections.abc import Iterator
from itertools import product

from calibrant.errors import InputError, within
from calibrant.registry.catalogue import Catalogue, Entry
from calibrant.settings import split_name
from calibrant.studies.choices import Choice, choose, configure, method_labels
from calibrant.studies.gp_settings import require_fittable
from calibrant.studies.published import with_published
from calibrant.studies.runs import Result, Run
from calibrant.studies.schema import GPs, OwnTables


def fits(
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
        with within(name):
            require_fittable(model, catalogue)
        fit, predictors = shared_fit(catalogue, model)
        count = model.settings.get("inducing")
        group = f"{data.label}-{fit.name}" + (f"-m{count}" if count else "")
        labels = {"dataset": data.label, "task": task, "inducing": count}
        labels |= method_labels(model, recipe)
        for split in [1] if fixed_test else block.splits:
            label, options = f"{group}-split{split}", {"split": split}
            run = Run("gp", label, group, data, {"method": fit}, options, predictors=predictors)
            yield Result(run, f"{model.name}.parquet", labels | options)


def require_suitable(model: Entry, dataset: str, task: str | None) -> None:
    if model.family == "warped" and task == "classification":
        raise InputError(
            f"{model.name} warps a numeric target, and {dataset} has classes. Remove {model.name} "
            "from the models of that data set."
        )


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
