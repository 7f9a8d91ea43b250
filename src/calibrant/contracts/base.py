"""What the contracts share: clauses, and how they are run."""

import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

from calibrant.config.choices import Choice, configure
from calibrant.contracts.checks import Breach
from calibrant.errors import InputError
from calibrant.registry.catalogue import Catalogue, Entry
from calibrant.registry.source import PACKAGE


class Remark(Exception):
    """A clause does not hold, or cannot be tried, and a study can do without it."""


@dataclass(frozen=True)
class Finding:
    verdict: Literal["ok", "note", "BROKEN"]
    promise: str
    details: tuple[str, ...] = ()  # what happened, where, and the remedy


@dataclass(frozen=True)
class Clause:
    promise: str
    remedy: str
    test: Callable[[Any], None]
    essential: bool = False  # whether the clauses after it mean nothing unless it holds
    optional: bool = False  # whether any breach is only a note


def clause(promise: str, remedy: str, **flags: bool) -> Callable[[Callable[[Any], None]], Clause]:
    """Make a clause of a contract's method, which raises if the promise is not kept."""
    return lambda test: Clause(promise, remedy, test, **flags)


@dataclass
class Contract:
    """The clauses of one kind, applied to one method in the order in which they are written."""

    catalogue: Catalogue
    entry: Entry
    data_dir: Path | None
    settings: Mapping[str, Any]

    brief: ClassVar[Mapping[str, Any]] = {}  # settings that shorten a fit, for those that take them

    @classmethod
    def clauses(cls) -> list[Clause]:
        members = [member for base in reversed(cls.__mro__) for member in vars(base).values()]
        return [member for member in members if isinstance(member, Clause)]

    def findings(self) -> Iterator[Finding]:
        for each in self.clauses():
            try:
                each.test(self)
            except (Exception, SystemExit) as error:
                details = [*self._account(error), each.remedy]
                details += ["The remaining clauses were not tried."] * each.essential
                is_note = each.optional or isinstance(error, Remark)
                yield Finding("note" if is_note else "BROKEN", each.promise, tuple(details))
                if each.essential:
                    return
            else:
                yield Finding("ok", each.promise)

    @clause(
        "it loads, with its default settings",
        "Make its file safe to import, and give every setting a default.",
        essential=True,
    )
    def loads(self) -> None:
        self.entry.load()
        self.method  # noqa: B018, as finding it checks the settings

    @cached_property
    def choice(self) -> Choice:
        given = dict(self.settings)
        choice = configure(self.catalogue, self.entry, given)
        for name, value in self.brief.items():
            with suppress(InputError):  # it has no such setting, or means another thing by it
                choice = configure(self.catalogue, self.entry, {name: value} | given)
                given.setdefault(name, value)
        return choice

    @property
    def method(self) -> Callable[..., Any]:
        """The class or function, with all that a study would pass to it."""
        return self.choice.bind(seed=3, device="cpu", data_dir=self.data_dir)

    def _account(self, error: BaseException) -> Iterator[str]:
        """What happened and in which case, then the last line that ran of the method's own."""
        said = " ".join(str(error).split())[:400]
        if not isinstance(error, Breach | Remark | InputError):
            said = f"{type(error).__name__}: {said}".removesuffix(": ")
        said = ", ".join([*reversed(getattr(error, "__notes__", ())), said])
        yield said.removesuffix(".") + "."

        paths = [module.path for module in self.catalogue.sources.modules.values()]
        own = {path for path in paths if not path.is_relative_to(PACKAGE)}
        own.add(self.entry.symbol.module.path)
        frames = traceback.extract_tb(error.__traceback__)
        if frame := next((f for f in reversed(frames) if Path(f.filename) in own), None):
            yield f"{frame.filename}, line {frame.lineno}: {frame.line}"
