"""Whether the folder, the data, the device and the cluster are fit for a study."""

import re
import secrets
import shutil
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
from calibrant.pipeline import slurm
from calibrant.pipeline.reuse import States
from calibrant.store.files import require_writable
from calibrant.studies.plan import Plan

SECONDS_IN_THE_QUEUE = 20


class Diagnosis(NamedTuple):
    verdict: Literal["ok", "note", "problem"]
    subject: str
    text: str


def examine(plan: Plan, on_slurm: bool) -> Iterator[Diagnosis]:
    states = States(plan)
    left = [run for run in plan.runs.values() if states.of(run) != "done"]
    yield _folder(plan.layout.root)
    needed = files_needed(plan, left)
    with ThreadPoolExecutor(32) as pool:
        yield from pool.map(lambda name: _data(name, needed[name], plan.config.data_dir), needed)
    resources = [plan.resources(run) for run in plan.runs.values()]
    device = "cuda" if any(each.device == "cuda" for each in resources) else "cpu"
    compiled = any(each.compile for each in resources)
    if on_slurm:
        yield _cluster(plan, device, compiled)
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


def _cluster(plan: Plan, device: str, compiled: bool) -> Diagnosis:
    name = f"calibrant-doctor-{secrets.token_hex(4)}"
    try:
        command = _test_job(plan, name, device, compiled)
        try:
            said = slurm.ask(*command, seconds=300 if compiled else 180)
        except slurm.Refusal as refusal:
            return _refused(name, str(refusal))
    except slurm.Refusal as refusal:
        text = f"SLURM does not answer ({refusal}). Use a login node, or ask again later."
        return Diagnosis("problem", "cluster", text)
    return Diagnosis("ok", "cluster", f"on a compute node, {said.strip()}")


def _test_job(plan: Plan, name: str, device: str, compiled: bool) -> list[str]:
    config, on_gpu = plan.config, device == "cuda"
    place = config.placement(on_gpu)
    minutes = config.within_limit(5)
    command = ["srun", "--quiet", f"--job-name={name}", f"--immediate={SECONDS_IN_THE_QUEUE}"]
    command += [f"--time={slurm.within_partitions(minutes, place['partition'])}", "--mem=4000"]
    command += [f"--{option}={value}" for option, value in place.items() if value]
    if on_gpu:
        command.append(f"--gpus={config.slurm_gpu_type}:1" if config.slurm_gpu_type else "--gpus=1")
    command += [sys.executable, "-P", "-m", "calibrant.audit.device", device, str(Path.cwd())]
    return [*command, "compile"] if compiled else command


def _refused(name: str, said: str) -> Diagnosis:
    """srun's last words are the same for a busy cluster and for a job that could never start."""
    waits = [job.reason for job in slurm.queue(name)]
    if hopeless := next(filter(slurm.HOPELESS.search, waits), None):
        text = f"a test job could never start ({hopeless}). Check the slurm_ keys of config.yaml."
        return Diagnosis("problem", "cluster", text)
    # A limit that is reached with no job of the user's in the queue is a limit of 0.
    if slurm.FULL.search(said) and any(job.is_alive for job in slurm.queue()):
        return Diagnosis("note", "cluster", "your share of the queue is full. Ask again later.")
    if re.search("nodes are busy|Unable to allocate resources: (Time|Resource)", said):
        return Diagnosis("note", "cluster", "no node was free, so none was tried. Ask again later.")
    return Diagnosis("problem", "cluster", f"a test job failed: {said}")
