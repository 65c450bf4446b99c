"""One target's life: where to search, whether to believe what was found, and when to learn."""

from __future__ import annotations

import math
from collections.abc import Callable

from divtrack_ros.config import TrackerSettings
from divtrack_ros.geometry import Box
from divtrack_ros.images import Picture
from divtrack_ros.results import Result, State
from divtrack_ros.tracking.camera_motion import View
from divtrack_ros.tracking.candidates import Expectation
from divtrack_ros.tracking.confidence import identity, probability
from divtrack_ros.tracking.networks import Networks
from divtrack_ros.tracking.redetection import Sweep
from divtrack_ros.tracking.search import Searcher, Sighting
from divtrack_ros.tracking.survey import Likeness

_MIN_SIDE = 4.0
_REPORTED_SHARE = 0.5  # the reported size lies this far from the damped one toward the estimate
_LARGE_LAG = 0.15
_LEARN_VISIBILITY = 0.7
_AMBIGUOUS_RIVAL = 0.8
_REFOUND_EVIDENCE = 2.4  # in log odds
_VOUCHING_WORTH, _ENOUGH_VOUCHING = 0.55, 5.0
_CARRIED_WORTH = 1.0
_USUAL_COLOUR_FALL, _OTHER_COLOUR_COST = 0.25, 15.0
_HINT_VISIBILITY = 0.3
_SHADOW_SCORE = 0.25
_DOUBT_GAIN, _MOST_DOUBT, _DOUBT_DECAY = 0.5, 2.0, 0.08  # in log odds: a lost frame adds, a clear one takes away


class Target:
    _expected: Expectation
    _sweep: Sweep | None

    def __init__(self, networks: Networks, settings: TrackerSettings, picture: Picture, box: Box) -> None:
        self._searcher = Searcher(networks, settings, picture, box)
        self._thrifty = networks.thrifty
        self._size_lag = self._doubt = 0.0
        self._trusted_frames = 0
        self._note_surroundings(picture, box)
        self._settle(picture, box, Expectation(box))

    def correct(self, picture: Picture, box: Box) -> None:
        self._searcher.correct(picture, box)
        self._doubt = 0.0
        self._note_surroundings(picture, box)
        self._settle(picture, box, Expectation(box))

    def update(self, picture: Picture, settings: TrackerSettings, on_result: Callable[[Result], None]) -> Result:
        self._follow_resolution(picture)
        seen = self._searcher.look(picture, self._expected.box, self._expected)
        confidence = self._confidence(seen)
        if settings.redetect and confidence < settings.lost_confidence and (refound := self._redetect(picture)):
            seen, confidence = refound, self._confidence(refound)
        if confidence < settings.lost_confidence:
            self._lose(seen, picture)
            state = State.LOST
        else:
            self._accept(seen, picture, settings)
            state = State.TRACKING if confidence >= settings.tracking_confidence else State.UNCERTAIN
        result = Result(self._box, confidence, state, seen.response)
        on_result(result)
        trusted = state is State.TRACKING or state is State.UNCERTAIN and not self._doubt
        if trusted and seen.visibility >= _LEARN_VISIBILITY and seen.signs.rival < _AMBIGUOUS_RIVAL:
            self._learn(seen, picture, settings)
        return result

    def _confidence(self, seen: Sighting) -> float:
        """Doubt is a ceiling. As a factor it would also keep a faint target LOST, which is most often there."""
        return min(seen.visibility * identity(seen.signs), identity(seen.signs, self._doubt))

    def _learn(self, seen: Sighting, picture: Picture, settings: TrackerSettings) -> None:
        self._trusted_frames += 1
        if self._trusted_frames % 2:
            self._note_surroundings(picture, self._box)
        if not (self._thrifty and self._trusted_frames % 2):
            self._searcher.learn(seen, self._box, settings)

    def _note_surroundings(self, picture: Picture, box: Box) -> None:
        self._likeness, self._view = Likeness(picture, box), View(picture, box)

    def _settle(self, picture: Picture, box: Box, expected: Expectation) -> None:
        self._box, self._expected, self._image_size = box, expected, (picture.width, picture.height)
        self._sweep = None

    def _lose(self, seen: Sighting, picture: Picture) -> None:
        """A target that turns or blurs leaves a weak peak. The search follows that, though the reported box stays."""
        place, centre = self._expected.box, seen.box.centre
        look_alikes = (centre, *seen.look_alikes) if self._expected.is_look_alike(centre) else seen.look_alikes
        if seen.signs.score > _SHADOW_SCORE and seen.signs.jump < 1:
            place = _bounded(place.moved_to(*centre), picture)
        self._expected = Expectation(place, look_alikes, lost=True)
        self._doubt = min(self._doubt + _DOUBT_GAIN, _MOST_DOUBT)

    def _follow_resolution(self, picture: Picture) -> None:
        width, height = self._image_size
        if (width, height) != (picture.width, picture.height):
            box = self._box.rescaled(picture.width / width, picture.height / height)
            self._searcher.stop_coasting()
            self._settle(picture, box, Expectation(box))

    def _redetect(self, picture: Picture) -> Sighting | None:
        """Somewhere in a whole image there is always something similar, so a far sighting must be very good."""
        self._sweep = self._sweep or Sweep(self._likeness, self._searcher.screen, picture, self._expected.box)
        motion = self._view.motion_to(picture)
        carried = motion.carried_box() if motion else None
        place = self._sweep.next_place(picture, carried)
        if place is None:
            return None
        expected = Expectation(place) if place is carried else self._expected._replace(lost=True)
        seen = self._searcher.look(picture, place, expected)
        vouching = _VOUCHING_WORTH * min(max(seen.signs.first_presence, -1), _ENOUGH_VOUCHING)
        needed = _REFOUND_EVIDENCE - vouching + _OTHER_COLOUR_COST * max(seen.colour_fall - _USUAL_COLOUR_FALL, 0)
        if seen.visibility >= probability(needed - _CARRIED_WORTH * (place is carried)):
            return None if motion and motion.was_bystander(seen.box) else seen
        if seen.visibility >= _HINT_VISIBILITY and math.dist(seen.box.centre, place.centre) > 0.5 * place.size:
            self._sweep.look_again(place.moved_to(*seen.box.centre))
        return None

    def _accept(self, seen: Sighting, picture: Picture, settings: TrackerSettings) -> None:
        self._doubt = max(self._doubt - _DOUBT_DECAY * seen.visibility**4, 0)
        # An undamped size feeds its own errors back, and a half-hidden target gives the worst ones.
        # But an error that keeps its sign is no noise: the target is coming or going.
        self._size_lag += 0.3 * (math.log(seen.box.size / self._expected.box.size) - self._size_lag)
        rate = settings.size_rate * seen.visibility**2 * min(1 + (self._size_lag / _LARGE_LAG) ** 2, 4)
        damped = _bounded(_blend(self._expected.box, seen.box, min(rate, 1)), picture)
        box = _bounded(_blend(damped, seen.box, _REPORTED_SHARE), picture)
        self._settle(picture, box, Expectation(damped, seen.look_alikes))


def _bounded(box: Box, picture: Picture) -> Box:
    """Centred inside the image, and neither larger than it nor vanishing."""
    (x, y), width, height = box.centre, picture.width, picture.height
    sides = min(max(box.width, _MIN_SIDE), width), min(max(box.height, _MIN_SIDE), height)
    return Box.around(min(max(x, 0), width), min(max(y, 0), height), *sides)


def _blend(old: Box, new: Box, rate: float) -> Box:
    """At the new centre, with each side moved part of the way (in logarithms)."""
    return Box.around(*new.centre, *(a * (b / a) ** rate for a, b in zip(old[2:], new[2:], strict=True)))
