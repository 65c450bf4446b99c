"""Finding, reading and writing weight files."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from divtrack_ros.errors import MissingWeights
from divtrack_ros.files import cache_folder, write_whole

Network = TypeVar("Network", bound=nn.Module)
FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent.parent / "weights"
_LONGEST_WAIT = 24 * 3600  # in seconds


def write_tensors(path: Path, tensors: dict[str, Tensor], details: dict[str, Any]) -> None:
    metadata = {"format_version": str(FORMAT_VERSION), "details": json.dumps(details)}
    write_whole(path, save({name: value.detach().cpu().contiguous() for name, value in tensors.items()}, metadata))


def _read(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safe_open(path, "pt") as file:
            return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise MissingWeights(f"{path} is not a readable safetensors file ({error}); delete or replace it") from error


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and details that `write_tensors` stored."""
    tensors, metadata = _read(path)
    version = metadata.get("format_version")
    if version != str(FORMAT_VERSION):
        raise MissingWeights(f"{path} has format version {version}; this release reads version {FORMAT_VERSION}")
    return tensors, json.loads(metadata["details"])


def _search(file_name: str, weights_folder: str, fallback: Path) -> Path:
    if not weights_folder:
        return fallback / file_name
    folder = Path(weights_folder).expanduser()
    if not folder.is_dir():
        raise MissingWeights(f"the weights folder {folder} does not exist")
    return folder / file_name if (folder / file_name).exists() else fallback / file_name


def trained_file(part: str, weights_folder: str = "") -> Path:
    """The file of a trained part: the user's if the folder has one, else the package's."""
    path = _search(f"{part}.safetensors", weights_folder, SHIPPED)
    if not path.exists():
        raise MissingWeights(f"{path} is missing: reinstall divtrack_ros, or make it with `divtrack train`")
    return path


def read_backbone(name: str, repository: str, revision: str, weights_folder: str = "") -> dict[str, Tensor]:
    path = _search(f"{name}.safetensors", weights_folder, cache_folder())
    if not path.exists():
        download_backbone(repository, revision, path)
    return _read(path)[0]


def download_backbone(repository: str, revision: str, destination: Path) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import constants, hf_hub_download  # slow to import, and needed once

    # Behind a mirror this is often set to decades, which the hub's HTTP library fails to hand to the system.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    try:
        downloaded = hf_hub_download(repository, "model.safetensors", revision=revision)
    except Exception as error:  # the hub's HTTP library, and so its errors, differ between releases
        raise MissingWeights(
            f"the backbone {destination.name} is not in {destination.parent}, and huggingface.co/{repository} did not "
            f"deliver it ({type(error).__name__}). On a machine that is online run `divtrack download --to FOLDER`, "
            "copy the folder here, and name it in the `weights_folder` setting."
        ) from error
    write_whole(destination, Path(downloaded).read_bytes())


def load_trained(build: Callable[..., Network], part: str, weights_folder: str = "") -> Network:
    """Build a network with the options stored beside its weights, and fill it."""
    path = trained_file(part, weights_folder)
    tensors, details = read_tensors(path)
    try:
        network = build(**details["options"])
        network.load_state_dict(tensors)
    except (KeyError, TypeError, RuntimeError) as error:
        raise MissingWeights(f"{path} does not hold the weights of {part}: {error}") from error
    return network.eval().requires_grad_(False)
