"""Several small places in one search crop, so that one pass of the networks rates them all."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from divtrack_ros.geometry import CROP_SIDE, TARGET_SIZE, Box, Window
from divtrack_ros.images import Image, Picture
from divtrack_ros.networks.score_maps import CELL

_CONTEXT = 1.2


class Mosaic:
    def __init__(self, shape: Box) -> None:
        sides = Window.around(shape).to_crop(shape)[2:]
        columns, rows = (max(int(CROP_SIDE / (_CONTEXT * max(side, TARGET_SIZE))), 1) for side in sides)
        self._width, self._height = width, height = CROP_SIDE // columns, CROP_SIDE // rows
        self._slots = [Box(x * width, y * height, width, height) for y in range(rows) for x in range(columns)]
        self.capacity = len(self._slots)

    def crop(self, picture: Picture, places: list[Box]) -> Image:
        tiles = [picture.crop(Window.around(place, self._width, self._height)) for place in places]
        mosaic = np.full((CROP_SIDE, CROP_SIDE, 3), tiles[0][0, 0])
        for slot, tile in zip(self._slots, tiles, strict=False):
            mosaic[slot.pixels()] = tile
        return mosaic

    def ratings(self, scores: NDArray[np.float32]) -> list[float]:
        return [float(scores[slot.grown(0.7).rescaled(1 / CELL, 1 / CELL).pixels()].max()) for slot in self._slots]
