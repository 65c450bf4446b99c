"""Training the box estimator: L_reg of DET's Eq. 12."""

from __future__ import annotations

import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from divtrack_ros.networks.box_estimator import BoxEstimator
from divtrack_ros.runtime.engine import Extractor
from divtrack_ros.training.box_grids import OTHER_MOMENT, PRESENT, SAME_MOMENT, BoxGrids, corner_overlap
from divtrack_ros.training.datasets import Catalogue
from divtrack_ros.training.objective import Example, decayed_groups, mixed_precision

_SAME_MOMENT_SHARE = 0.15


class BoxObjective:
    def __init__(self, network: BoxEstimator, catalogue: Catalogue, backbone: Extractor, dtype: torch.dtype) -> None:
        self.network, self._dtype = network, dtype
        self._grids = BoxGrids(catalogue, backbone, dtype)

    def parameter_groups(self) -> list[dict[str, object]]:
        return decayed_groups(self.network, lambda p: p.dim() > 1, rate=3e-3, decay=0.04, other_rate=3e-3)

    def example(self, random: Generator) -> Example:
        return self._grids.example(random)

    def losses(self, batch: Example) -> dict[str, Tensor]:
        clips, frames = batch["corners"].shape[:2]
        truth, silhouette = batch["corners"].flatten(0, 1), batch["silhouette"].flatten(0, 1)
        device = truth.device
        starts = frames * torch.arange(clips, device=device)[:, None]
        same_moment = (torch.rand(clips, frames) < _SAME_MOMENT_SHARE).to(device)
        near, far = torch.tensor([SAME_MOMENT, OTHER_MOMENT], device=device)
        partner = (starts + torch.where(same_moment, near, far)).flatten()
        with mixed_precision(device, self._dtype):
            content, keys = self.network.embed(batch["grid"].flatten(0, 1))
            reference = self.network.remember(
                content.index_select(0, partner), keys.index_select(0, partner), truth[partner]
            )
            estimate = self.network(content, keys, reference)

        present = (torch.arange(frames, device=device) < PRESENT).repeat(clips).float()
        overlaps = corner_overlap(estimate.corners, truth)
        box_loss = 3 * (estimate.corners - truth).abs().mean(1) + 1 - overlaps
        # A stranger of the same kind should be boxed well, and should not be taken for the target.
        same_object = (batch["same_object"][:, None] | same_moment).flatten()
        on_target = present * same_object * ((overlaps.detach() - 0.3) / 0.3).clamp(0, 1)
        presence_loss = binary_cross_entropy_with_logits(estimate.presence, on_target, reduction="none")
        mask_loss = binary_cross_entropy_with_logits(estimate.foreground, silhouette.relu(), reduction="none")
        return {
            "box": (box_loss * present).sum() / present.sum(),
            "presence": 0.25 * presence_loss.mean(),
            "silhouette": 0.6 * (mask_loss * (silhouette >= 0)).mean(),
        }
