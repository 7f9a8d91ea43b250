"""What the thesis chose for each data set, and what to know when comparing with it."""

from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from calibrant.config.yaml_files import shipped_yaml

PUBLISHED = Path(__file__).with_suffix(".yaml")
APPLICATION_MODELS = ("svgp", "tgp", "vwgp")
SAL = ["sinh_arcsinh", "affine"]
COMMONEST_NETWORKS = {"blocks": 3, "hidden": [50, 50], "activation": "relu", "dropout": 0.25}


def published_settings(dataset: str, model: str, recipe: str = "tuned") -> dict[str, Any]:
    """The model's settings for that data set, or {} if the thesis gives none."""
    entry = _entry(_entry(dataset).get("like", dataset))
    if model in ("petgp", "batgp") and "networks" in entry:
        return deepcopy({"flow": SAL} | entry["networks"])
    if model not in APPLICATION_MODELS:
        return {}
    of_recipe = entry.get("thesis", {}) if recipe == "thesis" else {}
    return deepcopy(entry.get("start", {}) | entry.get(model, {}) | of_recipe)


def with_published(
    dataset: str, model: str, given: Mapping[str, Any], recipe: str = "tuned"
) -> dict[str, Any]:
    """A user's settings, laid over the published ones. A `recipe` among them has the last word."""
    published = published_settings(dataset, model, given.get("recipe", recipe))
    candidates = given.get("candidates")
    tried = candidates if isinstance(candidates, list | tuple) else [candidates]
    own_flow = "warp" if model == "vwgp" else "flow"
    if any(isinstance(each, Mapping) and own_flow in each for each in [given, *tried]):
        # These were chosen for the published flow, and mean nothing for another.
        published.pop("blocks", None)
        published.pop("flow_start", None)
    return published | dict(given)


def for_any_table(model: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """A user's settings for a regression of their own, over the flow that the thesis chose most."""
    has_own_flow = given.keys() & {"flow", "candidates"}
    is_ours = model in ("petgp", "batgp") and not has_own_flow
    return (deepcopy(COMMONEST_NETWORKS) if is_ours else {}) | dict(given)


def dataset_notes(dataset: str) -> list[str]:
    """Sentences to show beside the data set's results."""
    return list(_entry(dataset).get("notes", []))


def _entry(dataset: str) -> dict[str, Any]:
    return shipped_yaml(PUBLISHED).get(dataset, {})
