"""One target's life: where to search, whether to believe what was found, and when to learn."""

from __future__ import annotations

import math
from collections.abc import Callable

from divtrack_ros.config import TrackerSettings
from divtrack_ros.geometry import Box
from divtrack_ros.images import Picture
from divtrack_ros.results import Result, State
from divtrack_ros.tracking.confidence import identity
from divtrack_ros.tracking.networks import Networks
from divtrack_ros.tracking.redetection import Sweep
from divtrack_ros.tracking.references import TRUSTED_PRESENCE
from divtrack_ros.tracking.search import Expectation, Searcher, Sighting

_MIN_SIDE = 4.0
_REPORTED_SHARE = 0.5  # the reported size lies this far from the damped one toward the estimate
_LARGE_LAG = 0.15
_LEARN_VISIBILITY = 0.7
_AMBIGUOUS_RIVAL = 0.8
_REFOUND_VISIBILITY = 0.95
_VOUCHED_VISIBILITY = 0.8  # enough when the first frame recognises it too
_HINT_VISIBILITY = 0.3


class Target:
    _expected: Expectation

    def __init__(self, networks: Networks, settings: TrackerSettings, picture: Picture, box: Box) -> None:
        self._searcher = Searcher(networks, settings, picture, box)
        self._sweep = Sweep(picture, box)
        self._size_lag = 0.0
        self._settle(picture, box, Expectation(box))

    def correct(self, picture: Picture, box: Box) -> None:
        self._searcher.correct(picture, box)
        self._sweep.remember(picture, box)
        self._settle(picture, box, Expectation(box))

    def update(self, picture: Picture, settings: TrackerSettings, on_result: Callable[[Result], None]) -> Result:
        self._follow_resolution(picture)
        seen = self._searcher.look(picture, self._expected.box, self._expected)
        if _confidence(seen) < settings.lost_confidence and settings.redetect:
            seen = self._redetect(picture) or seen
        confidence = _confidence(seen)
        if confidence < settings.lost_confidence:
            look_alike = seen.box.centre if self._expected.is_look_alike(seen.box.centre) else seen.look_alike
            self._expected = Expectation(self._expected.box, look_alike, lost=True)
            state = State.LOST
        else:
            self._accept(seen, picture, settings)
            state = State.TRACKING if confidence >= settings.tracking_confidence else State.UNCERTAIN
        result = Result(self._box, confidence, state, seen.response)
        on_result(result)
        if state is not State.LOST and seen.visibility >= _LEARN_VISIBILITY and seen.signs.rival < _AMBIGUOUS_RIVAL:
            self._searcher.learn(seen, self._box, settings)
            self._sweep.remember(picture, self._box)
        return result

    def _settle(self, picture: Picture, box: Box, expected: Expectation) -> None:
        self._box, self._expected, self._image_size = box, expected, (picture.width, picture.height)
        self._sweep.reset()

    def _follow_resolution(self, picture: Picture) -> None:
        width, height = self._image_size
        if (width, height) != (picture.width, picture.height):
            box = self._box.rescaled(picture.width / width, picture.height / height)
            self._settle(picture, box, Expectation(box))

    def _redetect(self, picture: Picture) -> Sighting | None:
        """Somewhere in a whole image there is always something similar, so a far sighting must be very good."""
        place = self._sweep.next_place(picture, self._expected.box)
        seen = self._searcher.look(picture, place, self._expected._replace(lost=True))
        if seen.visibility >= (
            _VOUCHED_VISIBILITY if seen.signs.first_presence >= TRUSTED_PRESENCE else _REFOUND_VISIBILITY
        ):
            return seen
        if seen.visibility >= _HINT_VISIBILITY and math.dist(seen.box.centre, place.centre) > 0.5 * place.size:
            self._sweep.look_again(place.moved_to(*seen.box.centre))
        return None

    def _accept(self, seen: Sighting, picture: Picture, settings: TrackerSettings) -> None:
        # An undamped size feeds its own errors back, and a half-hidden target gives the worst ones.
        # But an error that keeps its sign is no noise: the target is coming or going.
        self._size_lag += 0.3 * (math.log(seen.box.size / self._expected.box.size) - self._size_lag)
        rate = settings.size_rate * seen.visibility**2 * min(1 + (self._size_lag / _LARGE_LAG) ** 2, 4)
        damped = _bounded(_blend(self._expected.box, seen.box, min(rate, 1)), picture)
        box = _bounded(_blend(damped, seen.box, _REPORTED_SHARE), picture)
        self._settle(picture, box, Expectation(damped, seen.look_alike))


def _confidence(seen: Sighting) -> float:
    return seen.visibility * identity(seen.signs)


def _bounded(box: Box, picture: Picture) -> Box:
    """Centred inside the image, and neither larger than it nor vanishing."""
    (x, y), width, height = box.centre, picture.width, picture.height
    sides = min(max(box.width, _MIN_SIDE), width), min(max(box.height, _MIN_SIDE), height)
    return Box.around(min(max(x, 0), width), min(max(y, 0), height), *sides)


def _blend(old: Box, new: Box, rate: float) -> Box:
    """At the new centre, with each side moved part of the way (in logarithms)."""
    return Box.around(*new.centre, *(a * (b / a) ** rate for a, b in zip(old[2:], new[2:], strict=True)))
