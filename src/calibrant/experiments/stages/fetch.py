from pathlib import Path
from typing import Any

from calibrant.datasets.public_logits import read_public
from calibrant.experiments.stages import Outcome


def fetch_logits(*, description: dict[str, Any], data_dir: Path | None) -> Outcome:
    """Read a public set of logits from its publisher's files."""
    logits, sources = read_public(description, data_dir)
    return Outcome({"logits.parquet": logits}, sources=tuple(sources))
