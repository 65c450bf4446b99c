"""When a glance at the middle of the crop is enough, and when the whole crop must be seen."""

from __future__ import annotations

from divtrack_ros.images import Picture
from divtrack_ros.tracking.backdrop import Backdrop
from divtrack_ros.tracking.candidates import Expectation
from divtrack_ros.tracking.search import Searcher, Sighting

GLANCES_IN_A_ROW = 13
"""Then the whole crop is seen again, or the heads would never learn the look-alikes that come near."""
_LEAST_VISIBILITY = 0.9
_LEAST_SCORE = 0.8  # a fading peak is the first sign that the heads need all they can learn
_MOST_RIVAL = 0.4
_MOST_JUMP = 0.3


def _is_calm(seen: Sighting) -> bool:
    is_clear = seen.visibility > _LEAST_VISIBILITY and seen.signs.score > _LEAST_SCORE
    return is_clear and seen.signs.rival < _MOST_RIVAL and seen.signs.jump < _MOST_JUMP


class Glancer:
    def __init__(self, searcher: Searcher, may_glance: bool) -> None:
        self._searcher, self._may_glance = searcher, may_glance
        self._backdrop: Backdrop | None = None

    @property
    def has_little_to_teach(self) -> bool:
        """True of every second calm frame, the slow whole look among them."""
        return self._backdrop is not None and (GLANCES_IN_A_ROW - self._backdrop.glances) % 2 == 0

    def forget(self) -> None:
        self._backdrop = None

    def follow(self, picture: Picture, expected: Expectation) -> Sighting:
        """Search where the target is expected. A glance is believed only if it shows no doubt at all."""
        backdrop, self._backdrop = self._backdrop, None
        if expected.lost or expected.unsettled or not self._may_glance:
            return self._searcher.look(picture, expected.box, expected)
        if backdrop and backdrop.glances:
            seen = self._searcher.look(picture, expected.box, expected, backdrop)
            if _is_calm(seen):
                self._backdrop = backdrop.spent()
                return seen
            backdrop = None
            self._searcher.stop_coasting()
        seen = self._searcher.look(picture, expected.box, expected)
        if _is_calm(seen):
            self._backdrop = Backdrop(seen.features, GLANCES_IN_A_ROW if backdrop else 0)  # doubt comes in runs
        return seen
