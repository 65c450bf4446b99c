"""The scene as it was when the target was last seen: how far the camera has moved since, and what else was there."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from divtrack_ros.geometry import Box
from divtrack_ros.images import Image, Picture

_SIDES = (128, 96)
_TAPER = cv2.createHanningWindow(_SIDES, cv2.CV_32F) ** 0.5
_LEAST_RESPONSE = 0.12  # unrelated pictures stay below this
_LEAST_PATCH = 3.0
_BYSTANDER_REACH = 3.0  # in its own sides
_BYSTANDER_ERROR = 0.3  # as a share of its variance


def _tapered(thumbnail: Image) -> Image:
    grey = cv2.cvtColor(thumbnail, cv2.COLOR_BGR2GRAY).astype(np.float32)
    return np.asarray((grey - grey.mean()) * _TAPER)


class View:
    """A small picture of the whole scene, and where the target was in it."""

    def __init__(self, picture: Picture, box: Box) -> None:
        self.thumbnail = picture.thumbnail(*_SIDES)
        self.box = box.rescaled(_SIDES[0] / picture.width, _SIDES[1] / picture.height)

    def motion_to(self, picture: Picture) -> Motion | None:
        """By phase correlation. None if the scene is another."""
        now = picture.thumbnail(*_SIDES)
        (x, y), response = cv2.phaseCorrelate(_tapered(self.thumbnail), _tapered(now))
        scale = (picture.width / _SIDES[0], picture.height / _SIDES[1])
        return Motion(self, now, x, y, scale) if response > _LEAST_RESPONSE else None


class Motion(NamedTuple):
    then: View
    now: Image
    x: float
    y: float
    """In pixels of the thumbnails."""
    scale: tuple[float, float]

    def carried_box(self) -> Box | None:
        """The target's old place in the present picture. None if that is out of view."""
        box = self.then.box.shifted(self.x, self.y)
        return box.rescaled(*self.scale) if box.clipped(*_SIDES).size > box.size / 2 else None

    def was_bystander(self, found: Box) -> bool:
        """Whether the thing in this box already stood there, or nearby, while the target was somewhere else."""
        box = found.rescaled(1 / self.scale[0], 1 / self.scale[1])
        place = box.shifted(-self.x, -self.y)
        # Smoothing makes up for shifts of less than a pixel.
        then, now = (cv2.GaussianBlur(thumbnail, (3, 3), 0) for thumbnail in (self.then.thumbnail, self.now))
        region = place.grown(_BYSTANDER_REACH).clipped(*_SIDES)
        patch, around = now[box.pixels()], then[region.pixels()]
        if box.size < _LEAST_PATCH or not patch.size or np.less(around.shape, patch.shape).any():
            return False
        error, _, (left, top), _ = cv2.minMaxLoc(cv2.matchTemplate(around, patch, cv2.TM_SQDIFF))
        match = box._replace(left=int(region.left) + left, top=int(region.top) + top)
        is_apart = math.dist(match.centre, self.then.box.centre) > self.then.box.size
        return is_apart and error < _BYSTANDER_ERROR * float(np.square(patch - patch.mean((0, 1))).sum())
