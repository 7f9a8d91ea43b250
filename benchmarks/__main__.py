"""Print a line of a Markdown table for each row of the benchmark, or for those named."""

import argparse
import sys
from pathlib import Path

from benchmarks import calibrators, gps, images
from benchmarks.harness import Options, Row, Timing, measured
from calibrant.errors import InputError, unknown

ROWS = gps.ROWS | calibrators.ROWS | images.ROWS
HEADINGS = "Work", "Ours", "NLL", "MB", "Baseline", "Theirs", "NLL", "MB", "Ratio", "Target"


def compared(row: Row, options: Options) -> list[str]:
    ours = measured(row.ours, options)
    baselines = {name: measured(side, options) for name, side in row.baselines.items()}
    name, theirs = min(baselines.items(), key=lambda each: each[1][0].seconds)
    ratio = theirs[0].seconds / ours[0].seconds
    return [row.work, *_shown(*ours), name, *_shown(*theirs), f"{ratio:.3g}", str(row.target or "")]


def _shown(timing: Timing, megabytes: float) -> list[str]:
    seconds = timing.seconds
    time = f"{1000 * seconds:.3g} ms" if seconds < 1 else f"{seconds:.{int(seconds < 100)}f} s"
    quality = "" if timing.nll is None else f"{timing.nll:.3f}"
    return [time + ", extrapolated" * timing.is_extrapolated, quality, f"{megabytes:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser("benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", help=", ".join(ROWS))
    parser.add_argument("--data-dir", type=Path, help="The files of power and energy.")
    parser.add_argument("--in-full", action="store_true", help="Extrapolate no baseline.")
    given = parser.parse_args()
    for name in set(given.rows) - set(ROWS):
        raise unknown("row", name, ROWS)
    print("|", " | ".join(HEADINGS), "|\n" + "|---" * len(HEADINGS) + "|")
    for name in given.rows or ROWS:
        print(f"measuring {name}", file=sys.stderr)
        line = compared(ROWS[name], Options(given.data_dir, in_full=given.in_full))
        print("|", " | ".join(line), "|", flush=True)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        print(f"benchmarks: {error}", file=sys.stderr)
        sys.exit(2)
