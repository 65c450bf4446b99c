"""The IoU predictor while it tracks. Boxes here are in crop pixels."""

from __future__ import annotations

from torch import Tensor

from divtrack_ros.geometry import Box
from divtrack_ros.networks.backbones import Features
from divtrack_ros.networks.box_estimator import from_grid, grid_region, sample_grid, to_grid
from divtrack_ros.networks.iou_predictor import IouPredictor


class IouBoxes:
    """For one target. As in the paper, the first frame is its only reference."""

    def __init__(self, predictor: IouPredictor, features: Features, box: Box) -> None:
        self._predictor = predictor
        embedded = self._embed(features, box)
        self._modulation = predictor.modulation(embedded, embedded.new_tensor([to_grid(box, box)]))

    def estimate(self, features: Features, proposal: Box) -> Box:
        modulated = self._predictor.modulated(self._embed(features, proposal), self._modulation)
        return from_grid(self._predictor.refine(modulated).tolist(), proposal)

    def _embed(self, features: Features, proposal: Box) -> Tensor:
        return self._predictor.embed(sample_grid(features, grid_region(proposal).to(features[0].device)))
