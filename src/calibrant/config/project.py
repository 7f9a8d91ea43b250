"""The user's `config.yaml`, and which study it and the command line choose."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import field_validator

from calibrant.config.cluster import Cluster
from calibrant.config.schema import ImageFolders, LogitsFiles, TableFiles, UserPath
from calibrant.config.yaml_files import read_yaml, validate
from calibrant.errors import InputError, nearest, unknown, within

CONFIG_FILE = Path("config.yaml")
MISSPELLING = 0.6  # the similarity from which a key on the command line is taken for one of ours


class Config(Cluster):
    study: str | None = None
    results: UserPath = Path("results")
    data_dir: UserPath | None = None
    images: ImageFolders = []
    logits: LogitsFiles = []
    tables: TableFiles = []
    plugins: list[UserPath] = []
    baselines: list[str] = []  # of the leaderboard, if not the usual ones
    zoo: bool = True
    rerun_request: Path | None = None  # set by `calibrant rerun`, and not part of the interface

    @field_validator("results", "data_dir")
    @classmethod
    def _at_home(cls, path: Path | None) -> Path | None:
        return path and path.expanduser()

    @field_validator("plugins")
    @classmethod
    def _all_at_home(cls, paths: list[Path]) -> list[Path]:
        return [path.expanduser() for path in paths]


def read_config(command_line: Mapping[str, Any], path: Path = CONFIG_FILE) -> Config:
    """`path`, if there is such a file, with the keys of `--config` laid over it."""
    with within(path):
        stored = validate(Config, read_yaml(path) if path.exists() else {})
    unrelated = unrelated_keys(command_line)
    given = {key: value for key, value in command_line.items() if key not in unrelated}
    with within("--config"):
        return validate(Config, stored.model_dump() | given)


def unrelated_keys(command_line: Mapping[str, Any]) -> list[str]:
    """Keys that are unlike any of ours. Snakemake's `--config` also serves others' rules."""
    return [key for key in command_line if not nearest(key, Config.model_fields, MISSPELLING)]


def choose_study(
    command_line: Mapping[str, Any], config: Config, under_slurm_profile: bool
) -> tuple[str, str]:
    """The study's name or file, and why it is the one."""
    if config.study:
        source = "the command line" if command_line.get("study") else CONFIG_FILE
        return config.study, f"chosen by {source}"
    if under_slurm_profile:
        return "thesis", "the default under the SLURM profile"
    return "quick", "the default"


def study_file(study: str) -> Path:
    """The file of a shipped study, or the user's own."""
    shipped = shipped_studies()
    if study in shipped:
        return shipped[study]
    path = Path(os.path.expanduser(study))  # noqa: PTH111, since Path's raises on an unknown user
    if path.is_file():
        return path
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"there is no study file {path}. Check the path.")
    raise InputError(f"{unknown('study', study, shipped)} Or give the path of a YAML file.")


def shipped_studies() -> dict[str, Path]:
    return {path.stem: path for path in (workflow_folder() / "workflow/studies").glob("*.yaml")}


def workflow_folder() -> Path:
    """Where the Snakefile is: inside an installed package, else at the top of the checkout."""
    package = Path(__file__).parents[1]
    return package / "_workflow" if (package / "_workflow").is_dir() else package.parents[1]
