"""The same study, with a few steps on small stand-in data and with small backbones."""

import math
from typing import Any

from calibrant.config.choices import taken_by
from calibrant.config.schema import GPs, Networks, Resources, Study
from calibrant.registry.catalogue import Catalogue
from calibrant.settings import Named, split_name

BACKBONES = ("convnet4", "lenet5")  # in place of a block's built-in ones
ZOO = ("resnet20",)
TRAINING = {"epochs": 2, "batch_size": 32, "learning_rate": 0.05, "crop": 14}
CALIBRATOR = {"samples": 2, "stages": [[4, 0.05]], "draws": 12, "max_accuracy_loss": 1}
GP = {"epochs": 3, "start_steps": 3}
EPOCHS_FOR_ONE = 250  # of a calibrator, so that schedules which differ still do


def rehearsed(study: Study, catalogue: Catalogue) -> Study:
    """The user's own files are left out. The first block that offers shifts has one."""
    shifted = next((block for block in study.networks if "shifts" in block.model_fields_set), None)
    return Study(
        description=f"A few steps on stand-in data, with small backbones, of: {study.description}",
        recipe=study.recipe,
        exhibits=study.exhibits,
        toy=study.toy and study.toy.model_copy(update={"steps": 8}),
        resources={"default": Resources(minutes=1)},
    ).model_copy(
        update={
            "networks": [_networks(block, catalogue, block is shifted) for block in study.networks],
            "gps": [_gps(block, catalogue) for block in study.gps],
        }
    )


def _networks(block: Networks, catalogue: Catalogue, is_shifted: bool) -> Networks:
    named = list(map(split_name, block.backbones))
    own = [s | {"name": name} for name, s in named if catalogue.find("backbone", name).is_plugin]
    rates = dict.fromkeys(0.2 if settings.get("dropout") else 0.0 for _, settings in named)
    small = ZOO if block.part == "zoo" else BACKBONES[: min(len(named), 2) // len(rates) or 1]
    changes: dict[str, Any] = {
        "backbones": [{"name": name, "dropout": rate} for name in small for rate in rates] + own,
        "training": {k: v for k, v in block.training.items() if k == "recipe"} | TRAINING,
        "validation": block.validation and 0.3,
        "seeds": block.seeds[:2],
        "ensembles": [2] if block.ensembles else [],
        "calibrators": [_calibrator(each, catalogue) for each in block.calibrators],
        "shifts": ["noise"] if is_shifted else [],
    }
    if search := block.search:
        losses = [split_name(loss)[0] for loss in block.losses]
        grids = {loss: dict(list(search.grid_of(loss).items())[:1]) for loss in losses}
        shortened = {"backbone": BACKBONES[0], "validation": 0.3, "grids": grids}
        changes["search"] = search.model_copy(update=shortened)
    return block.model_copy(update=changes)


def _calibrator(named: Named, catalogue: Catalogue) -> Named:
    name, given = split_name(named)
    few = {} if name == "bayes_linear" else {"hidden": given.get("hidden", [8]) and [8]}
    if "stages" in given:
        few["stages"] = [[math.ceil(n / EPOCHS_FOR_ONE), 0.05] for n, _ in given["stages"]]
    if "checkpoint" in given:
        few["checkpoint"] = math.ceil(given["checkpoint"] / EPOCHS_FOR_ONE)
    if "candidates" in given:
        few["candidates"] = [own | {"hidden": [8]} for own in given["candidates"][:2]]
    few |= {key: value for key, value in CALIBRATOR.items() if key not in given}
    return given | taken_by(catalogue.find("calibrator", name), few, catalogue) | {"name": name}


def _gps(block: GPs, catalogue: Catalogue) -> GPs:
    models = [
        given | taken_by(catalogue.find("gp", name), GP, catalogue) | {"name": name}
        for name, given in map(split_name, block.models)
    ]
    inducing = sorted({min(block.inducing), max(block.inducing)})
    changes = {"models": models, "inducing": inducing, "splits": block.splits[:2]}
    return block.model_copy(update=changes)
