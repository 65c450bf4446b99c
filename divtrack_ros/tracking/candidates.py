"""What a peak of the score map is worth, given what the last frame suggests."""

from __future__ import annotations

import math
from typing import NamedTuple

from divtrack_ros.geometry import Box, Window
from divtrack_ros.tracking.peaks import Peak

Point = tuple[float, float]
_NEARNESS = 0.4  # the share of a peak's worth that depends on its being near
_LOOK_ALIKE_DISCOUNT = 0.6


class Expectation(NamedTuple):
    box: Box
    look_alikes: tuple[Point, ...] = ()
    lost: bool = False
    unsettled: int = 0
    """For how many more frames it is open which of the peaks is the target."""

    def is_look_alike(self, point: Point) -> bool:
        distance = min((math.dist(point, other) for other in self.look_alikes), default=math.inf)
        return distance < min(0.6 * self.box.size, math.dist(point, self.box.centre))


class Candidate(NamedTuple):
    peak: Peak
    point: Point
    """In image pixels."""
    jump: float
    score: float
    worth: float
    is_look_alike: bool

    @classmethod
    def at(cls, peak: Peak, window: Window, expected: Expectation) -> Candidate:
        point = window.to_image(Box(peak.x, peak.y, 0, 0)).centre
        jump = math.dist(point, expected.box.centre) / expected.box.size
        is_look_alike = expected.is_look_alike(point)
        score = max(peak.score, 1e-3) * (_LOOK_ALIKE_DISCOUNT if is_look_alike else 1)
        nearness = 1 if expected.lost else 1 - _NEARNESS + _NEARNESS * math.exp(-jump * jump)
        return cls(peak, point, jump, score, score * nearness, is_look_alike)
