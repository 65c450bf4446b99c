"""The one-pass box estimator, compiled for tracking. Boxes here are in crop pixels."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

from divtrack_ros.geometry import CENTRED, Box
from divtrack_ros.networks.backbones import Features, fold_batch_norms
from divtrack_ros.networks.box_estimator import BoxEstimator, Reference, from_grid, grid_region, sample_grid, to_grid
from divtrack_ros.runtime.engine import Engine
from divtrack_ros.runtime.quantisation import Calibration

Embedding = tuple[Tensor, ...]
"""The grid over a proposal, ready to be matched against any reference."""
ESTIMATE_LENGTH = 5


def read_estimate(values: list[float], proposal: Box) -> tuple[Box, float]:
    *corners, presence = values
    return from_grid(corners, proposal), presence


class _EmbedPass(nn.Module):
    def __init__(self, estimator: BoxEstimator) -> None:
        super().__init__()
        self.estimator = estimator

    def forward(self, region: Tensor, *features: Tensor) -> Embedding:
        return self.estimator.embed(sample_grid(features, region))


class _EstimatePass(nn.Module):
    def __init__(self, estimator: BoxEstimator) -> None:
        super().__init__()
        self.estimator = estimator

    def forward(self, content: Tensor, keys: Tensor, *reference: Tensor) -> tuple[Tensor, ...]:
        estimate = self.estimator(content, keys, Reference(*reference))
        return (torch.cat([estimate.corners, estimate.presence[:, None]], 1),)


class CornerBoxes:
    """`samples` yields the features of calibration crops."""

    def __init__(self, estimator: BoxEstimator, engine: Engine, samples: Callable[[], Iterator[Features]]) -> None:
        fold_batch_norms(estimator)
        self._estimator = estimator
        self.embed_pass, self.estimate_pass = _EmbedPass(estimator), _EstimatePass(estimator)
        self._whole_proposal = torch.tensor([to_grid(CENTRED, CENTRED)], device=engine.device)
        features = next(samples())
        calibration = ((grid_region(CENTRED), *features) for features in samples())
        self._embed = engine.compile(self.embed_pass, (grid_region(CENTRED), *features), calibration)
        example = (*self.embed(features, CENTRED), *self.reference(features, CENTRED))
        self._estimate = engine.compile(self.estimate_pass, example, self._calibration(samples), read_back=True)

    def embed(self, features: Features, proposal: Box) -> Embedding:
        return self._embed(grid_region(proposal), *features)

    def reference(self, features: Features, box: Box) -> Reference:
        """Remember the target at a box that is known to be right."""
        content, keys = self.embed(features, box)
        return self._estimator.remember(content, keys, self._whole_proposal)

    def estimate(self, embedding: Embedding, proposal: Box, reference: Reference) -> tuple[Box, float]:
        """The target's box near the proposal, and the logit that it is there."""
        return read_estimate(self._estimate(*embedding, *reference)[0].tolist()[0], proposal)

    def _calibration(self, samples: Callable[[], Iterator[Features]]) -> Calibration:
        for features in samples():
            for proposal in (CENTRED.grown(0.8), CENTRED.grown(1.2), CENTRED.moved_to(70, 150)):
                yield (*self.embed(features, proposal), *self.reference(features, CENTRED))
