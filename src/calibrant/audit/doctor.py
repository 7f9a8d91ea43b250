"""Whether the folder, the data, the device and the cluster are fit for a study."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, NamedTuple

from calibrant.audit.needs import files_needed
from calibrant.datasets.downloads import requested
from calibrant.datasets.inventory import Whereabouts
from calibrant.datasets.raw_files import folder_to_fill
from calibrant.errors import InputError, reason
from calibrant.pipeline.reuse import States
from calibrant.pipeline.slurm import longest_minutes
from calibrant.store.files import require_writable
from calibrant.studies.plan import Plan

SECONDS_IN_THE_QUEUE = 20
LEAST_JOB_AGE = 180  # the longest that Snakemake goes without polling


class Diagnosis(NamedTuple):
    verdict: Literal["ok", "note", "problem"]
    subject: str
    text: str


def examine(plan: Plan, slurm: bool) -> Iterator[Diagnosis]:
    states = States(plan)
    left = [run for run in plan.runs.values() if states.of(run) != "done"]
    yield _folder(plan.layout.root)
    needed = files_needed(plan, left)
    with ThreadPoolExecutor(32) as pool:
        yield from pool.map(lambda name: _data(name, needed[name], plan.config.data_dir), needed)
    resources = [plan.resources(run) for run in plan.runs.values()]
    device = "cuda" if any(each.device == "cuda" for each in resources) else "cpu"
    compiled = any(each.compile for each in resources)
    if slurm:
        yield from _cluster(plan, device, compiled)
    else:
        from calibrant.audit.device import try_device  # which imports torch

        works, text = try_device(device, compiled)
        yield Diagnosis("ok" if works else "problem", "device", text)


def _folder(results: Path) -> Diagnosis:
    try:
        require_writable(results, folder=True, option="`results`")
    except InputError as error:
        return Diagnosis("problem", "results", str(error))
    nearest = next(folder for folder in (results, *results.absolute().parents) if folder.exists())
    free = shutil.disk_usage(nearest).free / 1e9
    return Diagnosis("ok", "results", f"{results} can be written, with {free:.0f} GB free.")


def _data(name: str, files: list[Whereabouts], data_dir: Path | None) -> Diagnosis:
    place = folder_to_fill(data_dir)
    if by_hand := [file for file in files if file.state == "by hand"]:
        names, page = ", ".join(file.name for file in by_hand), by_hand[0].url
        return Diagnosis(
            "problem", name, f"get {names}{page and f' from {page}'}. Put it in {place}."
        )
    to_download = [file for file in files if file.state == "download"]
    for file in to_download:
        if (fault := _fault_at(file.url)) and (not file.second_url or _fault_at(file.second_url)):
            text = f"{file.url} does not answer ({fault}). Put {file.name} in {place}."
            return Diagnosis("problem", name, text)
    return Diagnosis("ok", name, "can be downloaded." if to_download else "is here.")


def _fault_at(url: str) -> str | None:
    """It asks as a download does, since a server may refuse HEAD or another client."""
    try:
        with requested(url):
            return None
    except OSError as error:
        return reason(error)


def _cluster(plan: Plan, device: str, compiled: bool) -> Iterator[Diagnosis]:
    if missing := [c for c in ("sbatch", "squeue", "srun", "scontrol") if not shutil.which(c)]:
        yield Diagnosis("problem", "cluster", f"{missing[0]} is not here. Use a login node.")
        return
    status, output = _run(["scontrol", "show", "config"], 10)
    if status != 0:
        yield Diagnosis("problem", "cluster", f"SLURM does not answer ({output}).")
        return
    age = re.search(r"MinJobAge\s*=\s*(\d+)", output)
    if age and 0 < int(age[1]) <= LEAST_JOB_AGE:
        text = f"MinJobAge is {age[1]} s, so finished jobs may be missed. Ask for 300."
        yield Diagnosis("problem", "cluster", text)
    yield _on_a_node(plan, device, compiled)


def _on_a_node(plan: Plan, device: str, compiled: bool) -> Diagnosis:
    config, on_gpu = plan.config, device == "cuda"
    wanted, minutes = config.placement(on_gpu), min(5, longest_minutes(config, on_gpu) or 5)
    command = [
        "srun",
        f"--immediate={SECONDS_IN_THE_QUEUE}",
        f"--time={minutes}",
        "--mem=4000",
        "--quiet",
    ]
    command += [f"--{name}={value}" for name, value in wanted.items() if value]
    if on_gpu:
        command.append(f"--gpus={config.slurm_gpu_type}:1" if config.slurm_gpu_type else "--gpus=1")
    command += [sys.executable, "-P", "-m", "calibrant.audit.device", device, str(Path.cwd())]
    if compiled:
        command.append("compile")
    status, output = _run(command, 300 if compiled else 180)
    if status == 0:
        return Diagnosis("ok", "cluster", f"on a compute node, {output}")
    if re.search(
        "nodes are busy|Unable to allocate resources: (Time|Resource|Job violates acc)", output
    ):
        return Diagnosis("note", "cluster", "no node was free, so none was tried. Ask again later.")
    return Diagnosis("problem", "cluster", f"a test job failed: {output}")


def _run(command: list[str], seconds: int) -> tuple[int, str]:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        return 1, f"{command[0]} gave no answer in {seconds} s"
    failed = (done.stdout + done.stderr).strip()[-400:]
    return done.returncode, failed if done.returncode else done.stdout.strip()
