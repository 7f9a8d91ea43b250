"""The three kinds of row, each of which measures its own cells."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from benchmarks.harness import Options, Side, Timing, measured


@dataclass(frozen=True)
class Row:
    """Ours against the quickest of the baselines. It is to be `target` times as fast."""

    work: str
    ours: Side
    baselines: Mapping[str, Side]
    target: float | None
    rounds: int = 3  # of the sides in turn, since a machine's speed drifts. The median one counts.

    HEADINGS = "Work", "Ours", "NLL", "MB", "Baseline", "Theirs", "NLL", "MB", "Ratio", "Target"

    def cells(self, options: Options) -> list[str]:
        rounds = [self._round(options) for _ in range(self.rounds)]
        rounds.sort(key=lambda each: each[2].seconds / each[0].seconds)
        ours, name, theirs = rounds[len(rounds) // 2]
        ratio, target = f"{theirs.seconds / ours.seconds:.3g}", str(self.target or "")
        return [self.work, *_shown(ours), name, *_shown(theirs), ratio, target]

    def _round(self, options: Options) -> tuple[Timing, str, Timing]:
        ours = measured(self.ours, options)
        baselines = {name: measured(side, options) for name, side in self.baselines.items()}
        return ours, *min(baselines.items(), key=lambda each: each[1].seconds)


@dataclass(frozen=True)
class Growth:
    """The same work on `rows`, and on ten times as many."""

    work: str
    side: Callable[[int, Options], Timing]
    rows: int

    HEADINGS = "Work", "Rows", "Time", "MB", "At 10 x the rows", "MB", "Ratio (at most 12)"

    def cells(self, options: Options) -> list[str]:
        few, many = (measured(partial(self.side, n), options) for n in (self.rows, 10 * self.rows))
        ratio = f"{many.seconds / few.seconds:.1f}"
        return [self.work, str(self.rows), *_shown(few)[::2], *_shown(many)[::2], ratio]


@dataclass(frozen=True)
class Limit:
    work: str
    side: Side
    target: str
    shows_memory: bool = True  # a light command's peak is hidden by that of the process around it

    HEADINGS = "Work", "Time", "MB", "Target"

    def cells(self, options: Options) -> list[str]:
        time, _, megabytes = _shown(measured(self.side, options))
        return [self.work, time, megabytes * self.shows_memory, self.target]


def _shown(timing: Timing) -> list[str]:
    seconds = timing.seconds
    time = f"{1000 * seconds:.3g} ms" if seconds < 1 else f"{seconds:.{int(seconds < 100)}f} s"
    quality = "" if timing.nll is None else f"{timing.nll:.3f}"
    return [time + ", extrapolated" * timing.is_extrapolated, quality, f"{timing.megabytes:.0f}"]
