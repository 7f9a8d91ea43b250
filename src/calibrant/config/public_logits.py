"""The descriptions of the public sets of logits, which public_logits.yaml holds."""

from pathlib import Path
from typing import Any

from calibrant.config.yaml_files import shipped_yaml
from calibrant.errors import unknown

LISTING = Path(__file__).with_suffix(".yaml")
ADDRESS = "https://raw.githubusercontent.com/{owner}/{repository}/{commit}/{path}"


def public_sets() -> list[str]:
    return list(shipped_yaml(LISTING)["sets"])


def described(name: str) -> dict[str, Any]:
    """A set's entry, with the address and the checksum of each of its `files`."""
    if name not in public_sets():
        raise unknown("public set", name, public_sets())
    entry = shipped_yaml(LISTING)["sets"][name]
    columns = [*entry.values(), *entry.get("validation", {}).values()]
    names = [each["file"] for each in columns if isinstance(each, dict) and "file" in each]
    return entry | {"files": {file: _pinned(file) for file in names}}


def _pinned(file: str) -> list[str]:
    repository, _, path = file.partition("/")
    about = shipped_yaml(LISTING)["repositories"][repository]
    return [ADDRESS.format(repository=repository, path=path, **about), about["files"][path]]
