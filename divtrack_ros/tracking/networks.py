"""The networks of one tracker, loaded once and shared by all its targets."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from torch import Tensor, nn

from divtrack_ros.config import TRACKERS, TrackerSettings
from divtrack_ros.det.online import Det
from divtrack_ros.geometry import CENTRED, CROP_SIDE, Box
from divtrack_ros.images import Image
from divtrack_ros.jonf.online import Jonf
from divtrack_ros.networks.backbones import Features, load_backbone
from divtrack_ros.networks.box_estimator import BoxEstimator
from divtrack_ros.networks.iou_predictor import IouPredictor
from divtrack_ros.networks.score_maps import stack_levels
from divtrack_ros.networks.weights import load_trained
from divtrack_ros.runtime.engine import Engine
from divtrack_ros.runtime.quantisation import calibration_crops
from divtrack_ros.tracking.appearance import AppearanceModel
from divtrack_ros.tracking.backdrop import Backdrop
from divtrack_ros.tracking.corner_boxes import CornerBoxes
from divtrack_ros.tracking.one_pass import OnePass

_LITE_STRIDE = 3


class _Stacking(nn.Module):
    def forward(self, *features: Tensor) -> tuple[Tensor, ...]:
        return (stack_levels(features),)


class Networks:
    def __init__(self, settings: TrackerSettings) -> None:
        self.engine = engine = Engine(settings.device, settings.threads, settings.fast)
        backbone, folder = TRACKERS[settings.tracker], settings.weights_folder
        estimator = load_trained(BoxEstimator, f"{backbone}-box", folder)
        trunk = load_backbone(backbone, folder)
        self._backbone = engine.backbone(trunk)
        example = self._backbone(np.zeros((CROP_SIDE, CROP_SIDE, 3), np.uint8))
        self._stack = engine.compile(_Stacking(), example)
        self.boxes = CornerBoxes(estimator, engine, lambda: (features for features, _ in self._samples()))
        self.stride = _LITE_STRIDE if settings.tracker == "det-lite" else 1
        """Frames between measuring and between learning, which beside a tiny backbone would take half the time."""
        self.glances = settings.glances and engine.bound_by_arithmetic and settings.box_estimator != "scales"
        """The scale search compares crops, so each must be whole."""
        self.iou_predictor = None
        if settings.box_estimator == "iou":
            self.iou_predictor = load_trained(IouPredictor, f"{backbone}-iou", folder).to(engine.device)
        self.appearance: AppearanceModel
        self.one_pass = None
        if settings.tracker.startswith("jonf"):
            self.appearance = Jonf(settings, engine)
        else:
            self.appearance = det = Det(settings, engine, lambda: (stacked for _, stacked in self._samples()))
            if engine.bound_by_launches and settings.box_estimator != "scales":
                self.one_pass = OnePass(engine, trunk, det, self.boxes, example)

    def extract(self, crop: Image, backdrop: Backdrop | None = None, box: Box = CENTRED) -> tuple[Features, Tensor]:
        """The backbone's levels, and their stack on the score grid. With a backdrop, from a glance at `box`."""
        features = backdrop.refreshed(self._backbone, crop, box) if backdrop else self._backbone(crop)
        return features, self._stack(*features)[0]

    def _samples(self) -> Iterator[tuple[Features, Tensor]]:
        return map(self.extract, calibration_crops())
