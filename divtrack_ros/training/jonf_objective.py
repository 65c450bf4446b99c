"""Training JONF: the Siamese branch by its logistic loss, and the adapting layer through the ridge solution."""

from __future__ import annotations

import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from divtrack_ros.jonf.network import JonfNetwork
from divtrack_ros.jonf.ridge import online_loss, online_response, ridge_filter
from divtrack_ros.networks.score_maps import TRAINING_MAP_SIDE, gaussian_labels
from divtrack_ros.runtime.engine import Extractor
from divtrack_ros.training.datasets import Catalogue
from divtrack_ros.training.objective import Example, decayed_groups, mixed_precision
from divtrack_ros.training.search_crops import MOMENT, SearchCrops, either_direction


class JonfObjective:
    def __init__(self, network: JonfNetwork, catalogue: Catalogue, backbone: Extractor, dtype: torch.dtype) -> None:
        self.network, self._dtype = network, dtype
        self._crops = SearchCrops(catalogue, backbone, dtype)

    def parameter_groups(self) -> list[dict[str, object]]:
        return decayed_groups(self.network, lambda p: p.numel() > 100, rate=2e-3, decay=0.02, other_rate=3e-3)

    def example(self, random: Generator) -> Example:
        return self._crops.example(random)

    def losses(self, batch: Example) -> dict[str, Tensor]:
        network, (stacked, boxes) = self.network, either_direction(batch)
        labels = gaussian_labels(boxes[..., :2], TRAINING_MAP_SIDE)
        (train, test), (train_labels, test_labels) = stacked.split(MOMENT, 1), labels.split(MOMENT, 1)
        features, statistics = network.adapting(train)
        filters = ridge_filter(features, train_labels, network.ridge(MOMENT))
        responses = online_response(network.adapting(test, statistics)[0], filters)

        with mixed_precision(stacked.device, self._dtype):
            embedded = network.siamese.embed(stacked.flatten(0, 1)).unflatten(0, stacked.shape[:2])
        kernels = network.siamese.template(embedded[:, 0], boxes[:, 0])
        logits = network.siamese.logits(embedded[:, 1:], kernels)
        return {
            "online": online_loss(responses, test_labels, boxes.new_tensor(1 / (len(boxes) * MOMENT))),
            "offline": 50 * binary_cross_entropy_with_logits(logits, labels[:, 1:]),  # Eq. 6
        }
