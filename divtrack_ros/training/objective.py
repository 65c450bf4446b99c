"""What the training loop needs to know about one part of a tracker."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import torch
from numpy.random import Generator
from torch import Tensor, nn

Example = dict[str, Tensor]


class Objective(Protocol):
    @property
    def network(self) -> nn.Module: ...

    def example(self, random: Generator) -> Example:
        """One clip's backbone features and labels."""

    def parameter_groups(self) -> list[dict[str, object]]:
        """For the optimiser; each has its peak learning rate."""

    def losses(self, batch: Example) -> dict[str, Tensor]:
        """Weighted terms, to be summed."""


def mixed_precision(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32)


def decayed_groups(
    network: nn.Module, decays: Callable[[Tensor], bool], rate: float, decay: float, other_rate: float
) -> list[dict[str, object]]:
    """The parameters that take weight decay, and the others."""
    parameters = list(network.parameters())
    return [
        {"params": [p for p in parameters if decays(p)], "lr": rate, "weight_decay": decay},
        {"params": [p for p in parameters if not decays(p)], "lr": other_rate, "weight_decay": 0.0},
    ]
