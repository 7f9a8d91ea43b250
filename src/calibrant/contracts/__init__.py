"""What a study relies on in each kind of method, as clauses that run on small seeded data."""

import pkgutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from calibrant.contracts.base import Contract
from calibrant.errors import InputError, nearest
from calibrant.registry import KINDS, timm_names
from calibrant.registry.catalogue import Catalogue, Entry


def contract_for(
    catalogue: Catalogue, entry: Entry, data_dir: Path | None = None, **settings: Any
) -> Contract:
    """The contract of a method's kind. `settings` replace the method's defaults."""
    # Each kind has a module of its name, so that only those that need torch wait for it.
    contract = pkgutil.resolve_name(f"{__name__}.{entry.kind}:{entry.kind.title()}Contract")
    return contract(catalogue, entry, data_dir, settings)


def find_targets(targets: Sequence[str], plugins: Sequence[Path]) -> tuple[Catalogue, list[Entry]]:
    """The methods of some files and names. With no targets, those of every plug-in."""
    files = {name: Path(name).expanduser() for name in targets if name.endswith(".py")}
    for path in files.values():
        if not path.is_file():
            raise InputError(f"there is no file {path}. Check the path.")
    catalogue = Catalogue([path.absolute() for path in (*plugins, *files.values())])
    every = [entry for kind in KINDS for entry in catalogue.entries(kind)]
    found = [] if targets else [entry for entry in every if entry.is_plugin]
    for target in targets:
        found += (
            _in_file(files[target], every) if target in files else _named(target, every, catalogue)
        )
    if not found:
        raise InputError(
            "there is no plug-in to check. Give a .py file or a registered name, or list the "
            "file under `plugins` in config.yaml."
        )
    return catalogue, list(dict.fromkeys(found))


def _in_file(path: Path, every: list[Entry]) -> list[Entry]:
    if found := [entry for entry in every if entry.symbol.module.path.samefile(path)]:
        return found
    raise InputError(
        f"{path} registers nothing. Decorate a top-level class or function with "
        "@register(kind, name)."
    )


def _named(name: str, every: list[Entry], catalogue: Catalogue) -> list[Entry]:
    """Kinds may share a name, as the loss and the metric `brier` do."""
    if found := [entry for entry in every if entry.name == name]:
        return found
    if name.partition(".")[0] in timm_names.models():
        return [catalogue.find("backbone", name)]
    raise InputError(
        f"unknown method {name!r}. Did you mean {nearest(name, (e.name for e in every))!r}? "
        "Give a name from `calibrant list KIND`, or a .py file."
    )
