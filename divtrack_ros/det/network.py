"""DET's heads and their fusion. Every tensor carries a `heads` axis, so all heads run as one operation."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from divtrack_ros.det.optimiser import FilterOptimiser
from divtrack_ros.networks.box_estimator import convolution
from divtrack_ros.networks.correlation import TAPS, target_window
from divtrack_ros.networks.score_maps import TRAINING_MAP_SIDE


class Refinement(nn.Module):
    """Each head's own view of the stacked backbone levels, rescaled to a fixed energy.

    It is a projection plus a branch with `hidden` rectified channels. Without that branch the heads are all linear
    in the same features, and together do only what one wider head does.
    """

    def __init__(self, channels: int, heads: int, width: int, hidden: int, deep: bool) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Conv2d(channels, heads * width, 1, bias=False)
        nn.init.orthogonal_(self.project.weight)
        self.branch = None
        if hidden:
            spread = nn.Conv2d(heads * hidden, heads * width, 3, padding=1, groups=heads)
            self.branch = nn.Sequential(convolution(channels, heads * hidden, 1), spread)
        self.deepen = nn.Sequential()
        if deep:
            second = nn.Conv2d(heads * width, heads * width, 3, padding=1, groups=heads)
            self.deepen = nn.Sequential(nn.BatchNorm2d(heads * width), nn.ReLU(), second)

    def forward(self, stacked: Tensor) -> Tensor:
        """(samples, rows, columns, channels) to (heads, samples, rows, columns, width)."""
        levels = stacked.permute(0, 3, 1, 2)
        projected = self.deepen(self.project(levels))
        projected = (projected if self.branch is None else projected + self.branch(levels)).permute(0, 2, 3, 1)
        features = projected.unflatten(-1, (self.heads, -1)).permute(3, 0, 1, 2, 4).contiguous()
        energy = (features * features).mean((2, 3, 4), keepdim=True)
        return features * (TAPS * features.shape[-1] * (energy + 1e-5)).rsqrt()


class FilterInitialiser(nn.Module):
    """The first filter: a learned map of the features pooled on the target."""

    def __init__(self, heads: int, width: int) -> None:
        super().__init__()
        self.mapping = nn.Parameter(0.3 * torch.eye(width).repeat(heads, 1, 1))

    def forward(self, features: Tensor, boxes: Tensor) -> Tensor:
        """Features are (batch, heads, samples, rows, columns, width); boxes (batch, samples, 4) centre and size."""
        batch, heads, samples = features.shape[:3]
        pooled = target_window(features.flatten(0, 2), boxes[:, None].expand(-1, heads, -1, -1).flatten(0, 2))
        return pooled.view(batch, heads, samples, TAPS, -1).mean(2) @ self.mapping


class Fusion(nn.Module):
    """Eq. 10: an MLP rates each head's map, and a softmax turns the ratings into weights."""

    def __init__(self) -> None:
        super().__init__()
        self.rate = nn.Sequential(nn.Linear(TRAINING_MAP_SIDE**2, 128), nn.ReLU(), nn.Linear(128, 1, bias=False))

    def forward(self, responses: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, heads, samples, rows, columns) to the fused maps and the (batch, heads, samples) weights."""
        margins = ((TRAINING_MAP_SIDE - responses.shape[-1]) // 2,) * 4
        weights = self.rate(nn.functional.pad(responses, margins).flatten(-2)).softmax(1)
        return (weights[..., None] * responses).sum(1), weights[..., 0]


class DetNetwork(nn.Module):
    """`siamese` gives the SiamFC-like heads of Table V: two layers each, and the first filter is never optimised."""

    def __init__(self, channels: int, heads: int = 5, width: int = 64, siamese: bool = False, hidden: int = 0) -> None:
        super().__init__()
        self.siamese = siamese
        self.refinement = Refinement(channels, heads, width, hidden, deep=siamese)
        self.initialiser = FilterInitialiser(heads, width)
        self.optimiser = FilterOptimiser(heads)
        self.fusion = Fusion()
