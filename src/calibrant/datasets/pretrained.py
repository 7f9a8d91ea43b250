"""Pretrained weights, by their timm name: from the user's data folder, else from Hugging Face."""

import re
from pathlib import Path
from typing import Any

from calibrant.datasets.inventory import Whereabouts
from calibrant.datasets.raw_files import Unavailable, folder_to_fill, verify
from calibrant.errors import reason

FILE = "model.safetensors"


def read_weights(model: str, data_dir: Path | None) -> tuple[dict[str, Any], Path]:
    """Arrays by name, in float32 where they are floats, and the file that they came from."""
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    path = locate_weights(model, data_dir)
    try:
        tensors = load_file(path)
    except (OSError, SafetensorError) as error:
        raise Unavailable(
            f"{path} does not hold weights ({reason(error)}). Replace it with {model}'s {FILE}."
        ) from None
    widened = {name: t.float() if t.is_floating_point() else t for name, t in tensors.items()}
    return {name: tensor.numpy() for name, tensor in widened.items()}, path


def locate_weights(model: str, data_dir: Path | None) -> Path:
    return _supplied(model, data_dir) or _download(model, data_dir)


def weights_whereabouts(model: str, data_dir: Path | None) -> Whereabouts:
    from huggingface_hub import try_to_load_from_cache

    name, (repository, url) = f"{model}.safetensors", _source(model)
    if supplied := _supplied(model, data_dir):
        return Whereabouts(name, "supplied", supplied, url)
    if not repository:
        return Whereabouts(name, "by hand", None, url)
    if isinstance(cached := try_to_load_from_cache(repository, FILE), str):
        return Whereabouts(name, "cached", Path(cached), url)
    return Whereabouts(name, "download", None, url)


def _supplied(model: str, data_dir: Path | None) -> Path | None:
    path = data_dir and data_dir / f"{model}.safetensors"
    return path if path and path.is_file() else None


def _download(model: str, data_dir: Path | None) -> Path:
    """The hub's client retries, and renames the file into its cache only once it is whole."""
    from huggingface_hub import hf_hub_download

    repository, url = _source(model)
    try:
        if not repository:
            raise ValueError("they are not on the hub, and must be converted to safetensors")
        path = Path(hf_hub_download(repository, FILE))
        _verify(path)
    except Exception as error:  # the client's errors have no common base
        raise Unavailable(
            f"the weights {model} could not be downloaded ({reason(error)}). Get the file from "
            f"{url} or its authors, and save it as {model}.safetensors in "
            f"{folder_to_fill(data_dir)}."
        ) from None
    return path


def _source(model: str) -> tuple[str, str]:
    """Its repository on the hub, as timm gives it, and the address at which to ask for it.

    A name without a tag stands for timm's default weights. A few are in no repository.
    """
    from huggingface_hub import hf_hub_url
    from timm.models import get_pretrained_cfg

    config: Any = get_pretrained_cfg(model)
    repository = config.hf_hub_id if config else f"timm/{model}"
    return (repository, hf_hub_url(repository, FILE)) if repository else ("", config.url)


def _verify(path: Path) -> None:
    """It links to a blob named by its SHA-256, which may link on to one named by its Xet hash."""
    blob = path.parent / path.readlink() if path.is_symlink() else path
    if re.fullmatch("[0-9a-f]{64}", blob.name):
        try:
            with path.open("rb") as file:
                verify(file, f"sha256:{blob.name}")
        except ValueError:
            for each in (path.resolve(), blob, path):
                each.unlink(missing_ok=True)
            raise
