"""The trusted pictures of a target that the box estimator matches against."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from divtrack_ros.geometry import Box
from divtrack_ros.networks.backbones import Features
from divtrack_ros.networks.box_estimator import Reference
from divtrack_ros.tracking.corner_boxes import CornerBoxes

_TRUSTED_PRESENCE = 3.0
_RENEWAL_INTERVAL = 10
_LATER_HANDICAP = 4.0
_SAME_PLACE = 0.01  # in crop pixels


class Guess(NamedTuple):
    """Each reference's box and presence, estimated before the proposal was chosen."""

    proposal: Box
    estimates: list[tuple[Box, float]]


class Measurement(NamedTuple):
    """In crop pixels."""

    box: Box
    presence: float
    """The logit that this is the target, by the better reference."""
    first_presence: float


class References:
    """The first frame, and the latest frame that the first still vouched for.

    The later one is asked only when the target has changed too much for the first. It is never renewed on its own
    word, so errors cannot pile up.
    """

    def __init__(self, boxes: CornerBoxes, features: Features, box: Box) -> None:
        self._boxes = boxes
        self._first = boxes.reference(features, box)
        self._later: Reference | None = None
        self._age = 0

    @property
    def both(self) -> tuple[Reference, Reference]:
        return self._first, self._later or self._first

    def _estimates(self, features: Features, proposal: Box, guess: Guess | None) -> Iterator[tuple[Box, float]]:
        if guess and math.dist(guess.proposal, proposal) < _SAME_PLACE:
            return iter(guess.estimates)
        embedding = self._boxes.embed(features, proposal)
        return (self._boxes.estimate(embedding, proposal, reference) for reference in self.both)

    def measure(self, features: Features, proposal: Box, guess: Guess | None = None) -> Measurement:
        estimates = self._estimates(features, proposal, guess)
        box, first_presence = next(estimates)
        presence = first_presence
        if first_presence < _TRUSTED_PRESENCE and self._later is not None:
            later_box, later_presence = next(estimates)
            presence = max(presence, min(later_presence - _LATER_HANDICAP, _TRUSTED_PRESENCE))
            share = 0.5 + math.tanh((later_presence - _LATER_HANDICAP - first_presence) / 4) / 2
            box = Box(*(a + share * (b - a) for a, b in zip(box, later_box, strict=True)))
        sides = max(box.width, proposal.width / 2), max(box.height, proposal.height / 2)
        return Measurement(Box.around(*box.centre, *sides), presence, first_presence)

    def renew(self, features: Features, box: Box, first_presence: float) -> None:
        self._age += 1
        if self._age >= _RENEWAL_INTERVAL and first_presence >= _TRUSTED_PRESENCE:
            self.replace_later(features, box)

    def replace_later(self, features: Features, box: Box) -> None:
        self._later, self._age = self._boxes.reference(features, box), 0
