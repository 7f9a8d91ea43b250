"""What a study leaves unsaid: the names behind `all`, and the plug-ins that join it."""

import json
from typing import Any

from calibrant.config.choices import taken_by
from calibrant.config.schema import Block, Study, Training
from calibrant.registry.catalogue import Catalogue, Entry
from calibrant.settings import Named, split_name

EVERY = "all"
LISTS = {  # the key of a block under which each kind is named
    "backbone": "backbones",
    "loss": "losses",
    "calibrator": "calibrators",
    "dataset": "datasets",
    "gp": "models",
    "flow": "models",
    "shift": "shifts",
    "metric": "",
    "recalibrator": "",
}


def completed(study: Study, catalogue: Catalogue) -> Study:
    joining = [entry for entry in catalogue.plugins() if not _is_named(entry, study)]

    def complete(block: Block) -> Any:
        changes: dict[str, list[Named]] = {}
        for kind in ("backbone", "loss", "calibrator", "shift"):
            if hasattr(block, key := LISTS[kind]):
                changes[key] = _spelled_out(getattr(block, key), kind, catalogue)
        for entry in joining:
            if entry.kind in block.plugins and _suits(entry, block, catalogue):
                members = changes.setdefault(key := LISTS[entry.kind], list(getattr(block, key)))
                if entry.kind == "flow":
                    members.append({"name": "tgp", "flow": [entry.name, "affine"]})
                elif entry.name not in map(_name, members):  # as it is after `all`
                    members.append(entry.name)
        return block.model_copy(update=changes)

    own = {key: complete(getattr(study, key)) for key in ("images", "logits", "tables")}
    listed = {key: list(map(complete, getattr(study, key))) for key in ("networks", "gps")}
    return study.model_copy(update=own | listed)


def _is_named(entry: Entry, study: Study) -> bool:
    """A flow is named among a model's settings, and any other kind in a list of its own."""
    blocks = [*study.networks, *study.gps, study.images, study.logits, study.tables]
    members = [member for block in blocks for member in getattr(block, LISTS[entry.kind], [])]
    if entry.kind == "flow":
        return json.dumps(entry.name) in json.dumps(members, default=str)
    return entry.name in map(_name, members)


def _spelled_out(members: list[Named], kind: str, catalogue: Catalogue) -> list[Named]:
    """`all` stands for every registered name, each with those of its settings that it has.

    It leaves out the losses that only a network with dropout can take.
    """
    spelled: list[Named] = []
    for member in members:
        if _name(member) == EVERY:
            settings = split_name(member)[1]
            entries = [
                e for e in catalogue.entries(kind) if (kind, e.family) != ("loss", "dropout")
            ]
            spelled += [taken_by(e, settings, catalogue) | {"name": e.name} for e in entries]
        else:
            spelled.append(member)
    return spelled


def _suits(entry: Entry, block: Block, catalogue: Catalogue) -> bool:
    tasks = {each.name: each.family for each in catalogue.entries("dataset")}
    held = {tasks.get(str(_name(dataset))) for dataset in getattr(block, "datasets", [])}
    match entry.kind:
        case "calibrator" | "shift":
            return bool(getattr(block, LISTS[entry.kind], []))
        case "backbone":
            return isinstance(block, Training) and not block.mc_dropout
        case "dataset":
            return entry.family in held
        case "gp":
            return held == {"regression"}  # since it may not classify
        case _:
            return hasattr(block, LISTS[entry.kind])


def _name(member: Any) -> Any:
    """Without refusing a malformed one, which is left to the code that can say where it is."""
    return member.get("name") if isinstance(member, dict) else member
