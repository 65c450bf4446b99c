"""DET's box estimator (section IV-D, after ATOM): a network predicts a box's IoU, and gradient ascent raises it.

It reads the same grid as the corner estimator, in the same coordinates, so the two share their training data.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from divtrack_ros.geometry import TARGET_SIZE
from divtrack_ros.networks.box_estimator import GRID, convolution
from divtrack_ros.networks.pooling import pool_regions

_BINS, _REFERENCE_BINS = 5, 3
_PROPOSALS, _STEPS, _BEST = 10, 5, 3
_STEP_LENGTH = 1 / TARGET_SIZE  # ATOM's step of 1, which is in crop pixels
_LEAST_SIDE = 0.2


def _pooled(maps: Tensor, corners: Tensor, bins: int) -> Tensor:
    """(batch, boxes, 4) corners on the grid to (batch, boxes, bins x bins x channels)."""
    cells = (corners.flatten(0, 1) + 1) * GRID / 2
    pooled = pool_regions(maps.repeat_interleave(corners.shape[1], 0), cells, 1, bins)
    return pooled.reshape(*corners.shape[:2], -1)


def corners_of(boxes: Tensor) -> Tensor:
    centres, sides = boxes.split(2, -1)
    return torch.cat([centres - sides / 2, centres + sides / 2], -1)


class IouPredictor(nn.Module):
    def __init__(self, channels: int, width: int = 64) -> None:
        super().__init__()
        self.features = nn.Sequential(convolution(channels, width, 1), convolution(width, width, 3))
        self.modulate = nn.Sequential(nn.Linear(_REFERENCE_BINS**2 * width, 128), nn.ReLU(), nn.Linear(128, width))
        self.test = convolution(width, width, 3)
        self.predict = nn.Sequential(nn.Linear(_BINS**2 * width, 128), nn.LayerNorm(128), nn.ReLU(), nn.Linear(128, 1))

    def embed(self, grid: Tensor) -> Tensor:
        maps: Tensor = self.features(grid.permute(0, 3, 1, 2))
        return maps

    def modulation(self, embedded: Tensor, corners: Tensor) -> Tensor:
        """(batch, channels): what the reference frame's box says about the target."""
        pooled = _pooled(embedded.permute(0, 2, 3, 1), corners[:, None], _REFERENCE_BINS)
        return 2 * torch.sigmoid(self.modulate(pooled[:, 0]))

    def modulated(self, embedded: Tensor, modulation: Tensor) -> Tensor:
        maps: Tensor = self.test(embedded * modulation[..., None, None])
        return maps.permute(0, 2, 3, 1)

    def forward(self, modulated: Tensor, corners: Tensor) -> Tensor:
        """2 x IoU - 1 of (batch, boxes, 4) corners."""
        scores: Tensor = self.predict(_pooled(modulated, corners, _BINS))
        return scores[..., 0].float()

    @torch.inference_mode(False)
    @torch.enable_grad()
    def refine(self, modulated: Tensor) -> Tensor:
        """One frame's corners: the mean of the best boxes that climbed from around the proposal."""
        noise = 2 * torch.rand(1, _PROPOSALS, 4, generator=torch.Generator().manual_seed(0)) - 1
        noise[:, 0] = 0
        boxes = (torch.tensor([0, 0, 1, 1]) + noise * torch.tensor([0.05, 0.05, 0.25, 0.25])).to(modulated.device)
        maps = modulated.clone()
        for _ in range(_STEPS):
            scores = self(maps, corners_of(boxes.requires_grad_()))
            (slope,) = torch.autograd.grad(scores.sum(), boxes)
            boxes = (boxes + _STEP_LENGTH * slope * boxes[..., 2:].repeat(1, 1, 2)).detach()
            boxes[..., 2:].clamp_(_LEAST_SIDE, 2)
        return corners_of(boxes[0, scores[0].topk(_BEST).indices].mean(0))
