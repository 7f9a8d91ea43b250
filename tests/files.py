"""Files of predictions as users have them, and the command run in this process."""

import json
import sys
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from calibrant import cli
from calibrant.runtime.progress import logger
from tests.helpers import overconfident


def frame(rows=300, seed=0, bias=2.0, classes=4, **columns):
    z, y = overconfident(rows, seed, bias, classes)
    return pd.DataFrame({**columns, "label": y} | {f"logit_{k}": z[:, k] for k in range(classes)})


def split_arrays(rows=300, bias=2.0):
    pairs = {split: overconfident(rows, seed, bias) for seed, split in enumerate(["val", "test"])}
    return {
        f"{split}_{name}": array
        for split, pair in pairs.items()
        for name, array in zip(["logits", "labels"], pair, strict=True)
    }


def npz(path, **arrays):
    np.savez(path, **arrays)
    return path


@dataclass
class Printed:
    out: str
    err: str

    @property
    def records(self):
        def refuse(constant):
            raise ValueError(f"{constant} is not JSON")

        found = json.loads(self.out, parse_constant=refuse)
        return {(record["method"], record["metric"]): record for record in found}


def run_here(arguments, status, monkeypatch, capsys):
    def show(message, *details):
        sys.stderr.write(warnings.formatwarning(message, *details))

    monkeypatch.setattr(sys, "argv", ["calibrant", *map(str, arguments)])
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)  # to be put back
    monkeypatch.setattr(logger, "handlers", [])
    with warnings.catch_warnings(action="default"):
        warnings.showwarning = show
        try:
            cli.main()
        except SystemExit as ending:
            code = ending.code
    printed = Printed(*capsys.readouterr())
    assert code == status, printed.err
    return printed
