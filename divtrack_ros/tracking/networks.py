"""The networks of one tracker, loaded once and shared by all its targets."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from divtrack_ros.config import TrackerSettings
from divtrack_ros.det.online import Det
from divtrack_ros.geometry import CROP_SIDE, TARGET_SIZE, Box
from divtrack_ros.images import Image
from divtrack_ros.jonf.online import Jonf
from divtrack_ros.networks.backbones import STRIDES, Features, fold_batch_norms, load_backbone
from divtrack_ros.networks.box_estimator import CONTEXT, BoxEstimator, Reference, from_grid, sample_grid, to_grid
from divtrack_ros.networks.weights import load_trained
from divtrack_ros.runtime.engine import Engine
from divtrack_ros.tracking.appearance import AppearanceModel

BACKBONE = "resnet18"


class _BoxPass(nn.Module):
    """The box estimator as one graph over plain tensors."""

    def __init__(self, estimator: BoxEstimator) -> None:
        super().__init__()
        self.estimator = estimator

    def forward(self, region: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
        features, reference = inputs[: len(STRIDES)], Reference(*inputs[len(STRIDES) :])
        estimate = self.estimator(*self.estimator.embed(sample_grid(features, region)), reference)
        return (torch.cat([estimate.corners[0], estimate.presence]),)


class Networks:
    def __init__(self, settings: TrackerSettings) -> None:
        self.engine = Engine(settings.device, settings.threads, settings.fast)
        self.appearance: AppearanceModel = (Jonf if settings.tracker.startswith("jonf") else Det)(settings, self.engine)
        self._estimator = load_trained(BoxEstimator, f"{BACKBONE}-box", settings.weights_folder)
        fold_batch_norms(self._estimator)
        self._estimator.to(self.engine.device)
        self._backbone = self.engine.backbone(load_backbone(BACKBONE, settings.weights_folder))
        features = self.extract(torch.zeros(CROP_SIDE, CROP_SIDE, 3, dtype=torch.uint8).numpy())
        box = Box(0, 0, TARGET_SIZE, TARGET_SIZE)
        example = (self._region(box), *features, *self.reference(features, box))
        self._box_pass = self.engine.compile(_BoxPass(self._estimator), example)

    def extract(self, crop: Image) -> Features:
        return self._backbone(torch.from_numpy(crop)[None])

    def reference(self, features: Features, box: Box) -> Reference:
        """Remember the target at a box that is known to be right."""
        corners = torch.tensor([to_grid(box, box)], device=self.engine.device)
        return self._estimator.remember(*self._estimator.embed(sample_grid(features, self._region(box))), corners)

    def measure(self, features: Features, proposal: Box, reference: Reference) -> tuple[Box, float]:
        """The target's box near the proposal, and the logit that it is there."""
        *corners, presence = self._box_pass(self._region(proposal), *features, *reference)[0].tolist()
        return from_grid(corners, proposal), presence

    def _region(self, proposal: Box) -> Tensor:
        return torch.tensor([proposal.grown(CONTEXT).corners], dtype=torch.float32, device=self.engine.device)
