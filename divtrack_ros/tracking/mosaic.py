"""Several small places in one search crop, so that one pass of the networks rates them all."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from divtrack_ros.geometry import CROP_SIDE, Box, Window
from divtrack_ros.images import Image, Picture
from divtrack_ros.networks.score_maps import CELL, MAP_SIDE

_LEAST_CELLS = 5


class Mosaic:
    def __init__(self, shape: Box) -> None:
        sides = Window.around(shape).to_crop(shape)[2:]
        self._columns, self._rows = (min(max(math.ceil(1.2 * side / CELL), _LEAST_CELLS), MAP_SIDE) for side in sides)
        self._slots = [
            Box(left, top, self._columns, self._rows)
            for top in range(0, MAP_SIDE - self._rows + 1, self._rows)
            for left in range(0, MAP_SIDE - self._columns + 1, self._columns)
        ]
        self.capacity = len(self._slots)

    def crop(self, picture: Picture, places: list[Box]) -> Image:
        tiles = [picture.crop(Window.around(place, CELL * self._columns, CELL * self._rows)) for place in places]
        mosaic = np.full((CROP_SIDE, CROP_SIDE, 3), tiles[0][0, 0])
        for slot, tile in zip(self._slots, tiles, strict=False):
            mosaic[slot.rescaled(CELL, CELL).pixels()] = tile
        return mosaic

    def ratings(self, scores: NDArray[np.float32]) -> list[float]:
        return [float(scores[slot.pixels()].max()) for slot in self._slots]
