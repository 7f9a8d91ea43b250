"""From `--models`, `--inducing` and `--set` to the fits that they need, checked before any."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from calibrant.config.choices import Choice, choose
from calibrant.config.gp_models import require_suitable, shared_fit
from calibrant.config.published import for_any_table, with_published
from calibrant.data.logits.rows import numbered
from calibrant.errors import NumericalFailure, within
from calibrant.experiments.fit_table import adapted_to, fitted_to, with_fit_of
from calibrant.experiments.methods import assigned
from calibrant.experiments.problems import Problem
from calibrant.registry.catalogue import Catalogue

FEWEST_FOR_NETWORKS = 500  # rows: the smallest table on which they were seen to pay has 506
BRIEFLY = {"epochs": 1, "inducing": 2, "recipe": "tuned"}


@dataclass(frozen=True)
class PlannedFit:
    fitted: Choice
    models: list[Choice]  # those asked for that predict from it
    supplied: dict[str, Any]  # the seed and the device

    @property
    def label(self) -> str:
        count = self.fitted.settings.get("inducing")
        names = " and ".join(model.name for model in self.models)
        return names + (f" with {count} inducing points" if count else "")

    def maker(self, model: Choice) -> Callable[..., Any]:
        return model.bind(**self.supplied)


def usual_models(problem: Problem, wants_gps: bool, settings: Sequence[str]) -> list[str]:
    """`wants_gps` says that the user has given settings which only a GP takes.

    The flows run on the catalogue's data sets, and where `settings` name them. On labels, or on
    few rows, the networks of `petgp` and `batgp` overfit.
    """
    suits_networks = not problem.table.classes and len(problem.training_rows) >= FEWEST_FOR_NETWORKS
    flows = ["tgp", "petgp", "batgp"] if suits_networks else ["tgp"]
    if problem.encoding:
        flows = [name for name in flows if any(each.startswith(f"{name}.") for each in settings)]
    return ["svgp", *flows] if wants_gps else ["auto", "svgp", *flows]


def given_settings(
    catalogue: Catalogue, names: Sequence[str], assignments: Sequence[str]
) -> dict[str, dict[str, Any]]:
    """Each model's. Models that share a fit share their settings, unless each has its own."""
    asked = {name: catalogue.find("gp", name).fitted_as or name for name in names}
    given = assigned(list(dict.fromkeys([*asked, *asked.values()])), assignments, to_all=True)
    shared = {fit: dict(given[fit]) for fit in asked.values()}
    for name, fit in asked.items():
        shared[fit] = given[name] | shared[fit]
    return {name: shared[fit] | given[name] for name, fit in asked.items()}


def plan_fits(
    catalogue: Catalogue,
    problem: Problem,
    given: dict[str, dict[str, Any]],
    counts: Sequence[int],
    recipe: str,
    **supplied: Any,
) -> list[PlannedFit]:
    fits: list[PlannedFit] = []
    for count, (name, settings) in product(counts, given.items()):
        if problem.encoding is None:
            settings = with_published(problem.name, name, settings, recipe)
        elif not problem.table.classes:
            settings = for_any_table(name, settings)
        model = choose(catalogue, "gp", settings | {"name": name}, recipe=recipe, inducing=count)
        require_suitable(model.entry, problem.name, problem.table.task)
        fitted, _ = shared_fit(catalogue, model)
        if (fit := next((fit for fit in fits if fit.fitted == fitted), None)) is None:
            fits.append(fit := PlannedFit(fitted, [], supplied))
        if model not in fit.models:
            fit.models.append(model)
    return fits


def try_briefly(
    fits: Sequence[PlannedFit], given: dict[str, dict[str, Any]], problem: Problem
) -> None:
    """Some settings are refused only by a fit, which might come an hour in. So try them briefly."""
    for name, fit in {fit.models[0].name: fit for fit in fits}.items():
        make = fit.maker(fit.fitted)
        with within(name), warnings.catch_warnings(action="ignore"), suppress(NumericalFailure):
            adapted_to(make(), problem.table)
            if given[name].keys() - BRIEFLY and fit.fitted.settings.keys() >= BRIEFLY.keys():
                fit_to_all(partial(make, **BRIEFLY), problem)


def fit_to_all(make: Callable[[], Any], problem: Problem, fitted: Any = None) -> Any:
    """To all the training rows, unless they are `fitted` already. Classes get their names."""
    table = problem.table
    if fitted is None:
        model = fitted_to(make(), table, problem.training_rows)
    else:
        model = with_fit_of(fitted, adapted_to(make(), table))
    if table.classes != numbered(len(table.classes)):
        model.classes_ = np.array(table.classes)
    return model
