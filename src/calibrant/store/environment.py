"""The machine and software behind a result."""

import json
import os
import platform
import subprocess
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import calibrant
from calibrant.runtime.gpu import card_name
from calibrant.runtime.memory import peak_memory_mb

NUMERICAL = ("gpytorch", "numpy", "scikit-learn", "scipy", "timm", "torch", "torchvision")
PACKAGES = sorted([*NUMERICAL, "mlxtend", "pyarrow", "snakemake"])


def describe_environment(device: str = "cpu") -> dict[str, Any]:
    return {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "host": platform.node(),
        "platform": platform.platform(),
        "gpu": card_name() if device == "cuda" else None,
        "threads": os.environ.get("OMP_NUM_THREADS"),
        "slurm_job_id": os.environ.get("SLURM_JOB_ID"),
        "peak_memory_mb": peak_memory_mb(),
        **_software(),
    }


def changed_libraries(environment: dict[str, Any]) -> list[tuple[str, str, str]]:
    """The name of each numerical library, with its version there and here, where those differ."""
    then, now = environment.get("versions", {}), _software()["versions"]
    return [
        (name, then[name], now[name])
        for name in NUMERICAL
        if then.get(name, now[name]) != now[name]
    ]


@cache
def _software() -> dict[str, Any]:
    commit, dirty = _checkout_state() or (_installed_commit(), None)
    versions = {"python": platform.python_version(), "calibrant": calibrant.__version__}
    versions |= {package: metadata.version(package) for package in PACKAGES}
    return {"git_commit": commit, "git_dirty": dirty, "versions": versions}


def _checkout_state() -> tuple[str, bool] | None:
    """The commit and dirty flag of calibrant's own checkout, never of the folder it runs in."""
    checkout = Path(calibrant.__file__).parents[2]
    if not (checkout / ".git").exists():
        return None

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(checkout), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    try:
        return git("rev-parse", "HEAD"), bool(git("status", "--porcelain"))
    except (OSError, subprocess.CalledProcessError):
        return None


def _installed_commit() -> str | None:
    """The commit that pip noted, if it installed calibrant from git."""
    try:
        origin = metadata.distribution("calibrant").read_text("direct_url.json") or "{}"
    except metadata.PackageNotFoundError:
        return None
    return json.loads(origin).get("vcs_info", {}).get("commit_id")
