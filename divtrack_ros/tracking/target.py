"""One target's life: where to search, whether to believe what was found, and when to learn."""

from __future__ import annotations

import math
from collections.abc import Callable

from divtrack_ros.config import TrackerSettings
from divtrack_ros.geometry import Box
from divtrack_ros.images import Picture
from divtrack_ros.results import Result, State
from divtrack_ros.tracking.candidates import Expectation
from divtrack_ros.tracking.confidence import identity
from divtrack_ros.tracking.doubt import Doubt
from divtrack_ros.tracking.glancing import Glancer
from divtrack_ros.tracking.networks import Networks
from divtrack_ros.tracking.refinding import Refinder
from divtrack_ros.tracking.search import Searcher, Sighting

_REPORTED_SHARE = 0.5  # the reported size lies this far from the damped one toward the estimate
_LARGE_LAG = 0.15
_LEARN_VISIBILITY = 0.7
_AMBIGUOUS_RIVAL = 0.8
_SHAKY_VISIBILITY, _SHAKY_JUMP, _SHAKY_RIVAL, _UNSETTLED_FRAMES = 0.5, 0.6, 0.4, 8
_SHADOW_SCORE, _SHADOW_SIZE_RATE = 0.25, 0.15


class Target:
    _expected: Expectation

    def __init__(self, networks: Networks, settings: TrackerSettings, picture: Picture, box: Box) -> None:
        self._searcher = Searcher(networks, settings, picture, box)
        self._glancer, self._stride = Glancer(self._searcher, networks.glances), networks.stride
        self._size_lag, self._doubt = 0.0, Doubt()
        self._trusted_frames, self._next_lesson = 0, self._stride
        self._refinder = Refinder(self._searcher, picture, box)
        self._settle(picture, box, Expectation(box))

    def correct(self, picture: Picture, box: Box) -> None:
        self._searcher.correct(picture, box)
        self._glancer.forget()
        self._doubt = Doubt()
        self._refinder = Refinder(self._searcher, picture, box)
        self._settle(picture, box, Expectation(box))

    def update(self, picture: Picture, settings: TrackerSettings, on_result: Callable[[Result], None]) -> Result:
        self._follow_resolution(picture)
        seen = self._glancer.follow(picture, self._expected)
        confidence = self._confidence(seen)
        searching = settings.redetect and confidence < settings.lost_confidence
        if searching and (refound := self._refinder.search(picture, self._expected)):
            seen, confidence, self._expected = refound, self._confidence(refound), Expectation(refound.box)
            self._glancer.forget()
        if confidence < settings.lost_confidence:
            self._lose(seen)
            state = State.LOST
        else:
            self._accept(seen, picture, settings)
            state = State.TRACKING if confidence >= settings.tracking_confidence else State.UNCERTAIN
        result = Result(self._box, confidence, state, seen.response)
        on_result(result)
        trusted = state is State.TRACKING or state is State.UNCERTAIN and not self._doubt.after_absence
        if trusted and seen.visibility >= _LEARN_VISIBILITY and seen.signs.rival < _AMBIGUOUS_RIVAL:
            self._learn(seen, picture, settings)
        return result

    def _confidence(self, seen: Sighting) -> float:
        return min(seen.visibility * identity(seen.signs), self._doubt.ceiling(seen.signs))

    def _learn(self, seen: Sighting, picture: Picture, settings: TrackerSettings) -> None:
        self._trusted_frames += 1
        if self._trusted_frames % max(self._stride, 2) == 1:
            self._refinder = Refinder(self._searcher, picture, self._box)
        self._searcher.note(seen, self._box)
        if self._trusted_frames >= self._next_lesson and not self._glancer.has_little_to_teach:
            self._next_lesson = self._trusted_frames + self._stride
            self._searcher.learn(seen, self._box, settings)

    def _settle(self, picture: Picture, box: Box, expected: Expectation) -> None:
        self._box, self._expected, self._image_size = box, expected, (picture.width, picture.height)
        self._refinder.end_search()

    def _lose(self, seen: Sighting) -> None:
        """A target that turns or blurs leaves a weak peak. The search follows that, though the reported box stays."""
        place, centre = self._expected.box, seen.box.centre
        look_alikes = (centre, *seen.look_alikes) if self._expected.is_look_alike(centre) else seen.look_alikes
        if seen.signs.score > _SHADOW_SCORE and seen.signs.jump < 1:
            place = place.blended(seen.box, _SHADOW_SIZE_RATE).confined(*self._image_size)
        self._expected = Expectation(place, look_alikes, lost=True)
        self._doubt.note_lost()

    def _follow_resolution(self, picture: Picture) -> None:
        width, height = self._image_size
        if (width, height) != (picture.width, picture.height):
            box = self._box.rescaled(picture.width / width, picture.height / height)
            self._searcher.stop_coasting()
            self._glancer.forget()
            self._settle(picture, box, Expectation(box))

    def _accept(self, seen: Sighting, picture: Picture, settings: TrackerSettings) -> None:
        self._doubt.note_seen(seen.signs, seen.visibility)
        # An undamped size feeds its own errors back, and a half-hidden target gives the worst ones.
        # But an error that keeps its sign is no noise: the target is coming or going.
        self._size_lag += 0.3 * (math.log(seen.box.size / self._expected.box.size) - self._size_lag)
        rate = settings.size_rate * seen.visibility**2 * min(1 + (self._size_lag / _LARGE_LAG) ** 2, 4)
        damped = self._expected.box.blended(seen.box, min(rate, 1)).confined(*self._image_size)
        box = damped.blended(seen.box, _REPORTED_SHARE).confined(*self._image_size)
        self._settle(picture, box, Expectation(damped, seen.look_alikes, unsettled=self._unsettled_after(seen)))

    def _unsettled_after(self, seen: Sighting) -> int:
        """What passes in front of the target may take the peak along, and leave the target behind as a rival."""
        jumped = seen.signs.jump > _SHAKY_JUMP and seen.signs.rival > _SHAKY_RIVAL
        if jumped or seen.visibility < _SHAKY_VISIBILITY:
            return _UNSETTLED_FRAMES
        return max(self._expected.unsettled - 1, 0)
