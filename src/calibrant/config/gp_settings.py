"""Settings that a GP would refuse only inside its job, found from its source and without torch."""

import ast
from collections.abc import Mapping
from typing import Any

from calibrant.config.choices import Choice
from calibrant.errors import InputError, unknown, within
from calibrant.registry.catalogue import Catalogue
from calibrant.registry.source import Sources, Symbol, dotted_parts
from calibrant.settings import split_name

GP = "calibrant.gp"


def require_fittable(model: Choice, catalogue: Catalogue) -> None:
    """A plug-in's model may give these settings other meanings, so it is left to its own fit."""
    sources, settings = catalogue.sources, model.settings
    if not model.entry.symbol.module.name.startswith(f"{GP}."):
        return
    kernels = ["rbf", *_literal(sources.symbol(f"{GP}.kernels.SMOOTHNESS"))]
    if settings["kernel"] not in kernels:
        raise unknown("kernel", settings["kernel"], kernels)
    of_a_flow = settings.keys() & _literal(sources.symbol(f"{GP}.kinds.OF_A_FLOW"))
    for index, candidate in enumerate(settings.get("candidates", [])):
        with within(f"candidates[{index}]"):
            if others := candidate.keys() - of_a_flow:
                raise unknown("setting of a candidate", min(others), of_a_flow)
            _require_flow(settings | candidate, catalogue)
    if "flow" in settings and not settings["candidates"]:
        _require_flow(settings, catalogue)


def _require_flow(settings: Mapping[str, Any], catalogue: Catalogue) -> None:
    flows = [catalogue.find("flow", split_name(named)[0]).symbol for named in settings["flow"]]
    if not flows:
        raise InputError("`flow` is empty. List some, such as [sinh_arcsinh, affine].")
    has_networks = "hidden" in settings
    if has_networks and not any(_may_depend_on_input(catalogue.sources, flow) for flow in flows):
        raise InputError(
            "no parameter of this flow can depend on the input, so the model would be a plain "
            "TGP. Include sinh_arcsinh in `flow`, or use tgp."
        )


def _may_depend_on_input(sources: Sources, flow: Symbol | str) -> bool:
    """False only if the source shows that it keeps the empty `input_dependent` of `Flow`."""
    if flow == sources.symbol(f"{GP}.flows.Flow"):
        return False
    if isinstance(flow, str) or not isinstance(definition := flow.statements[-1], ast.ClassDef):
        return True
    bases = [dotted_parts(base) or ["object"] for base in definition.bases]
    return "input_dependent" in ast.unparse(definition) or any(
        _may_depend_on_input(sources, parent)
        for base in bases
        for parent in sources.resolve(flow.module, base)
    )


def _literal(constant: Symbol) -> Any:
    (statement,) = constant.statements
    assert isinstance(statement, ast.Assign), constant.name
    return ast.literal_eval(statement.value)
