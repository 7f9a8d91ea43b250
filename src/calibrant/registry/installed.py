"""Plug-ins that installed packages declare as entry points, found without importing them."""

import sys
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

from calibrant.errors import InputError

GROUP = "calibrant.plugins"


@cache
def installed_modules() -> tuple[list[str], dict[str, Path]]:
    """The modules that register methods, and the file of every module of their packages."""
    registering = []
    files: dict[str, Path] = {}
    for point in sorted(entry_points(group=GROUP), key=lambda point: point.module):
        files |= _files_of(find_spec(point.module.partition(".")[0]))  # which imports nothing
        if point.module not in files:
            raise InputError(
                f"the entry point {point.name} names {point.module}, which is not installed as "
                "source. Reinstall its package, or uninstall it."
            )
        registering.append(point.module)
    return list(dict.fromkeys(registering)), files


def own_modules(package: str, beside: Path) -> dict[str, Path]:
    """The files of what a plug-in imports, if it is the user's own code and not a library."""
    if package in sys.stdlib_module_names or not package.isidentifier():
        return {}
    spec = PathFinder.find_spec(package, [*sys.path, str(beside)])
    spec = spec or (None if package in sys.modules else find_spec(package))  # an editable install
    places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
    is_library = any({"site-packages", "dist-packages"} & {*Path(place).parts} for place in places)
    return {} if is_library else _files_of(spec)


def _files_of(spec: ModuleSpec | None) -> dict[str, Path]:
    if spec is None or not spec.submodule_search_locations:
        origin = spec and spec.origin
        return {spec.name: Path(origin)} if spec and origin and origin.endswith(".py") else {}
    files = {}
    for folder in map(Path, spec.submodule_search_locations):
        for path in sorted(folder.rglob("*.py")):
            name = ".".join([spec.name, *path.relative_to(folder).with_suffix("").parts])
            files[name.removesuffix(".__init__")] = path
    return files
