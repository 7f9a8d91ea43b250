"""From `--methods` and `--set` to methods, checked before any fit starts."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from calibrant.config.choices import choose
from calibrant.config.project import CONFIG_FILE, read_config
from calibrant.config.yaml_files import parse_yaml
from calibrant.errors import InputError, unknown, within
from calibrant.experiments.fit_calibrator import Factory
from calibrant.experiments.tasks import UNTOUCHED, Classification, Task
from calibrant.registry.catalogue import Catalogue

CLASSIFICATION = Classification()


def chosen_methods(
    asked: Sequence[str], recipe: str, task: Task = CLASSIFICATION
) -> tuple[Catalogue, list[str]]:
    """The names asked for, after those that every comparison needs, and where to find them."""
    catalogue = with_plugins()
    every = sorted(catalogue.entries(task.kind), key=lambda entry: entry.family, reverse=True)
    if not asked and task.usual:
        asked = [*task.usual, "mfvilr"] if recipe == "thesis" else task.usual
    if not asked or "all" in asked:
        asked = [*(entry.name for entry in every), *(name for name in asked if name != "all")]
    return catalogue, list(dict.fromkeys([UNTOUCHED, task.baseline, *asked]))


def with_plugins() -> Catalogue:
    """The built-in methods, and the plug-ins of config.yaml."""
    plugins = []
    with suppress(InputError):  # a config.yaml in the user's folder need not be ours
        plugins = read_config({}, CONFIG_FILE).plugins
    return Catalogue(plugins)


def saved_class(kind: str, name: str) -> Callable[..., Any]:
    """That of a saved model, which may be a plug-in or, if it is a GP, have one as its flow."""
    catalogue = with_plugins()
    for flow in catalogue.entries("flow") if kind == "gp" else []:
        flow.load()
    return catalogue.find(kind, name).load()


def factories(
    catalogue: Catalogue,
    settings: Mapping[str, Mapping[str, Any]],
    recipe: str,
    seed: int,
    task: Task = CLASSIFICATION,
) -> dict[str, Factory]:
    """For each method of `settings`."""
    require_recipe(recipe)
    if recipe != "tuned" and task.kind != "calibrator":
        raise InputError("--recipe is for a classifier, and this is a regression. Remove it.")
    choices = [
        choose(catalogue, task.kind, {**given, "name": method}, recipe=recipe)
        for method, given in settings.items()
    ]
    return {choice.name: choice.bind(seed=seed) for choice in choices}


def require_recipe(recipe: str) -> None:
    if recipe not in ("tuned", "thesis"):
        raise unknown("recipe", recipe, ("tuned", "thesis"))


def assigned(
    methods: Sequence[str], assignments: Sequence[str], to_all: bool
) -> dict[str, dict[str, Any]]:
    """Each method's, from METHOD.SETTING=VALUE. With `to_all`, SETTING=VALUE is for them all."""
    settings: dict[str, dict[str, Any]] = {method: {} for method in methods}
    for assignment in assignments:
        with within(f"--set {assignment}"):
            target, equals, value = assignment.partition("=")
            method, _, key = target.rpartition(".")
            if not equals or not (method or to_all):
                raise InputError("write it as METHOD.SETTING=VALUE.")
            if method and method not in settings:
                raise unknown("method", method, settings)
            for name in [method] if method else methods:
                settings[name][key] = parse_yaml(value.encode())
    return settings
