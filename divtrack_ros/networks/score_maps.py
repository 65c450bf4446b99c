"""The grid on which a tracker scores the search crop, and the label that a perfect score map would show."""

from __future__ import annotations

import torch
from torch import Tensor

from divtrack_ros.geometry import CROP_SIDE, TRAINING_SIDE, Box
from divtrack_ros.networks.backbones import STRIDES, Features
from divtrack_ros.networks.pooling import to_cells

CELL = STRIDES[-1]
MAP_SIDE = CROP_SIDE // CELL
TRAINING_MAP_SIDE = TRAINING_SIDE // CELL
LABEL_SIGMA = 0.9
_LEVEL_GAINS = (0.5, 0.7, 1.0)


def box_tensor(boxes: list[Box], device: torch.device) -> Tensor:
    """(boxes, 4): centre x and y, width and height."""
    return torch.tensor([(*box.centre, box.width, box.height) for box in boxes], dtype=torch.float32, device=device)


def distances(centres: Tensor, side: int) -> Tensor:
    """(..., rows, columns): every cell's distance, in cells, from (..., 2) points in crop pixels."""
    offsets = (torch.arange(side, device=centres.device) - to_cells(centres, CELL)[..., None]).square()
    return (offsets[..., 0, None, :] + offsets[..., 1, :, None]).sqrt()


def gaussian_labels(centres: Tensor, side: int = MAP_SIDE) -> Tensor:
    return torch.exp(-0.5 * (distances(centres, side) / LABEL_SIGMA) ** 2)


def stack_levels(features: Features) -> Tensor:
    """All backbone levels on the score grid, each centred and scaled: (batch, rows, columns, channels).

    The shallow levels carry the colour and texture that tell look-alikes apart.
    """
    levels = []
    for level, stride, gain in zip(features, STRIDES, _LEVEL_GAINS, strict=True):
        if stride < CELL:
            step = CELL // stride
            level = torch.nn.functional.avg_pool2d(level.permute(0, 3, 1, 2), step + 1, step, step // 2)
            level = level.permute(0, 2, 3, 1)
        cells = level.flatten(1, 2)
        # ONNX Runtime takes this mean and square several times faster as products.
        cells = cells - cells.new_full((1, cells.shape[1]), 1 / cells.shape[1]) @ cells
        levels.append((cells * (gain * ((cells * cells).mean((1, 2), keepdim=True) + 1e-4).rsqrt())).view(level.shape))
    return torch.cat(levels, -1)
