"""Where to look for a lost target. Each frame affords one extra search crop, however large the image is."""

from __future__ import annotations

import math
from collections import deque

import cv2
import numpy as np

from divtrack_ros.geometry import CROP_SIDE, TARGET_SIZE, Box, Window
from divtrack_ros.images import Picture

_TILE_STEP = 0.7 * CROP_SIDE / TARGET_SIZE  # in target sizes; neighbouring crops overlap
_THUMBNAIL_SIZE = 10.0
_MAX_SURVEY_PIXELS = 240 * 135
_HINTS = 2


class Sweep:
    """Alternates between places whose colours match the target and a scan outward from where it was lost."""

    def __init__(self, picture: Picture, box: Box) -> None:
        self.remember(picture, box)
        self.reset()

    def remember(self, picture: Picture, box: Box) -> None:
        scale = box.size / (4 * _THUMBNAIL_SIZE)
        columns, rows = (max(round(side / scale), 1) for side in (box.width, box.height))
        self._likeness = picture.crop(Window(box.left, box.top, scale, columns, rows))

    def reset(self) -> None:
        self._queue: deque[Box] = deque()
        self._tried: deque[Box] = deque(maxlen=4 * _HINTS)
        self._tiles_done = self._surveys = 0

    def next_place(self, picture: Picture, last: Box) -> Box:
        if not self._queue:
            self._queue.extend([*self._hints(picture, last), self._next_tile(picture, last)])
        return self._queue.popleft()

    def look_again(self, place: Box) -> None:
        self._queue.appendleft(place)

    def _next_tile(self, picture: Picture, last: Box) -> Box:
        axes = []
        for extent in (picture.width, picture.height):
            count = min(math.ceil(extent / (_TILE_STEP * last.size)), 100)
            axes.append((np.arange(count) + 0.5) * extent / count)
        centres = np.stack(np.meshgrid(*axes), -1).reshape(-1, 2)
        order = np.argsort(np.hypot(*(centres - last.centre).T), kind="stable")
        laps, index = divmod(self._tiles_done, len(centres))
        self._tiles_done += 1
        # It may have come nearer or gone further while it was away.
        return last.moved_to(*centres[order[index]].tolist()).grown((1.0, 1.5, 0.7)[laps % 3])

    def _hints(self, picture: Picture, last: Box) -> list[Box]:
        # Every other survey is a close one: seen whole, a large image leaves a small target no pixels.
        self._surveys += 1
        finest = last.size / _THUMBNAIL_SIZE
        area = Box(0, 0, picture.width, picture.height)
        if self._surveys % 2:
            reach = finest * math.sqrt(_MAX_SURVEY_PIXELS) * (1, 2)[self._surveys // 2 % 2]
            area = Box.around(*last.centre, reach, reach).clipped(picture.width, picture.height)
        scale = max(finest, area.size / math.sqrt(_MAX_SURVEY_PIXELS))
        width, height = (max(round(side / scale), 2) for side in (last.width, last.height))
        columns, rows = max(round(area.width / scale), width), max(round(area.height / scale), height)
        window = Window(area.left, area.top, scale, columns, rows)
        likeness = cv2.resize(self._likeness, (width, height), interpolation=cv2.INTER_AREA)
        distance = cv2.matchTemplate(picture.crop(window), likeness, cv2.TM_SQDIFF)

        def exclude(place: Box) -> None:
            distance[Box.around(*window.to_crop(place)[:2], 2 * width, 2 * height).pixels()] = np.inf

        for place in (last, *self._tried):
            exclude(place)
        hints = []
        for _ in range(_HINTS):
            row, column = divmod(int(distance.argmin()), distance.shape[1])
            hints.append(last.moved_to(*window.to_image(Box(column, row, width, height)).centre))
            exclude(hints[-1])
        self._tried.extend(hints)
        return hints
