"""A one-pass box estimator that also says whether the target is there at all.

It looks at a grid laid over twice a proposed box. Each cell is matched against the first frame, and so learns which
part of the target it shows. Convolutions turn that into votes for the four edges. Matching a recent frame as well
tracked worse: the estimator then inherits its own errors.
Grid coordinates run from -1 to 1, so the proposal itself is always (-0.5, -0.5, 0.5, 0.5).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from divtrack_ros.geometry import Box
from divtrack_ros.networks.backbones import STRIDES, Features
from divtrack_ros.networks.pooling import pool_regions

GRID = 16
CONTEXT = 2.0
_BANDS = 10  # per axis of a reference box: eight inside, one beyond each edge
_KEY_WIDTH = 64
_MATCH_WIDTH = 2 * _BANDS + 4


class Reference(NamedTuple):
    """What is kept of a frame whose box is known."""

    keys: Tensor
    places: Tensor
    """Where each cell lies in the box; the first channel is 1 inside it."""
    summary: Tensor


class Estimate(NamedTuple):
    corners: Tensor
    presence: Tensor
    """Logit of the probability that `corners` is on the target."""
    foreground: Tensor
    """Logits of the target's silhouette, which only training reads."""


def to_grid(box: Box, proposal: Box) -> tuple[float, float, float, float]:
    x, y = proposal.centre
    return box.shifted(-x, -y).rescaled(2 / CONTEXT / proposal.width, 2 / CONTEXT / proposal.height).corners


def from_grid(corners: list[float], proposal: Box) -> Box:
    box = Box.from_corners(*corners).rescaled(CONTEXT / 2 * proposal.width, CONTEXT / 2 * proposal.height)
    return box.shifted(*proposal.centre)


def grid_region(proposal: Box) -> Tensor:
    return torch.tensor([proposal.grown(CONTEXT).corners], dtype=torch.float32)


def sample_grid(features: Features, region: Tensor) -> Tensor:
    """All backbone levels on the grid over a `grid_region`."""
    return torch.cat([pool_regions(m, region, stride, GRID) for m, stride in zip(features, STRIDES, strict=True)], -1)


def convolution(inputs: int, outputs: int, kernel: int, dilation: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, padding=dilation * (kernel // 2), dilation=dilation, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU())


class BoxEstimator(nn.Module):
    cell_centres: Tensor

    def __init__(self, channels: int, width: int = 64, dilations: tuple[int, ...] = (1, 2, 4, 1, 2, 1)) -> None:
        super().__init__()
        axis = (torch.arange(GRID) + 0.5) * 2 / GRID - 1
        self.register_buffer("cell_centres", torch.cartesian_prod(axis, axis).flip(1), persistent=False)
        content = 96
        self.project = nn.Sequential(
            nn.Conv2d(channels, content + _KEY_WIDTH, 1, bias=False), nn.BatchNorm2d(content + _KEY_WIDTH)
        )
        self.log_sharpness = nn.Parameter(torch.tensor(math.log(15.0)))
        self.condition = nn.Sequential(nn.Linear(2 * content, 64), nn.ReLU(), nn.Linear(64, content))
        self.mix = convolution(content + _MATCH_WIDTH, width, 1)
        self.position = nn.Parameter(torch.zeros(1, width, GRID, GRID))
        self.blocks = nn.ModuleList(convolution(width, width, 3, dilation) for dilation in dilations)
        self.votes = nn.Linear(width, 9)
        self.presence = nn.Sequential(nn.Linear(width + _MATCH_WIDTH, 64), nn.ReLU(), nn.Linear(64, 1))
        nn.init.normal_(self.votes.weight, std=0.01)

    def embed(self, grid: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's content, and its unit-length key for matching: both (batch, cells, channels)."""
        projected = self.project(grid.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(1, 2)
        content, keys = projected[..., :-_KEY_WIDTH], projected[..., -_KEY_WIDTH:]
        return torch.relu(content), keys * keys.square().sum(-1, keepdim=True).add(1e-6).rsqrt()

    def inside(self, corners: Tensor) -> Tensor:
        """(batch, cells, 1): the share of each cell that the box covers."""
        margin = torch.minimum(self.cell_centres - corners[:, None, :2], corners[:, None, 2:] - self.cell_centres)
        covered = (margin * GRID / 2 + 0.5).clamp(0, 1)
        return covered[..., :1] * covered[..., 1:]

    def remember(self, content: Tensor, keys: Tensor, corners: Tensor) -> Reference:
        start, end = corners[:, None, :2], corners[:, None, 2:]
        band = ((self.cell_centres - start) / (end - start) * (_BANDS - 2) + 0.5).clamp(0, _BANDS - 1)
        bands = torch.relu(1 - (band[..., None] - torch.arange(_BANDS, device=band.device)).abs()).flatten(2)
        inside = self.inside(corners)
        sides = torch.cat([inside, 1 - inside], -1)
        summary = (sides / (sides.sum(1, keepdim=True) + 1e-3)).mT @ content
        return Reference(keys, torch.cat([inside, bands], -1), summary.flatten(1))

    def _match(self, keys: Tensor, reference: Reference) -> Tensor:
        """For each cell: where in the reference box its look-alikes lie, and how alike they are."""
        attention = ((keys * self.log_sharpness.exp().to(keys.dtype)) @ reference.keys.mT).softmax(-1)
        found = attention @ torch.cat([reference.keys, reference.places.to(keys.dtype)], -1)
        likeness = (found[..., :_KEY_WIDTH] * keys).sum(-1, keepdim=True)
        places = found[..., _KEY_WIDTH:]
        inside = reference.places[..., :1].to(keys.dtype)
        mean_key = (inside / (inside.sum(1, keepdim=True) + 1e-3)).mT @ reference.keys
        return 3 * torch.cat([places, likeness, likeness * places[..., :1], keys @ mean_key.mT], -1)

    def forward(self, content: Tensor, keys: Tensor, reference: Reference) -> Estimate:
        matches = self._match(keys, reference)
        content = content * (2 * self.condition(reference.summary).sigmoid())[:, None]
        x = self.mix(torch.cat([content, matches], -1).unflatten(1, (GRID, GRID)).permute(0, 3, 1, 2))
        x = x + self.position.to(x.dtype)
        for block in self.blocks:
            x = x + block(x)
        cells = x.permute(0, 2, 3, 1).flatten(1, 2)
        votes = self.votes(cells).float().mT
        edges = self.cell_centres.T.repeat(2, 1) + 0.1 * votes[:, 4:8]
        corners = (votes[:, :4].softmax(-1) * edges).sum(-1)
        inside = self.inside(corners.detach())
        pooled = (inside / (inside.sum(1, keepdim=True) + 1)).mT @ torch.cat([cells, matches], -1)
        return Estimate(corners, self.presence(pooled).float().flatten(), votes[:, 8])
