"""A coarse search of a large area for the target's pattern and colour."""

from __future__ import annotations

import math

import cv2
import numpy as np

from divtrack_ros.geometry import Box, Window
from divtrack_ros.images import Image, Picture

_TARGET_PIXELS = 6.0  # the target's size in a survey
_SURVEY_SIDE = 240
_COLOUR_WORTH = 0.15
_NOISE_LEVEL = 10  # what is this dark has no tint
REACH = _SURVEY_SIDE / _TARGET_PIXELS
"""The side of the square that one survey covers, in target sizes."""


class Likeness:
    """The target at a few pixels."""

    def __init__(self, picture: Picture, box: Box) -> None:
        scale = box.size / _TARGET_PIXELS
        columns, rows = (min(max(round(side / scale), 2), _SURVEY_SIDE // 8) for side in (box.width, box.height))
        x, y = box.centre
        self._pixels = picture.crop(Window(x - scale * columns / 2, y - scale * rows / 2, scale, columns, rows))

    def tint_distance(self, other: Likeness) -> float:
        """Between the mean colours, whatever their brightness: from 0 to 2."""
        return float(np.abs(self._tint() - other._tint()).sum())

    def _weights(self) -> Image:
        """The box's rim is mostly scenery, which will have changed."""
        weights = np.outer(*(np.hanning(side + 2)[1:-1] for side in self._pixels.shape[:2])).astype(np.float32) ** 0.5
        return np.asarray(weights / weights.sum())

    def _tint(self) -> Image:
        colour = np.tensordot(self._weights(), self._pixels, 2) + _NOISE_LEVEL
        return np.asarray(colour / colour.sum())

    def best_places(self, picture: Picture, area: Box, shape: Box, count: int) -> list[Box]:
        """Boxes of that shape, apart from each other and best first."""
        scale, (height, width) = shape.size / _TARGET_PIXELS, self._pixels.shape[:2]
        window = Window(area.left, area.top, scale, math.ceil(area.width / scale), math.ceil(area.height / scale))
        distance = self._distances(picture.crop(window).astype(np.float32))
        places: list[Box] = []
        for _ in range(count):
            row, column = divmod(int(distance.argmin()), window.columns)
            if places and distance[row, column] == np.inf:
                break
            distance[Box.around(column, row, 1.5 * width, 1.5 * height).pixels()] = np.inf
            found = Box(column - width // 2, row - height // 2, width, height)
            places.append(shape.moved_to(*window.to_image(found).centre))
        return places

    def _distances(self, survey: Image) -> Image:
        """At each pixel: minus the normalised correlation, which survives a change of light, plus the colour error."""
        weights = self._weights()
        colour = np.tensordot(weights, self._pixels, 2)
        pattern = self._pixels - colour
        contrast = float(np.tensordot(weights, pattern**2, 2).sum()) + 1
        planes = np.array(cv2.split(survey))
        means = np.array([cv2.filter2D(plane, -1, weights) for plane in planes])
        variance = np.maximum(cv2.filter2D((planes**2).sum(0), -1, weights) - (means**2).sum(0), 0)
        covariance = sum(cv2.filter2D(plane, -1, weights * pattern[..., index]) for index, plane in enumerate(planes))
        colour_error = ((means - colour[:, None, None]) ** 2).sum(0) / contrast
        return np.asarray(_COLOUR_WORTH * colour_error - covariance / np.sqrt((variance + 0.1 * contrast) * contrast))
