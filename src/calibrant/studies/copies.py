"""The copy of a study and its configuration that lies with its results, so that they can travel."""

from pathlib import Path

import yaml

from calibrant.store.files import write_atomically
from calibrant.store.layout import Layout
from calibrant.studies.config import CONFIG_FILE, read_config, shipped_studies
from calibrant.studies.plan import Plan

FOLDER, SETTINGS = "study", "config.yml"  # unlike any study's name
OF_THE_PLAN = {"images", "logits", "tables", "zoo"}  # the keys, besides plug-ins, that shape a plan


def leave_copy(plan: Plan) -> None:
    config = plan.config.model_dump(mode="json", include=OF_THE_PLAN, exclude_defaults=True)
    config["plugins"] = [str(path.absolute()) for path in plan.config.plugins]
    folder = plan.layout.root / FOLDER
    write_atomically(folder / SETTINGS, yaml.safe_dump(config))
    write_atomically(folder / f"{plan.name}.yaml", plan.file.read_bytes())


def copied_plan(folder: Path, study: str | None) -> Plan | None:
    """The plan of results that `folder` is or holds, if it is not the folder of a config.yaml.

    A study's own file is preferred to the copy, so that an edit to it shows. An archive has only
    its copy, and `study` may name its folder under results/.
    """
    if study and Layout(archive := folder / "results" / study).is_archive:
        folder, study = archive, None
    if (folder / CONFIG_FILE).exists():
        return None
    places = [f"{parent}{FOLDER}/*.yaml" for parent in ("", "*/", "results/*/")]
    copies = [
        copy for place in places for copy in folder.glob(place) if copy.with_name(SETTINGS).exists()
    ]
    if not Layout(folder).is_archive:
        copies = [copy for copy in copies if not Layout(copy.parents[1]).is_archive]
    named = [
        copy for copy in copies if copy.stem == Path(study or "quick").name.removesuffix(".yaml")
    ]
    if len(found := named if study or named else copies) != 1:
        return None
    (copy,) = found
    own = Path(study) if study and Path(study).is_file() else shipped_studies().get(study or "")
    file = own if own and not Layout(folder).is_archive else copy
    return Plan(file, read_config({}, copy.with_name(SETTINGS)), root=copy.parents[1])
