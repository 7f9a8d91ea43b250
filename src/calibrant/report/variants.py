"""Telling apart results that share their names but not their settings. They are never averaged."""

import json
from typing import Any

import pandas as pd

OWN_COLUMNS = ("split", "method.inducing", "method.recipe", "draws.rows", "draws.repeats")


def with_variants(scores: pd.DataFrame) -> pd.DataFrame:
    """Adds, to one data set's scores, the settings that differ between namesakes.

    `setup` has those of the data set and the network, and `variant` those of the method.
    """
    setup, variant = pd.Series("", scores.index), pd.Series("", scores.index)
    for _, rows in scores.groupby(["backbone", "loss"], dropna=False):
        settings = _settings(rows, of_method=False)
        shown = _differing(settings)
        # A calibrated row's own recipe is its calibrator's, so the network's may need saying.
        trained = zip(settings, rows["recipe"], strict=True)
        if any(row.get("training.recipe", recipe) != recipe for row, recipe in trained):
            shown = sorted({*shown, "training.recipe"})
        setup[rows.index] = _describe(settings, shown)
    for _, rows in scores.groupby(["method", "recipe"]):
        settings = _settings(rows, of_method=True)
        variant[rows.index] = _describe(settings, _differing(settings))
    return scores.assign(setup=setup, variant=variant)


def _settings(rows: pd.DataFrame, of_method: bool) -> list[dict[str, Any]]:
    return [
        {
            key.removeprefix("method."): value
            for key, value in json.loads(text).items()
            if key.startswith("method.") == of_method and key not in OWN_COLUMNS
        }
        for text in rows["settings"]
    ]


def _differing(settings: list[dict[str, Any]]) -> list[str]:
    keys = {key for row in settings for key in row}
    return sorted(k for k in keys if any(row.get(k) != settings[0].get(k) for row in settings))


def _describe(settings: list[dict[str, Any]], keys: list[str]) -> list[str]:
    def text(value: Any) -> str:
        return "default" if value is None else json.dumps(value, ensure_ascii=False)

    return [", ".join(f"{key}={text(row.get(key))}" for key in keys) for row in settings]
