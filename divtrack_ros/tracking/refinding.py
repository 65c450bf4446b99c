"""Whether something far from a lost target's last place is that target."""

from __future__ import annotations

import math

from divtrack_ros.geometry import Box
from divtrack_ros.images import Picture
from divtrack_ros.tracking.camera_motion import View
from divtrack_ros.tracking.candidates import Expectation
from divtrack_ros.tracking.confidence import probability
from divtrack_ros.tracking.redetection import Sweep
from divtrack_ros.tracking.search import Searcher, Sighting
from divtrack_ros.tracking.survey import Likeness

_REFOUND_EVIDENCE = 2.4  # in log odds
_VOUCHING_WORTH, _ENOUGH_VOUCHING = 0.55, 5.0
_CARRIED_WORTH = 1.0
_USUAL_TINT_CHANGE, _OTHER_TINT_COST = 0.12, 35.0  # in 30 frames, 19 of 20 real targets change by about this or less
_HINT_VISIBILITY = 0.3
_OTHER_SIZE = 0.12  # in logarithms
_RESIZED_SCORE, _RESIZED_PRESENCE = 0.35, 1.0
_OVERSHOOT = 1.5  # the box estimator stays close to the size that it is given


class Refinder:
    """Knows the target and the scene as they were at one trusted moment."""

    def __init__(self, searcher: Searcher, picture: Picture, box: Box) -> None:
        self._searcher, self._likeness, self._view = searcher, Likeness(picture, box), View(picture, box)
        self._sweep: Sweep | None = None

    def end_search(self) -> None:
        self._sweep = None

    def search(self, picture: Picture, expected: Expectation) -> Sighting | None:
        """The target, if one more crop shows it."""
        sweep = self._sweep = self._sweep or Sweep(self._likeness, self._searcher.screen, picture, expected.box)
        motion = self._view.motion_to(picture)
        carried = motion.carried_box() if motion else None
        place = sweep.next_place(picture, carried)
        if place is None:
            return None
        expected = Expectation(place) if place is carried else expected._replace(lost=True)
        seen = self._searcher.look(picture, place, expected)
        # Somewhere in a whole image there is always something similar, so a far sighting must be very good.
        vouching = _VOUCHING_WORTH * min(max(seen.signs.first_presence, -1), _ENOUGH_VOUCHING)
        other_tint = max(self._likeness.tint_distance(Likeness(picture, seen.box)) - _USUAL_TINT_CHANGE, 0)
        needed = _REFOUND_EVIDENCE - vouching - _CARRIED_WORTH * (place is carried) + _OTHER_TINT_COST * other_tint
        if seen.visibility >= probability(needed):
            return None if motion and motion.was_bystander(seen.box) else seen
        # It may have come nearer or gone further while it was hidden.
        resized = abs(math.log(seen.box.size / place.size)) > _OTHER_SIZE
        if resized and seen.signs.score > _RESIZED_SCORE and seen.signs.first_presence > _RESIZED_PRESENCE:
            sweep.look_again(place.blended(seen.box, _OVERSHOOT).confined(picture.width, picture.height))
        elif seen.visibility >= _HINT_VISIBILITY and math.dist(seen.box.centre, place.centre) > 0.5 * place.size:
            sweep.look_again(place.moved_to(*seen.box.centre))
        return None
