"""Which GPU torch uses, or why it cannot use one, with the remedy."""

import shutil
import subprocess
import sys
import warnings
from importlib.metadata import version

LEAST_DRIVERS = {12: 525, 13: 580}  # by the major version of CUDA
QUERY = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
NO_CARD = (
    "torch finds no GPU here. Run where there is one, as with --slurm, or set `device: cpu` in "
    "the study's `resources`."
)


def card_name() -> str | None:
    import torch

    return torch.cuda.get_device_name() if torch.cuda.is_available() else None


def gpu_fault() -> str | None:
    """A card that is too old passes for available, and fails at its first kernel."""
    import torch

    with warnings.catch_warnings(action="ignore"):  # torch's own account, which has no remedy
        if torch.cuda.is_available():
            return _old_card(torch.cuda.get_device_capability(), torch.cuda.get_arch_list())
    cards = shutil.which(QUERY[0]) and subprocess.run(QUERY, capture_output=True, text=True)
    if not cards or cards.returncode or not cards.stdout.strip():
        return NO_CARD
    name, _, driver = cards.stdout.splitlines()[0].rpartition(", ")
    if torch.version.cuda is None:
        return f"this torch was built without CUDA, so cannot use the {name}. {_install()}"
    needed = LEAST_DRIVERS.get(int(torch.version.cuda.partition(".")[0]), 0)
    if (found := int(driver.partition(".")[0])) >= needed:
        return f"torch cannot reach the {name}. Check that CUDA_VISIBLE_DEVICES does not hide it."
    remedy = _install() if found >= LEAST_DRIVERS[12] else "Ask for a newer driver."
    return f"the {name} has driver {driver}, and this torch needs {needed} or later. {remedy}"


def _old_card(capability: tuple[int, int], builds: list[str]) -> str | None:
    """A build is named as sm_75 or sm_90a. Those of ROCm are not, and are left to torch."""
    numbers = [int(name[3:].rstrip("af")) for name in builds if name.startswith("sm_")]
    own, least = 10 * capability[0] + capability[1], min(numbers, default=0)
    if own >= least:
        return None
    return f"the GPU is of type sm_{own}, and this torch needs sm_{least} or later. {_install()}"


def _install() -> str:
    """The CUDA 12.6 build serves the oldest cards and drivers."""
    pins = [f"{name}=={version(name).partition('+')[0]}+cu126" for name in ("torch", "torchvision")]
    index = "--extra-index-url https://download.pytorch.org/whl/cu126"
    return f"Install its CUDA 12.6 build: {sys.executable} -m pip install {' '.join(pins)} {index}"
