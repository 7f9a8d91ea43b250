"""The thesis's and the leaderboard's tables and figures, and the results that each one shows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from calibrant.config.schema import TableRequest
from calibrant.config.yaml_files import read_yaml
from calibrant.studies.runs import Result

ASKED_FOR = "The study's own tables"
# Of the chapters that are not the thesis's.
PACKAGES = {"Leaderboard": "report.arena", "Shift": "report.study", ASKED_FOR: "report.study"}


@dataclass(frozen=True)
class Exhibit:
    name: str
    title: str
    make: str
    chapter: str
    parts: Sequence[str] = ()
    where: Mapping[str, list[Any]] = field(default_factory=dict)
    without: Sequence[str] = ()
    draws: bool = False
    request: TableRequest | None = None  # if a study's file asks for it

    @property
    def is_figure(self) -> bool:
        return self.name.startswith("figure-")

    @property
    def is_of_the_thesis(self) -> bool:
        return self.chapter not in PACKAGES

    @property
    def target(self) -> str:
        return re.sub(r"[.-]", "_", self.name)

    @property
    def function(self) -> str:
        return f"calibrant.{PACKAGES.get(self.chapter, 'thesis')}.{self.make}"

    @property
    def heading(self) -> str:
        kind, _, number = self.name.partition("-")
        return f"{kind.capitalize()} {number}. {self.title}" if "." in number else self.title

    def shown(self, parts: Mapping[str, list[Result]]) -> dict[str, list[Result]]:
        """Its results, by part."""

        def is_shown(result: Result) -> bool:
            return result.labels["method"] not in self.without and all(
                result.labels.get(key) in values for key, values in self.where.items()
            )

        return {part: list(filter(is_shown, parts.get(part, []))) for part in self.parts}


@cache
def exhibits() -> dict[str, Exhibit]:
    return {
        name: Exhibit(name, chapter=chapter, **entry)
        for chapter, entries in read_yaml(Path(__file__).with_suffix(".yaml")).items()
        for name, entry in entries.items()
    }
