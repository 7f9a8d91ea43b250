"""A method named in a study, with its settings checked against the method's own signature."""

import ast
import collections.abc
import typing
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import annotated_types
from pydantic import BaseModel, TypeAdapter, create_model

from calibrant import settings as annotations
from calibrant.config.yaml_files import Strict, validate
from calibrant.errors import InputError, within
from calibrant.registry.catalogue import Catalogue, Entry
from calibrant.registry.signature import Parameter, parameters
from calibrant.settings import Named, split_name

# The pipeline passes these to a method that takes them. A study cannot set them.
SUPPLIED = ("seed", "device", "channels", "classes", "data_dir")
SUPPLIED_TO_BACKBONES = (*SUPPLIED, "architecture", "size", "weights")

# The names that an annotation may use. A setting whose annotation needs another is not checked.
ANNOTATION_NAMES = vars(typing) | vars(collections.abc) | vars(annotated_types) | vars(annotations)


@dataclass(frozen=True)
class Choice:
    entry: Entry
    settings: dict[str, Any]  # defaults included
    changed: dict[str, Any]  # those that differ from their defaults
    supplied: tuple[str, ...]
    parts: tuple[Entry, ...]  # the flows and models that its settings name

    @property
    def name(self) -> str:
        return self.entry.name

    def bind(self, **available: Any) -> Callable[..., Any]:
        """Import the method, and fill in its settings and those of `available` that it takes."""
        for part in self.parts:
            part.load()
        offered = available | {"architecture": self.name}
        taken = {name: value for name, value in offered.items() if name in self.supplied}
        return partial(self.entry.load(), **self.changed, **taken)


def choose(catalogue: Catalogue, kind: str, named: Named, **inherited: Any) -> Choice:
    """`inherited` settings, such as the study's recipe, go to a method that takes them."""
    name, given = split_name(named)
    entry = catalogue.find(kind, name)
    with within(name):
        return configure(catalogue, entry, given, **inherited)


def configure(
    catalogue: Catalogue, entry: Entry, given: Mapping[str, Any], **inherited: Any
) -> Choice:
    signature, model, defaults = _settings_of(catalogue, entry)
    raw = {key: value for key, value in inherited.items() if key in signature} | dict(given)
    settings = defaults | validate(model, raw).model_dump(mode="json", exclude_unset=True)
    parts: list[Entry] = []
    for key, alias in _aliases(catalogue, entry):
        if key not in settings and alias != "Candidate":
            raise InputError(f'{key}: write its default out as a literal, such as ("affine",).')
        if not settings.get(key):
            continue
        if alias == "Candidate":
            settings[key] = _check_candidates(catalogue, entry, raw, key, settings[key], parts)
            continue
        with within(key):
            check = _check_flows if alias == "NamedFlow" else _check_models
            settings[key] = check(catalogue, settings[key], parts)
    changed = {k: v for k, v in settings.items() if k not in defaults or v != defaults[k]}
    supplied = tuple(name for name in _supplied(entry) if name in signature)
    return Choice(entry, settings, changed, supplied, tuple(parts))


def taken_by(entry: Entry, settings: Mapping[str, Any], catalogue: Catalogue) -> dict[str, Any]:
    """Those of `settings` that the method has."""
    signature = _settings_of(catalogue, entry)[0]
    return {key: value for key, value in settings.items() if key in signature}


def method_labels(method: Choice, recipe: str) -> dict[str, Any]:
    return {"method": method.name, "recipe": method.settings.get("recipe", recipe)}


def _supplied(entry: Entry) -> tuple[str, ...]:
    return SUPPLIED_TO_BACKBONES if entry.kind == "backbone" else SUPPLIED


def _check_flows(catalogue: Catalogue, value: Any, found: list[Entry]) -> Any:
    """`value` in its shortest spelling, so that equal flows give equal run ids."""
    if isinstance(value, list):
        return [_check_flows(catalogue, named, found) for named in value]
    flow = choose(catalogue, "flow", value)
    found += [flow.entry, *flow.parts]
    return {"name": flow.name, **flow.changed} if flow.changed else flow.name


def _check_models(catalogue: Catalogue, value: Any, found: list[Entry]) -> Any:
    """`value` as it was spelled, on which the ids of stored runs rest."""
    for name, given in map(split_name, value if isinstance(value, list) else [value]):
        own = {key: given[key] for key in given.keys() - SUPPLIED}
        model = choose(catalogue, "gp", own | {"name": name})
        found += [model.entry, *model.parts]
    return value


def _check_candidates(
    catalogue: Catalogue,
    entry: Entry,
    given: Mapping[str, Any],
    key: str,
    candidates: list[dict[str, Any]],
    found: list[Entry],
) -> list[dict[str, Any]]:
    """Each must do in place of the method's own settings. They too get their shortest spelling."""
    own = {name: value for name, value in given.items() if name != key}
    checked = []
    for index, candidate in enumerate(candidates):
        with within(f"{key}[{index}]"):
            if key in candidate:
                raise InputError(f"a candidate cannot have `{key}` of its own. List them all here.")
            choice = configure(catalogue, entry, own | candidate)
        found += choice.parts
        checked.append({name: choice.settings[name] for name in candidate})
    return checked


@cache
def _aliases(catalogue: Catalogue, entry: Entry) -> list[tuple[str, str]]:
    """The settings that name other methods or hold other settings, each with its annotation."""
    return [
        (key, alias)
        for alias in ("NamedFlow", "NamedModel", "Candidate")
        for key, parameter in _settings_of(catalogue, entry)[0].items()
        if parameter.is_annotated_with(f"calibrant.settings.{alias}", catalogue.sources)
    ]


@cache
def _settings_of(
    catalogue: Catalogue, entry: Entry
) -> tuple[dict[str, Parameter], type[BaseModel], dict[str, Any]]:
    """The method's signature, a model that checks its settings, and their literal defaults."""
    signature = parameters(catalogue.sources, entry.symbol)
    if entry.kind == "backbone" and not {"channels", "classes"} <= set(signature):
        raise InputError("a backbone must take the arguments `channels` and `classes`. Add them.")
    fields: dict[str, Any] = {}
    defaults = {}
    for name, parameter in signature.items():
        if name in _supplied(entry) or name.startswith("_"):
            continue
        fields[name] = (_evaluate(parameter.annotation), None if parameter.default else ...)
        if parameter.default:
            with suppress(ValueError):
                defaults[name] = TypeAdapter(Any).dump_python(
                    ast.literal_eval(parameter.default), mode="json"
                )
    return signature, create_model("Settings", __base__=Strict, **fields), defaults


def _evaluate(annotation: str) -> Any:
    try:
        return eval(annotation, dict(ANNOTATION_NAMES))  # source that a job will import anyway
    except NameError:
        return Any
