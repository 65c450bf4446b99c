"""How far the whole view has moved since the target was last seen."""

from __future__ import annotations

import cv2
import numpy as np

from divtrack_ros.geometry import Box
from divtrack_ros.images import Image, Picture

_SIDES = (128, 96)
_TAPER = cv2.createHanningWindow(_SIDES, cv2.CV_32F) ** 0.5
_LEAST_RESPONSE = 0.12  # unrelated pictures stay below this


def _tapered(thumbnail: Image) -> Image:
    grey = cv2.cvtColor(thumbnail, cv2.COLOR_BGR2GRAY).astype(np.float32)
    return np.asarray((grey - grey.mean()) * _TAPER)


class View:
    """A small picture of the whole scene, and where the target was in it."""

    def __init__(self, picture: Picture, box: Box) -> None:
        self._thumbnail = picture.thumbnail(*_SIDES)
        self._box = box.rescaled(_SIDES[0] / picture.width, _SIDES[1] / picture.height)

    def carried_box(self, picture: Picture) -> Box | None:
        """That place in this picture, by phase correlation. None if it is out of view, or the scene is another."""
        (x, y), response = cv2.phaseCorrelate(_tapered(self._thumbnail), _tapered(picture.thumbnail(*_SIDES)))
        box = self._box._replace(left=self._box.left + x, top=self._box.top + y)
        if response > _LEAST_RESPONSE and box.clipped(*_SIDES).size > box.size / 2:
            return box.rescaled(picture.width / _SIDES[0], picture.height / _SIDES[1])
        return None
