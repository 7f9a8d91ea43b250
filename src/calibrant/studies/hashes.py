"""The hashes by which a stored run is known to be of today's code."""

from calibrant.registry.code_hash import code_hash
from calibrant.registry.source import Sources, Symbol
from calibrant.runtime.digest import digest
from calibrant.studies.runs import STAGES, Run


class Hashes:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._known: dict[frozenset[str | Symbol], str] = {}

    def of(self, *definitions: str | Symbol) -> str:
        if (key := frozenset(definitions)) not in self._known:
            symbols = [self.sources.symbol(d) if isinstance(d, str) else d for d in key]
            self._known[key] = code_hash(self.sources, symbols)
        return self._known[key]

    def of_run(self, run: Run) -> str:
        """Of the run's stage, its own methods and the way that its files are stored."""
        choices, stage = [*run.methods.values(), *run.predictors], STAGES[run.stage]
        methods = [entry.symbol for choice in choices for entry in (choice.entry, *choice.parts)]
        return self.of(stage.function, *stage.storage, *methods)

    def fingerprint(self, run: Run) -> str:
        """Of the settings and code of a run and of those before it."""
        return digest([[step.id, self.of_run(step)] for step in run.ancestry.values()])
