"""Saving two thirds of the backbone: only the part of a crop around the target gets fresh features."""

from __future__ import annotations

from typing import NamedTuple

from divtrack_ros.geometry import CROP_SIDE, Box
from divtrack_ros.images import Image
from divtrack_ros.networks.backbones import STRIDES, Features
from divtrack_ros.networks.score_maps import CELL
from divtrack_ros.runtime.engine import Extractor

_MARGIN = 36  # in crop pixels, on each side of the target


def _cells_around(box: Box) -> Box:
    """Whole cells of the score map, in crop pixels: the box and its margin."""
    edges = Box.around(*box.centre, box.width + 2 * _MARGIN, box.height + 2 * _MARGIN).corners
    return Box.from_corners(*(CELL * round(edge / CELL) for edge in edges)).clipped(CROP_SIDE, CROP_SIDE)


class Backdrop(NamedTuple):
    """The features of a recent calm crop. Its rim showed nothing like the target, and stands in for the present one."""

    features: Features
    glances: int
    """How many it may serve."""

    def spent(self) -> Backdrop:
        return self._replace(glances=self.glances - 1)

    def refreshed(self, backbone: Extractor, crop: Image, box: Box) -> Features:
        """The features, overwritten around the target's box in the crop."""
        middle = _cells_around(box)
        for level, fresh, stride in zip(self.features, backbone(crop[middle.pixels()]), STRIDES, strict=True):
            level[0][middle.rescaled(1 / stride, 1 / stride).pixels()] = fresh[0]
        return self.features
