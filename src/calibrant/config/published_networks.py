"""What the thesis chose for its networks and their calibrators, by data set and backbone."""

from pathlib import Path
from typing import Any

from calibrant.config.yaml_files import shipped_yaml
from calibrant.registry.catalogue import TIMM_BACKBONE, Entry

NETWORKS = Path(__file__).with_suffix(".yaml")
CALIBRATORS = NETWORKS.with_stem("published_calibrators")
STEP_DECAY = ("decay", "decay_epochs")
VALIDATION_SHARE = 0.1  # where the thesis gives no number


def published_training(
    dataset: str, backbone: Entry, pretrained: bool, recipe: str
) -> dict[str, Any]:
    published = shipped_yaml(NETWORKS)
    nearest = {f: own for own, others in published["nearest"].items() for f in [own, *others]}
    settings = dict(published["schedules"][nearest.get(backbone.family, "resnet")])
    is_unknown = backbone.family not in nearest and backbone.symbol.dotted == TIMM_BACKBONE
    if is_unknown or backbone.family in published["unstable"]["families"]:
        settings |= published["unstable"]["training"]
    elif pretrained:
        settings["learning_rate"] = round(settings["learning_rate"] * published["head_share"], 12)
    settings |= _of(dataset).get("training", {})
    return {k: v for k, v in settings.items() if recipe == "thesis" or k not in STEP_DECAY}


def published_loss(dataset: str, backbone: str, has_dropout: bool, loss: str) -> dict[str, Any]:
    chosen = _of(dataset).get("dropout" if has_dropout else "plain", {})
    return chosen.get(loss, {}) | chosen.get(f"on_{backbone}", {}).get(loss, {})


def published_calibrator(dataset: str, backbone: str, calibrator: str) -> dict[str, Any]:
    return shipped_yaml(CALIBRATORS).get(calibrator, {}).get(dataset, {}).get(backbone, {})


def published_alpha(dataset: str) -> dict[str, float]:
    return {key: value for key, value in _of(dataset).items() if key == "alpha"}


def published_validation(dataset: str) -> float:
    return _of(dataset).get("validation", VALIDATION_SHARE)


def is_fine_tuned(dataset: str) -> bool:
    return _of(dataset).get("pretrained", False)


def _of(dataset: str) -> dict[str, Any]:
    return shipped_yaml(NETWORKS)["datasets"].get(dataset, {})
