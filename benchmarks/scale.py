"""How cost grows with the rows, the largest inputs, and how soon a command answers."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.calibrators import logits
from benchmarks.harness import Options, Timing, calibrant, seconds_for
from benchmarks.rows import Growth, Limit
from calibrant.registry import create

COLUMNS = 8


def gp_epoch(model: str, rows: int, options: Options) -> Timing:
    """A whole fit of one epoch, so with its k-means and its check on held-out rows."""
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, COLUMNS))
    y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + np.exp(x[:, 3] / 2) * random.normal(size=rows)
    fit = create("gp", {"name": model, "epochs": 1, "device": options.device})
    return Timing(seconds_for(lambda: fit.fit(x, y)))


def calibration(method: dict, rows: int, options: Options) -> Timing:
    (z, y), _ = logits(rows, 100)
    fit = create("calibrator", method | {"device": options.device})
    return Timing(seconds_for(lambda: fit.fit(z, y), 3))


def on_logits(words: list[str], rows: int, classes: int, repeats: int, _: Options) -> Timing:
    """A command on a file of `rows`. For `compare`, half are to calibrate on."""
    (z, y), _ = logits(rows, classes)
    with TemporaryDirectory() as folder:
        np.savez(Path(folder, "outputs.npz"), logits=z, labels=y)
        del z
        return Timing(calibrant(*words, folder=folder, repeats=repeats)[0])


ONE_EPOCH = {"name": "mfvilr", "recipe": "thesis", "stages": [(1, 0.01)], "draws": 1}
ONE_EPOCH |= {"max_accuracy_loss": 1}
ROWS = {
    "grow-svgp": Growth("svgp, M = 100, one iteration", partial(gp_epoch, "svgp"), 100_000),
    "grow-batgp": Growth("batgp, M = 100, one epoch", partial(gp_epoch, "batgp"), 100_000),
    "grow-mfvilr": Growth(
        "mfvilr, 100 classes, one epoch", partial(calibration, ONE_EPOCH), 10_000
    ),
    "grow-gpcal": Growth("gpcal, 100 classes", partial(calibration, {"name": "gpcal"}), 5000),
    "many-rows": Limit(
        f"batgp, one epoch of 2 000 000 x {COLUMNS}",
        partial(gp_epoch, "batgp", 2_000_000),
        "2000 MB",
    ),
    "many-classes": Limit(
        "`compare` with ts, svs and gpcal on 50 000 x 1000",
        partial(
            on_logits, ["compare", "outputs.npz", "--methods", "ts,svs,gpcal"], 50_000, 1000, 1
        ),
        "161 s, 4000 MB",
    ),
    "score": Limit(
        "`score` on 10 000 x 100",
        partial(on_logits, ["score", "outputs.npz"], 10_000, 100, 5),
        "2 s",
        shows_memory=False,
    ),
    "help": Limit("`--help`", partial(on_logits, ["--help"], 2, 2, 5), "0.5 s", shows_memory=False),
}
