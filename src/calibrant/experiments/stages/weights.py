from pathlib import Path

from calibrant.datasets.pretrained import read_weights
from calibrant.experiments.stages import Outcome


def fetch_weights(*, model: str, data_dir: Path | None) -> Outcome:
    """Store a timm model's pretrained weights, for training jobs that may be offline."""
    weights, source = read_weights(model, data_dir)
    return Outcome({"network.safetensors": weights}, sources=(source,))
