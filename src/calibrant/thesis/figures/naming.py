"""What the figures call a method, and the settings that tell its variants apart."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import pandas as pd

from calibrant.report.style import COLOURS
from calibrant.settings import Named, split_name

NAMES = {"vwgp": "V-WGP"}
ELEMENTS = {"sinh_arcsinh+affine": "SAL", "softplus": "SP"}


def name_of(method: str) -> str:
    """A plug-in keeps its own spelling."""
    return NAMES.get(method, method.upper() if method in COLOURS else method)


def flow_name(elements: Sequence[Named]) -> str:
    name = "+".join(split_name(element)[0] for element in elements)
    for long, short in ELEMENTS.items():
        name = name.replace(long, short)
    return name


WORDS: dict[str, Callable[[Any], str]] = {
    "flow": flow_name,
    "warp": flow_name,
    "flow_start": "from {}".format,
    "inducing": "M = {}".format,
    "samples": "S = {}".format,
    "stages": lambda stages: f"{sum(epochs for epochs, _ in stages)} epochs",
    "checkpoint": "epoch {}".format,
}


def with_series(scores: pd.DataFrame, apart_from: Collection[str] = ()) -> pd.DataFrame:
    """Adds `series`: the method, and whichever of its settings vary on that data set."""
    series = pd.Series("", scores.index, object)
    for (_, method), rows in scores.groupby(["dataset", "method"]):
        every = [own_settings(settings) for settings in rows["settings"]]
        keys = dict.fromkeys(key for own in every for key in own if key not in apart_from)
        varied = [key for key in keys if any(own.get(key) != every[0].get(key) for own in every)]
        series[rows.index] = [described(method, own, varied) for own in every]
    return scores.assign(series=series)


def own_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Those of a result's settings that are its method's."""
    return {k.removeprefix("method."): v for k, v in settings.items() if k.startswith("method.")}


def described(method: str, settings: dict[str, Any], keys: Collection[str]) -> str:
    """The method's name, then those of these settings that it has."""
    shown = {key: settings[key] for key in keys if settings.get(key) not in (None, [], ())}
    words = {key: WORDS[key](shown.pop(key)) for key in WORDS if key in shown}
    if "SP" in words.values():  # which has no parameters to start
        words.pop("flow_start", None)
    return ", ".join([name_of(method), *words.values(), *(f"{k} = {v}" for k, v in shown.items())])
