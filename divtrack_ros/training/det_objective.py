"""Training DET's heads and fusion through the unrolled optimiser: every term of Eq. 12 but the box's."""

from __future__ import annotations

from itertools import islice

import torch
from numpy.random import Generator
from torch import Tensor

from divtrack_ros.det.losses import classification_loss, model_diversity_loss, response_diversity_loss
from divtrack_ros.det.network import DetNetwork
from divtrack_ros.networks.correlation import correlate
from divtrack_ros.networks.score_maps import TRAINING_MAP_SIDE, gaussian_labels
from divtrack_ros.runtime.engine import Extractor
from divtrack_ros.training.datasets import Catalogue
from divtrack_ros.training.objective import Example, mixed_precision
from divtrack_ros.training.search_crops import MOMENT, SearchCrops, either_direction

_ITERATIONS = 5
_LAMBDA = 100.0


class DetObjective:
    def __init__(
        self,
        network: DetNetwork,
        catalogue: Catalogue,
        backbone: Extractor,
        dtype: torch.dtype,
        model_diversity: float = 1.0,
        response_diversity: float = 1.0,
    ) -> None:
        self.network, self._dtype = network, dtype
        self._model_diversity, self._response_diversity = model_diversity, response_diversity
        self._crops = SearchCrops(catalogue, backbone, dtype)

    def parameter_groups(self) -> list[dict[str, object]]:
        network = self.network
        rates = {network.refinement: 1e-3, network.initialiser: 1e-3, network.optimiser: 1e-3, network.fusion: 5e-4}
        return [{"params": list(part.parameters()), "lr": rate, "weight_decay": 0.0} for part, rate in rates.items()]

    def example(self, random: Generator) -> Example:
        return self._crops.example(random)

    def losses(self, batch: Example) -> dict[str, Tensor]:
        network, (stacked, boxes) = self.network, either_direction(batch)

        def refine(frames: Tensor) -> Tensor:
            with mixed_precision(frames.device, self._dtype):
                features: Tensor = network.refinement(frames.flatten(0, 1))
            return features.unflatten(1, frames.shape[:2]).transpose(0, 1).contiguous()

        train, test = (refine(frames) for frames in stacked.split(MOMENT, 1))
        train_boxes, test_boxes = boxes.split(MOMENT, 1)
        initial = network.initialiser(train, train_boxes)
        steps = network.optimiser.descend(
            initial,
            train,
            network.optimiser.labels(train_boxes[..., :2], TRAINING_MAP_SIDE),
            boxes.new_full((1, 1, MOMENT), 1 / MOMENT),
            correlate(train, initial),
            train_boxes[..., 2:].mean(1),
        )
        iterates = [initial, *(filters for filters, _ in islice(steps, 0 if network.siamese else _ITERATIONS))]
        responses = [correlate(test, filters) for filters in iterates]
        labels = gaussian_labels(test_boxes[..., :2], TRAINING_MAP_SIDE)
        return {
            "classification": _LAMBDA * torch.stack([classification_loss(r, labels[:, None]) for r in responses]).sum(),
            "fusion": _LAMBDA * len(iterates) * classification_loss(network.fusion(responses[-1])[0], labels),
            "model_diversity": self._model_diversity * model_diversity_loss(iterates[-1]),
            "response_diversity": self._response_diversity * response_diversity_loss(responses[-1], labels[:, None]),
        }
