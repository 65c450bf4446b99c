"""A coarse search of a large area for the target's colours."""

from __future__ import annotations

import math

import cv2
import numpy as np

from divtrack_ros.geometry import Box, Window
from divtrack_ros.images import Picture

_TARGET_PIXELS = 6.0  # the target's size in a survey
_SURVEY_SIDE = 240
REACH = _SURVEY_SIDE / _TARGET_PIXELS
"""The side of the square that one survey covers, in target sizes."""


class Likeness:
    """The target at a few pixels."""

    def __init__(self, picture: Picture, box: Box) -> None:
        scale = box.size / _TARGET_PIXELS
        columns, rows = (min(max(round(side / scale), 2), _SURVEY_SIDE // 8) for side in (box.width, box.height))
        x, y = box.centre
        self._pixels = picture.crop(Window(x - scale * columns / 2, y - scale * rows / 2, scale, columns, rows))

    def best_places(self, picture: Picture, area: Box, shape: Box, count: int) -> list[Box]:
        """Boxes of that shape, apart from each other and best first."""
        scale, (height, width) = shape.size / _TARGET_PIXELS, self._pixels.shape[:2]
        window = Window(area.left, area.top, scale, math.ceil(area.width / scale), math.ceil(area.height / scale))
        # A weighted sum of squared differences: the box's rim is mostly scenery, which will have changed.
        weights = np.outer(np.hanning(height + 2)[1:-1], np.hanning(width + 2)[1:-1]).astype(np.float32) ** 0.5
        planes = [plane.astype(np.float32) for plane in cv2.split(picture.crop(window))]
        distance = cv2.filter2D(np.sum(np.square(planes), 0), -1, weights)
        for plane, colour in zip(planes, cv2.split(self._pixels), strict=True):
            distance = distance - cv2.filter2D(plane, -1, 2 * weights * colour)
        places: list[Box] = []
        for _ in range(count):
            row, column = divmod(int(distance.argmin()), window.columns)
            if places and distance[row, column] == np.inf:
                break
            distance[Box.around(column, row, 1.5 * width, 1.5 * height).pixels()] = np.inf
            found = Box(column - width // 2, row - height // 2, width, height)
            places.append(shape.moved_to(*window.to_image(found).centre))
        return places
