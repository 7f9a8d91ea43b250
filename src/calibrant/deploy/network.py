"""A study's trained network, as a module of its own."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path

import torch
from torch import nn
from torchvision.transforms import v2

from calibrant import registry
from calibrant.config.choices import choose
from calibrant.errors import InputError
from calibrant.nn.resuming import tensors
from calibrant.nn.tensors import seeded
from calibrant.registry.catalogue import Catalogue
from calibrant.settings import split_name
from calibrant.store.outputs import read_output
from calibrant.store.records import read_record
from calibrant.training.networks import built

WEIGHTS = "network.safetensors"


def load_network(run: str | PathLike[str]) -> nn.Module:
    """The network of a run's folder, on the CPU and in evaluation mode.

    It takes images (N, channels, H, W) with values in [0, 1], crops and standardises them as the
    study did, and gives logits (N, K). A plug-in's backbone must have been imported already.
    """
    folder = Path(run)
    if not (folder / "record.json").exists():
        raise InputError(f"{folder} has no record.json. Give a folder under results/STUDY/runs/.")
    record = read_record(folder / "record.json")
    if "inputs" not in record.fitted or not (folder / WEIGHTS).exists():
        raise InputError(
            f"{folder} kept no trained network. Give a `train` run of a study with `keep_weights`."
        )
    inputs, starts = record.fitted["inputs"], [n for n in record.inputs if n.endswith(WEIGHTS)]
    pretrained = read_output(folder.parent / starts[0]) if starts else None
    with seeded(0):
        example = torch.zeros(2, *inputs["shape"])
        network = built(_backbone(record.settings), example, inputs["classes"], pretrained)
    network.load_state_dict(tensors(read_output(record.checked_output(folder, WEIGHTS))))
    crop = v2.CenterCrop(inputs["crop"]) if inputs["crop"] else nn.Identity()
    return nn.Sequential(crop, v2.Normalize(inputs["mean"], inputs["deviation"]), network).eval()


def _backbone(settings: dict) -> Callable[..., nn.Module]:
    name, given = split_name(settings["backbone"])
    with suppress(InputError):  # a plug-in is not in the catalogue
        return choose(Catalogue(), "backbone", settings["backbone"]).bind()
    return partial(registry.load("backbone", name), **given)
