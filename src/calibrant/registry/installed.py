"""Plug-ins that installed packages declare as entry points, found without importing them."""

from functools import cache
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
        files |= _files_of(point.module.partition(".")[0])
        if point.module not in files:
            raise InputError(
                f"the entry point {point.name} names {point.module}, which is not installed as "
                "source. Reinstall its package, or uninstall it."
            )
        registering.append(point.module)
    return list(dict.fromkeys(registering)), files


def _files_of(package: str) -> dict[str, Path]:
    spec = find_spec(package)  # of a top-level name, which imports nothing
    if spec is None or not spec.submodule_search_locations:
        origin = spec and spec.origin
        return {package: Path(origin)} if origin and origin.endswith(".py") else {}
    files = {}
    for folder in map(Path, spec.submodule_search_locations):
        for path in sorted(folder.rglob("*.py")):
            name = ".".join([package, *path.relative_to(folder).with_suffix("").parts])
            files[name.removesuffix(".__init__")] = path
    return files
