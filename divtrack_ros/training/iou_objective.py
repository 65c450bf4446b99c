"""Training the IoU predictor: the mean squared error of 2 x IoU - 1, over boxes scattered around the truth."""

from __future__ import annotations

import torch
from numpy.random import Generator
from torch import Tensor

from divtrack_ros.networks.iou_predictor import IouPredictor, corners_of
from divtrack_ros.runtime.engine import Extractor
from divtrack_ros.training.box_grids import OTHER_MOMENT, PRESENT, BoxGrids, corner_overlap
from divtrack_ros.training.datasets import Catalogue
from divtrack_ros.training.objective import Example, decayed_groups, mixed_precision

_DEVIATIONS = (0.01, 0.05, 0.05, 0.1, 0.1, 0.2, 0.2, 0.3)


class IouObjective:
    def __init__(self, network: IouPredictor, catalogue: Catalogue, backbone: Extractor, dtype: torch.dtype) -> None:
        self.network, self._dtype = network, dtype
        self._grids = BoxGrids(catalogue, backbone, dtype)

    def parameter_groups(self) -> list[dict[str, object]]:
        return decayed_groups(self.network, lambda p: p.dim() > 1, rate=2e-3, decay=0.04, other_rate=2e-3)

    def example(self, random: Generator) -> Example:
        return self._grids.example(random, with_absence=False)

    def losses(self, batch: Example) -> dict[str, Tensor]:
        truth = batch["corners"].flatten(0, 1)
        centres, sides = ((truth[:, 2:] + truth[:, :2]) / 2)[:, None], (truth[:, 2:] - truth[:, :2])[:, None]
        noise = (torch.randn(len(truth), len(_DEVIATIONS), 4) * torch.tensor(_DEVIATIONS)[:, None]).to(truth.device)
        proposals = corners_of(torch.cat([centres + noise[..., :2] * sides, sides * noise[..., 2:].exp()], -1))
        with mixed_precision(truth.device, self._dtype):
            embedded = self.network.embed(batch["grid"].flatten(0, 1))
            modulation = self.network.modulation(embedded, truth).unflatten(0, (-1, PRESENT))
            modulated = self.network.modulated(embedded, modulation[:, OTHER_MOMENT[:PRESENT]].flatten(0, 1))
            predicted = self.network(modulated, proposals)
        return {"iou": 10 * (predicted - (2 * corner_overlap(proposals, truth[:, None]) - 1)).square().mean()}
