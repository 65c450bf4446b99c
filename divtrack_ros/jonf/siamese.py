"""The offline branch (section II-B): a Siamese match with cross-similarity between patches."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from divtrack_ros.errors import InvalidSetting
from divtrack_ros.networks.correlation import FILTER_SIDE, TAPS, correlate, target_window

PATCH_SIDE = 3
PATCHES = (FILTER_SIDE - PATCH_SIDE + 1) ** 2
PATCH_WEIGHTS = ("tied", "free", "none")


class SiameseBranch(nn.Module):
    """`patch_weights` is tied over the template's patches, free, or none for the global response alone."""

    def __init__(self, channels: int, width: int, patch_weights: str) -> None:
        super().__init__()
        if patch_weights not in PATCH_WEIGHTS:
            raise InvalidSetting(f"patch_weights must be one of {', '.join(PATCH_WEIGHTS)}, not {patch_weights!r}")
        self.embedding = nn.Sequential(
            nn.Conv2d(channels, 3 * width, 1, bias=False),
            nn.BatchNorm2d(3 * width),
            nn.ReLU(),
            nn.Conv2d(3 * width, width, 1),
        )
        self.gamma = nn.Parameter(torch.zeros({"tied": 1, "free": PATCHES, "none": 0}[patch_weights], PATCHES))
        self.tap_weights = nn.Parameter(torch.ones(TAPS, 1))
        self.log_gain = nn.Parameter(torch.tensor(2.3))
        self.bias = nn.Parameter(torch.tensor(-6.0))

    def embed(self, stacked: Tensor) -> Tensor:
        """Phi, with unit length in every cell: (samples, rows, columns, width)."""
        x = self.embedding(stacked.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).float()
        unit: Tensor = x * (x.square().sum(-1, keepdim=True) + 1e-6).rsqrt()
        return unit

    def kernel(self, template: Tensor) -> Tensor:
        """Eq. 7 plus the global response, for (batch, taps, width) templates.

        Both are linear in the instance, so they fold into one filter and a frame costs one correlation.
        """
        if not self.gamma.numel():
            return template
        square = template.mT.unflatten(-1, (FILTER_SIDE, FILTER_SIDE))
        mixed = nn.functional.unfold(square, PATCH_SIDE) @ self.gamma.expand(PATCHES, PATCHES)
        return template + nn.functional.fold(mixed, FILTER_SIDE, PATCH_SIDE).flatten(-2).mT

    def template(self, embedded: Tensor, boxes: Tensor) -> Tensor:
        """One filter for each embedded sample and its centre and size."""
        window = target_window(embedded, boxes) * self.tap_weights
        return self.kernel(window / (window.norm(dim=-1).sum(-1)[:, None, None] + 1e-6))

    def logits(self, embedded: Tensor, kernels: Tensor) -> Tensor:
        """Eq. 5, for (batch, samples, rows, columns, width)."""
        return self.log_gain.exp() * correlate(embedded, kernels) + self.bias
