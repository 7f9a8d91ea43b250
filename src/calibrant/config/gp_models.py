"""Which GP models suit a data set, and which share a fit."""

from calibrant.config.choices import Choice, configure
from calibrant.errors import InputError
from calibrant.registry.catalogue import Catalogue, Entry


def require_suitable(model: Entry, dataset: str, task: str | None) -> None:
    if (model.family == "warped" or model.name in ("boosting", "mdn")) and task == "classification":
        raise InputError(
            f"{model.name} needs a numeric target, and {dataset} has classes. Remove {model.name} "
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
