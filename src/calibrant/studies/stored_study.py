"""The copy of a study and its configuration that lies with its results, so that they can travel."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from calibrant.config.project import CONFIG_FILE, read_config, shipped_studies
from calibrant.errors import InputError
from calibrant.store.files import write_atomically
from calibrant.store.layout import Layout
from calibrant.studies.plan import Plan

FOLDER, SETTINGS = "study", "config.yml"  # unlike any study's name
OF_THE_PLAN = {"images", "logits", "tables", "baselines", "zoo"}  # besides the plug-ins


def leave_copy(plan: Plan, folder: Path | None = None) -> None:
    config = plan.config.model_dump(mode="json", include=OF_THE_PLAN, exclude_defaults=True)
    config["plugins"] = [str(path.absolute()) for path in plan.config.plugins]
    folder = folder or plan.layout.root / FOLDER
    write_atomically(folder / SETTINGS, yaml.safe_dump(config))
    write_atomically(folder / f"{plan.name}.yaml", plan.file.read_bytes())


def copied_plan(folder: Path, study: str | None) -> Plan | None:
    """The plan of results that `folder` is or holds, if it is not the folder of a config.yaml.

    A study's own file is preferred to the copy, so that an edit to it shows.
    """
    if archive := archive_in(folder, study):
        return archived_plan(archive)
    if (folder / CONFIG_FILE).exists():
        return None
    places = [f"{parent}{FOLDER}/*.yaml" for parent in ("", "*/", "results/*/")]
    copies = [
        copy
        for place in places
        for copy in folder.glob(place)
        if copy.with_name(SETTINGS).exists() and not Layout(copy.parents[1]).is_archive
    ]
    named = [
        copy for copy in copies if copy.stem == Path(study or "quick").name.removesuffix(".yaml")
    ]
    if len(found := named if study or named else copies) != 1:
        return None
    (copy,) = found
    own = Path(study) if study and Path(study).is_file() else shipped_studies().get(study or "")
    return Plan(own or copy, read_config({}, copy.with_name(SETTINGS)), root=copy.parents[1])


def archive_in(folder: Path, study: str | None) -> Path | None:
    """The archive that `folder` is, or that `study` names under its results/."""
    places = [folder / "results" / study, folder] if study else [folder]
    return next((place for place in places if Layout(place).is_archive), None)


def archived_plan(archive: Path, plugins: Sequence[Path] = ()) -> Plan:
    """One plan of all the archive's studies. `plugins` join them, with runs that are yet to do."""
    copies = sorted((archive / FOLDER).rglob("*.yaml"))
    configs = [read_config({}, copy.with_name(SETTINGS)) for copy in copies]
    if not copies:
        raise InputError(f"{archive} is an archive without its {FOLDER}/. Copy it whole.")
    plans: list[Plan] = []
    every = list(dict.fromkeys([*(path for each in configs for path in each.plugins), *plugins]))
    for copy, config in zip(copies, configs, strict=True):
        others = tuple(plans) if copy == copies[-1] else ()
        plans.append(Plan(copy, config.model_copy(update={"plugins": every}), archive, others))
    return plans[-1]
