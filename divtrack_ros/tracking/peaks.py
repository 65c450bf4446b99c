"""Reading a score map."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from divtrack_ros.geometry import Box
from divtrack_ros.networks.score_maps import CELL

_MOST_PEAKS = 4
_LEAST_WEIGHT = 1e-12


class Peak(NamedTuple):
    x: float
    y: float
    """In crop pixels."""
    score: float
    cell: tuple[int, int]


def _highest(scores: NDArray[np.float32]) -> Peak:
    row, column = divmod(int(scores.argmax()), scores.shape[1])
    top, left = max(row - 1, 0), max(column - 1, 0)
    mass = x = y = 0.0
    # Nine numbers are summed faster by Python than by NumPy.
    for near_row, values in enumerate(scores[top : row + 2, left : column + 2].tolist(), top):
        for near_column, value in enumerate(values, left):
            weight = max(value, 0) ** 2 + _LEAST_WEIGHT
            mass, x, y = mass + weight, x + weight * near_column, y + weight * near_row
    return Peak(x / mass * CELL + 0.5, y / mass * CELL + 0.5, float(scores[row, column]), (row, column))


def highest_points(scores: Tensor) -> Tensor:
    """The x and y of `_highest` for (batch, side, side) scores, without leaving their device."""
    axis = torch.arange(scores.shape[-1], device=scores.device)
    cells = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1).flatten(0, 1)
    near = (cells - cells[scores.flatten(1).argmax(1)][:, None]).abs().amax(-1) <= 1
    weights = (near * (scores.flatten(1).relu().square() + _LEAST_WEIGHT))[..., None]
    return (weights * cells).sum(1) / weights.sum(1) * CELL + 0.5


def highest_peaks(scores: NDArray[np.float32], target: Box, least: float) -> list[Peak]:
    """Two peaks, and a few more that reach `least`. A target of this shape (in crop pixels) explains only one."""
    peaks, rest = [_highest(scores)], scores.copy()
    width, height = (max(1.6 * side / CELL, 3) - 1 for side in (target.width, target.height))
    while len(peaks) < _MOST_PEAKS and (len(peaks) < 2 or peaks[-1].score > least):
        row, column = peaks[-1].cell
        rest[Box.around(column + 0.5, row + 0.5, width, height).pixels()] = 0
        peaks.append(_highest(rest))
    return peaks
