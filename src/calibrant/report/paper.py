"""A table as a paper sets it: with the methods' titles, and no column that never varies."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from calibrant.report.grid import Row, ScoreTable

NAMED = ("loss", "method", "model")  # the labels that are names of methods
SETTING = re.compile(r"([\w.]+)=(.*?)(?:, (?=[\w.]+=)|$)")  # of those in a `setup` or `variant`


def for_a_paper(table: ScoreTable, titles: Mapping[str, str]) -> ScoreTable:
    rows = [replace(row, labels=_spelt_out(row.labels, titles)) for row in table.rows]
    every = [row.labels | row.after for row in rows]
    constant = {
        key: value
        for key, value in (every[0] if every else {}).items()
        if all(own[key] == value for own in every) and (len(rows) > 1 or value == "")
    }

    def varying(labels: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in labels.items() if key not in constant}

    said = [f"{key.capitalize()}: {value}." for key, value in constant.items() if value != ""]
    return replace(
        table,
        caption=" ".join([table.caption, *said]),
        rows=[Row(varying(row.labels), row.cells, varying(row.after)) for row in rows],
    )


def _titled(name: str, titles: Mapping[str, str], details: list[str]) -> str:
    """As in "Label smoothing (share = 0.1)"."""
    name, _, rest = name.partition(" ")
    said = ", ".join(filter(None, [rest, *details]))
    return titles.get(name, name) + (f" ({said})" if said else "")


def _spelt_out(labels: dict[str, Any], titles: Mapping[str, str]) -> dict[str, Any]:
    """Each setting goes beside the name of the backbone, loss or method that it is of."""
    labels = dict(labels)
    details: dict[str, list[str]] = {key: [] for key in labels}
    for column in labels.keys() & {"setup", "variant"}:
        left = []
        for key, value in SETTING.findall(labels[column]):
            owner, _, setting = (key if column == "setup" else f"method.{key}").partition(".")
            if owner in labels and setting:
                details[owner].append(f"{setting} = {value}")
            else:
                left.append(f"{key} = {value}")
        labels[column] = ", ".join(left)
    return {
        key: _titled(value, titles, details[key]) if key in NAMED or details[key] else value
        for key, value in labels.items()
    }
