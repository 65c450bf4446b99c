"""Which samples an online learner keeps, and how much each head weighs them."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

_FIRST_FRAME_SHARE = 0.25


class SampleWeights:
    """The first frame's samples are never replaced; later ones fade as new ones arrive."""

    def __init__(self, heads: int, capacity: int, initial: int) -> None:
        self.values = np.zeros((heads, capacity), np.float32)
        self.values[:, :initial] = 1 / initial
        self.count = self._initial = initial

    def add(self, rates: NDArray[np.float32]) -> int:
        """Make room for a sample that each head weighs by its own rate, and return its slot."""
        values, initial = self.values, self._initial
        slot = self.count if self.count < values.shape[1] else initial + int(values[:, initial:].sum(0).argmin())
        self.count = max(self.count, slot + 1)
        values[:, slot] = 0
        values *= ((1 - rates) / values.sum(1))[:, None]
        values[:, slot] = rates
        first = values[:, :initial].sum(1, keepdims=True)
        floored = np.maximum(first, _FIRST_FRAME_SHARE)
        values[:, :initial] *= floored / first
        values[:, initial:] *= (1 - floored) / values[:, initial:].sum(1, keepdims=True)
        return slot
