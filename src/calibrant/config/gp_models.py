"""Which models of a table suit a data set, and which of them share a fit."""

from typing import Any

from calibrant.config.choices import Choice, configure
from calibrant.errors import InputError, unknown, within
from calibrant.registry.catalogue import Catalogue, Entry
from calibrant.settings import KERNELS, OF_A_FLOW, split_name


def require_suitable(model: Entry, dataset: str, task: str | None) -> None:
    if (model.family == "warped" or model.name in ("boosting", "mdn")) and task == "classification":
        raise InputError(
            f"{model.name} needs a numeric target, and {dataset} has classes. Remove {model.name} "
            "from the models of that data set."
        )


def require_fittable(model: Choice, catalogue: Catalogue) -> None:
    """Check a built-in GP's kernel and flows before any job starts. Plug-ins are not checked."""
    settings = model.settings
    if model.entry.is_plugin or "kernel" not in settings:
        return
    if settings["kernel"] not in KERNELS:
        raise unknown("kernel", settings["kernel"], KERNELS)
    valid = settings.keys() & OF_A_FLOW
    for index, candidate in enumerate(settings.get("candidates", [])):
        with within(f"candidates[{index}]"):
            if others := candidate.keys() - valid:
                raise unknown("setting of a candidate", min(others), valid)
            _require_flow(settings | candidate, catalogue)
    if "flow" in settings and not settings["candidates"]:
        _require_flow(settings, catalogue)


def _require_flow(settings: dict[str, Any], catalogue: Catalogue) -> None:
    flows = [catalogue.find("flow", split_name(named)[0]) for named in settings["flow"]]
    if not flows:
        raise InputError("`flow` is empty. List some, such as [sinh_arcsinh, affine].")
    if "hidden" in settings and not any(f.is_plugin or f.name == "sinh_arcsinh" for f in flows):
        raise InputError(
            "no parameter of this flow can depend on the input, so the model would be a plain "
            "TGP. Include sinh_arcsinh in `flow`, or use tgp."
        )


def shared_fit(catalogue: Catalogue, model: Choice) -> tuple[Choice, tuple[Choice, ...]]:
    """The model that is fitted for `model`, and every model that predicts from that one fit."""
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
