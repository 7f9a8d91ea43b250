"""Everything that is registered, found by reading the source."""

import ast
import importlib
import importlib.util
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calibrant.errors import InputError, nearest, unknown
from calibrant.registry import KINDS, register, timm_names
from calibrant.registry.code_hash import is_registration
from calibrant.registry.installed import installed_modules
from calibrant.registry.source import DEFINITIONS, Module, Sources, Symbol
from calibrant.settings import UNFAMILIAR

# Names go into file paths, run ids and cell ids. A file's name holds 255 bytes, and joins several.
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,149}")
FAMILIES = {
    "metric": ("classification", "binary", "regression", "any", UNFAMILIAR),
    "dataset": ("images", "regression", "classification"),
}
PLUGIN_PREFIX = "calibrant_plugin_"
TIMM_BACKBONE = "calibrant.backbones.timm_models.timm_backbone"


@dataclass(frozen=True)
class Entry:
    """Where a method is defined, and the arguments of its `register` decorator."""

    symbol: Symbol
    kind: str
    name: str
    family: str = ""
    title: str = ""
    percent: bool = False
    fitted_as: str = ""
    fixed_test: bool = False
    weights: str = ""

    @property
    def is_plugin(self) -> bool:
        return not self.symbol.is_built_in

    def load(self) -> Callable[..., Any]:
        module = self.symbol.module
        loaded = getattr(sys.modules.get(module.name), "__file__", None)
        if module.name.startswith(PLUGIN_PREFIX) and loaded != str(module.path.absolute()):
            sys.path.append(str(module.path.parent))  # for the files beside it
            spec = importlib.util.spec_from_file_location(module.name, module.path.absolute())
            assert spec is not None
            assert spec.loader is not None
            sys.modules[module.name] = importlib.util.module_from_spec(spec)
            try:
                spec.loader.exec_module(sys.modules[module.name])
            except BaseException:
                del sys.modules[module.name]  # or its next method would meet half a module
                raise
        return getattr(importlib.import_module(module.name), self.symbol.name)


class Catalogue:
    """The built-in methods and those of some plug-in files and of installed packages."""

    def __init__(self, plugins: Sequence[Path] = ()) -> None:
        named, installed = installed_modules()
        self.sources = Sources(
            {n: installed[n] for n in named} | _plugin_modules(plugins), installed
        )
        self._entries: dict[str, dict[str, Entry]] = {kind: {} for kind in KINDS}
        for module in self.sources.registering:
            for entry in _registrations(module):
                earlier = self._entries[entry.kind].setdefault(entry.name, entry)
                if earlier is not entry:
                    raise InputError(
                        f"{module.path}: the {entry.kind} {entry.name!r} is already registered in "
                        f"{earlier.symbol.module.path}. Give it another name."
                    )
                self.sources.registered[entry.kind, entry.name] = entry.symbol
        self._refuse_alike_datasets()

    def entries(self, kind: str) -> list[Entry]:
        return list(self._entries[kind].values())

    def plugins(self) -> list[Entry]:
        return [entry for kind in KINDS for entry in self.entries(kind) if entry.is_plugin]

    def metrics(self, task: str, binary: bool = False) -> list[Entry]:
        """Those that score a task. `binary` says that a classification has two classes."""
        families = {task, "any"} | ({"binary"} if binary and task == "classification" else set())
        families = {task} if task == UNFAMILIAR else families
        return [entry for entry in self.entries("metric") if entry.family in families]

    def find(self, kind: str, name: str) -> Entry:
        if name in self._entries[kind]:
            return self._entries[kind][name]
        if kind == "backbone":
            return self._find_in_timm(name)
        raise unknown(kind, name, self._entries[kind])

    def _refuse_alike_datasets(self) -> None:
        """Their tables are named after them, and some file systems ignore case."""
        first: dict[str, str] = {}
        for name, entry in self._entries["dataset"].items():
            if (other := first.setdefault(name.lower(), name)) != name:
                raise InputError(
                    f"{entry.symbol.module.path}: the dataset {name!r} differs from {other!r} only "
                    "in case, so they could share their files. Give it another name."
                )

    def _find_in_timm(self, name: str) -> Entry:
        """`name` is a model of timm's, with or without the tag of some of its weights."""
        model, models = name.partition(".")[0], timm_names.models()
        if model not in models:
            refusal = unknown("backbone", name, self._entries["backbone"])
            example = nearest(model, models) or "resnet26"
            raise InputError(f"{refusal} timm's names work too, such as {example!r}.")
        pretrained = timm_names.pretrained(model)
        if name != model and name not in pretrained:
            if not pretrained:
                raise InputError(f"timm has no weights for {model}. Write {model!r} for {name!r}.")
            raise unknown("timm weights", name, pretrained)
        symbol, weights = self.sources.symbol(TIMM_BACKBONE), name if pretrained else ""
        return Entry(symbol, "backbone", name, family=models[model].stem, weights=weights)


def _plugin_modules(plugins: Sequence[Path]) -> dict[str, Path]:
    modules: dict[str, Path] = {}
    for path in plugins:
        if path.suffix != ".py" or not path.is_file():
            raise InputError(f"the plug-in {path} is not a Python file. Correct `plugins`.")
        earlier = modules.setdefault(PLUGIN_PREFIX + path.stem.replace(".", "_"), path)
        if not earlier.samefile(path):
            raise InputError(f"the plug-ins {earlier} and {path} share a file name. Rename one.")
    return modules


def _registrations(module: Module) -> Iterator[Entry]:
    if b"register(" not in module.path.read_bytes():
        return
    for definition in module.tree.body:
        if isinstance(definition, DEFINITIONS):
            for decorator in filter(is_registration, definition.decorator_list):
                assert isinstance(decorator, ast.Call)
                try:
                    yield _entry(Symbol(module, definition.name), decorator)
                except InputError as error:
                    raise InputError(f"{module.path}, line {decorator.lineno}: {error}") from None


def _entry(symbol: Symbol, call: ast.Call) -> Entry:
    try:
        arguments = inspect.signature(register).bind(
            *map(ast.literal_eval, call.args),
            **{str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords},
        )
    except ValueError:
        raise InputError("write the arguments of `register` out as literals.") from None
    except TypeError as error:
        raise InputError(f"`register` was called wrongly: {error}.") from None
    entry = Entry(symbol, **arguments.arguments)
    if entry.kind not in KINDS:
        raise unknown("kind", entry.kind, KINDS)
    if not NAME.fullmatch(str(entry.name)):
        raise InputError(
            f"{entry.name!r} cannot be a name. Use at most 150 letters, digits, '_', '.' and '-'."
        )
    if entry.kind in FAMILIES and entry.family not in FAMILIES[entry.kind]:
        raise unknown(f"{entry.kind} family", entry.family, FAMILIES[entry.kind])
    return entry
