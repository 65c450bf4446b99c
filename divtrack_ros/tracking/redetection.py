"""Where to look for a lost target. Each frame affords one extra search crop, however large the image is."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from divtrack_ros.geometry import CROP_SIDE, TARGET_SIZE, Box
from divtrack_ros.images import Picture
from divtrack_ros.tracking.mosaic import Mosaic
from divtrack_ros.tracking.survey import REACH, Likeness

_TILE_STEP = 0.7 * CROP_SIDE / TARGET_SIZE  # in target sizes; neighbouring crops overlap
_SURVEYS_PER_TILE = 3
_SURVEY_ZOOMS = (1.0, 1.0, 1.8, 1.0, 0.6)  # the size looked for, lap by lap
_PROMISING_SCORE = 0.25
_RETRY_FRAMES = 6
Screen = Callable[[Picture, Mosaic, list[Box]], list[float]]
"""The appearance model's score for each place."""


def _tiles(picture: Picture, last: Box, step: float) -> list[Box]:
    """Areas of at most `step` target sizes that cover the image, the nearest first."""
    columns, rows = (min(math.ceil(extent / (step * last.size)), 100) for extent in (picture.width, picture.height))
    width, height = picture.width / columns, picture.height / rows
    centres = (np.indices((columns, rows)).reshape(2, -1).T + 0.5) * (width, height)
    order = np.argsort(np.hypot(*(centres - last.centre).T), kind="stable")
    return [Box.around(x, y, width, height) for x, y in centres[order].tolist()]


class Sweep:
    """One search. Coarse surveys name places, a mosaic of them is scored, and the best gets a full look.

    In between, full looks scan outward from where the target was lost, for one whose colours or size have changed.
    """

    def __init__(self, likeness: Likeness, screen: Screen, picture: Picture, last: Box) -> None:
        self._likeness, self._screen, self._last = likeness, screen, last
        self._tiles = _tiles(picture, last, _TILE_STEP)
        self._areas = _tiles(picture, last, 1.3 * REACH)
        if self._areas[1:]:  # a small target is more often near than in any one far area
            near = Box.around(*last.centre, *[REACH * last.size] * 2).clipped(picture.width, picture.height)
            self._areas = [area for index, far in enumerate(self._areas) for area in (near, far)[index % 3 > 0 :]]
        self._promising: Box | None = None
        self._tried: deque[Box | None] = deque(maxlen=_RETRY_FRAMES)
        self._turns = 0

    def next_place(self, picture: Picture, carried: Box | None) -> Box | None:
        """A place for a full look, or None if the frame's crop was spent on a mosaic.

        `carried` is where the camera's motion has taken the last box.
        """
        place: Box | None
        if carried and self._is_new(carried):
            place = carried
        elif self._promising:
            place, self._promising = self._promising, None
        else:
            place = self._take_turn(picture)
        self._tried.append(place)
        return place

    def look_again(self, place: Box) -> None:
        self._promising = self._promising or place

    def _is_new(self, place: Box) -> bool:
        return not any(
            math.dist(place.centre, old.centre) <= 0.7 * place.size and 0.75 < place.size / old.size < 1 / 0.75
            for old in (self._last, *self._tried)
            if old
        )

    def _take_turn(self, picture: Picture) -> Box | None:
        cycles, phase = divmod(self._turns, _SURVEYS_PER_TILE + 1)
        self._turns += 1
        if phase == _SURVEYS_PER_TILE:
            laps, index = divmod(cycles, len(self._tiles))
            return self._last.moved_to(*self._tiles[index].centre).grown((1.0, 1.5, 0.7)[laps % 3])
        laps, index = divmod(cycles * _SURVEYS_PER_TILE + phase, len(self._areas))
        shape, mosaic = self._last.grown(_SURVEY_ZOOMS[laps % len(_SURVEY_ZOOMS)]), Mosaic(self._last)
        places = self._likeness.best_places(picture, self._areas[index], shape, mosaic.capacity)
        rated = [
            pair for pair in zip(self._screen(picture, mosaic, places), places, strict=False) if self._is_new(pair[1])
        ]
        if rated and max(rated)[0] > _PROMISING_SCORE:
            self._promising = max(rated)[1]
        return None
