"""What JONF learns offline: the Siamese branch, and where the online branch starts from."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from divtrack_ros.jonf.ridge import AdaptingLayer
from divtrack_ros.jonf.siamese import SiameseBranch


class JonfNetwork(nn.Module):
    def __init__(self, channels: int, width: int = 64, patch_weights: str = "tied") -> None:
        super().__init__()
        self.adapting = AdaptingLayer(channels, width)
        self.log_ridge = nn.Parameter(torch.tensor(-1.5))
        self.siamese = SiameseBranch(channels, width, patch_weights)

    def ridge(self, samples: int) -> Tensor:
        """Lambda of Eq. 1, which sums over samples."""
        return samples * self.log_ridge.exp()
