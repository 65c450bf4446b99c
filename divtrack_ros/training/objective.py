"""What the training loop needs to know about one part of a tracker."""

from __future__ import annotations

from typing import Protocol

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
