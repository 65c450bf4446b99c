"""Training in several processes under torchrun. Each makes its own clips, and all take the same mean step."""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import Tensor, distributed

from divtrack_ros.runtime.devices import choose_device

_PATIENCE = timedelta(hours=6)  # the others wait while the first validates


@contextmanager
def joined(device_name: str) -> Iterator[str]:
    """Yields this process's device. Without torchrun there is nobody to join."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        yield device_name
        return
    on_gpu = choose_device(device_name).type == "cuda"
    if on_gpu:
        device_name = f"cuda:{os.environ['LOCAL_RANK']}"
        torch.cuda.set_device(choose_device(device_name))
    # Imported later, by the optimiser, this would hold on to the group, whose threads can then abort Python's exit.
    importlib.import_module("torch.distributed.nn")
    distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo", timeout=_PATIENCE)
    try:
        yield device_name
    finally:
        distributed.destroy_process_group()


def rank() -> int:
    return distributed.get_rank() if distributed.is_available() and distributed.is_initialized() else 0


def count() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def average(tensors: Iterable[Tensor]) -> None:
    """Replace each tensor by its mean over the processes, in one exchange."""
    if count() > 1:
        parts = list(tensors)
        joint = torch.cat([part.flatten() for part in parts]) / count()
        distributed.all_reduce(joint)
        for part, mean in zip(parts, joint.split([part.numel() for part in parts]), strict=True):
            part.copy_(mean.view(part.shape))


def all_agree(value: int) -> bool:
    values = [value] * count()
    if count() > 1:
        distributed.all_gather_object(values, value)
    return len(set(values)) == 1
