"""A study's `score_tables`, checked against its results before anything runs."""

from collections.abc import Mapping
from typing import Any

from calibrant.config.schema import Study, TableRequest
from calibrant.errors import InputError, unknown, within
from calibrant.registry.catalogue import Catalogue
from calibrant.studies.exhibits import ASKED_FOR, Exhibit, exhibits
from calibrant.studies.runs import Result


def requested_tables(
    study: Study, parts: Mapping[str, list[Result]], catalogue: Catalogue
) -> dict[str, Exhibit]:
    every = [result for results in parts.values() for result in results]
    taken = {each.target for each in exhibits().values()}
    datasets, found = {result.labels["dataset"] for result in every}, {}
    for request in study.score_tables:
        with within(f"score_tables: {request.name}"):
            name, where = f"table-{request.name}", _where(request, every)
            title, make = request.title.rstrip(".") or request.name, "own_tables.own_table"
            exhibit = Exhibit(name, title, make, ASKED_FOR, list(parts), where, request=request)
            if exhibit.target in taken or name in datasets:
                raise InputError(f"another table is called {name}. Rename this one.")
            _check(request, [r for own in exhibit.shown(parts).values() for r in own], catalogue)
        taken.add(exhibit.target)
        found[name] = exhibit
    return found


def _where(request: TableRequest, results: list[Result]) -> dict[str, list[Any]]:
    """Shifted images are left out of a table that does not mention them."""
    where: dict[str, list[Any]] = {}
    if "shift" not in (*request.rows, *request.columns):
        where["shift"] = [None]
    for key, given in request.where.items():
        values = given if isinstance(given, list) else [given]
        where[key] = [_label(key, value, results) for value in values]
    return where


def _label(key: str, value: Any, results: list[Result]) -> Any:
    """As the results have it. What they lack, such as a shift, is written as "none"."""
    known = {str(result.labels.get(key) or "none"): result.labels.get(key) for result in results}
    if str(value) not in known:
        raise unknown(key, str(value), known)
    return known[str(value)]


def _check(request: TableRequest, shown: list[Result], catalogue: Catalogue) -> None:
    if not shown:
        raise InputError("no result has all the values under `where`. Remove one.")
    if len({*request.rows, *request.columns}) < len(request.rows) + len(request.columns):
        raise InputError("a label is named twice. Give each once, under `rows` or `columns`.")
    for key, value in request.baseline.items():
        _label(key, value, shown)
    tasks = {result.labels["task"] for result in shown}
    apply = {metric.name for task in tasks for metric in catalogue.metrics(task, binary=True)}
    if wrong := set(request.metrics) - apply:
        raise unknown("metric of these results", min(wrong), apply)
