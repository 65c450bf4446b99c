"""Precise region pooling as two small matrix products, differentiable in the box."""

from __future__ import annotations

import torch
from torch import Tensor


def to_cells(pixels: Tensor, stride: int) -> Tensor:
    """Crop coordinates as cell indices. A padded, strided convolution centres cell i on pixel stride x i."""
    return (pixels - 0.5) / stride


def _bin_weights(start: Tensor, end: Tensor, bins: int, cells: int) -> Tensor:
    """(batch, 2, bins, cells): along x and y, the mean over each bin of each cell's bilinear kernel."""
    width = ((end - start) / bins)[..., None, None]
    edges = start[..., None, None] + width * torch.arange(bins + 1, device=start.device)[:, None]
    offset = (edges - torch.arange(cells, device=start.device)).clamp(-1, 1)
    integral = offset - offset * offset.abs() / 2
    return (integral[:, :, 1:] - integral[:, :, :-1]) / width


def pool_regions(maps: Tensor, corners: Tensor, stride: int, bins: int) -> Tensor:
    """Average (batch, rows, columns, channels) maps over a grid on one box each; outside the map is zero.

    `corners` is (batch, 4): left, top, right, bottom in crop pixels. Returns (batch, bins, bins, channels).
    """
    batch, rows, columns, channels = maps.shape
    start, end = to_cells(corners, stride).chunk(2, 1)
    across, down = _bin_weights(start, end, bins, max(rows, columns)).to(maps.dtype).chunk(2, 1)
    strips = down[:, 0, :, :rows] @ maps.reshape(batch, rows, columns * channels)
    return across[..., :columns] @ strips.view(-1, bins, columns, channels)
