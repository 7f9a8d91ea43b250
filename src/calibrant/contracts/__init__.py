"""What a study relies on in each kind of method, as clauses that run on small seeded data."""

import pkgutil
from pathlib import Path
from typing import Any

from calibrant.contracts.base import Contract
from calibrant.registry.catalogue import Catalogue, Entry

# By name, so that only the kinds that need torch wait for it.
CONTRACTS = {
    "backbone": "backbone:BackboneContract",
    "loss": "loss:LossContract",
    "calibrator": "calibrator:CalibratorContract",
    "recalibrator": "recalibrator:RecalibratorContract",
    "flow": "flow:FlowContract",
    "gp": "gp:GPContract",
    "metric": "metric:MetricContract",
    "dataset": "dataset:DatasetContract",
    "shift": "shift:ShiftContract",
}


def contract_for(
    catalogue: Catalogue, entry: Entry, data_dir: Path | None = None, **settings: Any
) -> Contract:
    """The contract of a method's kind. `settings` replace the method's defaults."""
    contract = pkgutil.resolve_name(f"{__name__}.{CONTRACTS[entry.kind]}")
    return contract(catalogue, entry, data_dir, settings)
