"""Fixed rules for weighing the heads, which the paper's Table IV sets against learned fusion."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Maps = NDArray[np.float32]
"""(heads, rows, columns)"""
_PEAK_REACH = 2


def _peak_to_sidelobe(maps: Maps) -> Maps:
    ratios = []
    for scores in maps:
        offsets = np.indices(scores.shape) - np.reshape(divmod(int(scores.argmax()), scores.shape[1]), (2, 1, 1))
        sidelobe = scores[np.abs(offsets).max(0) > _PEAK_REACH]
        ratios.append((scores.max() - sidelobe.mean()) / (sidelobe.std() + 1e-6))
    return np.array(ratios, np.float32)


_RULES: dict[str, Callable[[Maps], Maps]] = {
    "mean": lambda maps: np.ones(len(maps), np.float32),
    "max": lambda maps: maps.max((1, 2)),
    "psr": _peak_to_sidelobe,
}


def fuse_by_rule(maps: Maps, rule: str) -> tuple[Maps, Maps]:
    """The fused map, and the heads' weights."""
    ratings = _RULES[rule](maps).clip(1e-6)
    weights = ratings / ratings.sum()
    return np.tensordot(weights, maps, 1), weights
