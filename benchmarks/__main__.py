"""Print the benchmark as Markdown tables: all of its rows, or those named."""

import argparse
import os
import sys
from itertools import groupby
from pathlib import Path

import torch

from benchmarks import calibrators, gps, images, scale
from benchmarks.harness import Options
from benchmarks.rows import Growth, Limit, Row
from calibrant.errors import InputError, unknown

THREAD_COUNTS = "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"
ROWS: dict[str, Row | Growth | Limit] = gps.ROWS | calibrators.ROWS | images.ROWS | scale.ROWS


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", help=", ".join(ROWS))
    parser.add_argument("--data-dir", type=Path, help="The files of power and energy.")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--threads", type=int, default=1, help="For both sides.")
    parser.add_argument("--in-full", action="store_true", help="Extrapolate no baseline.")
    return parser.parse_args()


def main() -> None:
    given = arguments()
    for name in set(given.rows) - set(ROWS):
        raise unknown("row", name, ROWS)
    os.environ.update(dict.fromkeys(THREAD_COUNTS, str(given.threads)))
    options = Options(given.data_dir, given.device, given.in_full)
    names = given.rows or ROWS
    print(f"On {given.device}, with {given.threads} thread(s) and torch {torch.__version__}.")
    for headings, alike in groupby(names, lambda name: ROWS[name].HEADINGS):
        print("\n|", " | ".join(headings), "|\n|---" + "|--:" * (len(headings) - 1) + "|")
        for name in alike:
            print(f"measuring {name}", file=sys.stderr)
            print("|", " | ".join(ROWS[name].cells(options)), "|", flush=True)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        print(f"benchmarks: {error}", file=sys.stderr)
        sys.exit(2)
