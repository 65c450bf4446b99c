"""The probability that a sighting is on the target, from several weak signs.

It is the product of two: that something like the recent target is there, and that what has been followed is still the
thing in the first frame. The weights are tuned by hand; `divtrack eval --trials` measures their calibration.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from divtrack_ros.geometry import Box
from divtrack_ros.images import Image

Colours = NDArray[np.float32]
SURE_PRESENCE = 8.0
"""Presence logits above this mean nothing more."""
_LEAST_PRESENCE, _MOST_FALL = -2.0, 6.0  # a target that turns away reads no better than an empty frame
_BAD_SIGNS_SHARE = 0.8  # they come together when the target changes, so their sum overstates the case against it
# What the heads all but reject is often a twin, however well the first frame matches it. It must not be learned.
_FAINT_SCORE, _FAINT_VISIBILITY = 0.45, 0.6
_HABIT_RATE = 0.04
_SCORE, _PRESENCE, _PRESENCE_FALL, _COLOUR_FALL, _JUMP, _BIAS = 7.0, 0.3, 0.27, 3.0, 1.0, -2.6


class Signs(NamedTuple):
    """What one sighting shows."""

    score: float
    presence: float
    first_presence: float
    """The box estimator's logits that this is the target: by any trusted frame, and by the first."""
    colours: Colours
    rival: float
    """The other peak, as a share of this one."""
    contest: float
    """The same for their worth, which also counts nearness and look-alike marks: how close the choice was."""
    disagreement: float
    """The spread of the heads' or branches' scores, as a share of the fused score."""
    jump: float
    """From the last position, in target sizes."""


def colour_histogram(crop: Image, box: Box) -> Colours:
    """Of the middle of the box, relative to the crop's brightness: lights go on, and cameras change their exposure."""
    patch = crop[box.grown(0.8).pixels()]
    brightness = sum(cv2.mean(crop[::8])) / 3
    patch = cv2.convertScaleAbs(patch if patch.size else crop, alpha=110 / max(brightness, 5))
    counts = cv2.calcHist([patch], [0, 1, 2], None, [8] * 3, [0, 256] * 3).ravel()
    return np.asarray(counts / counts.sum(), np.float32)


def probability(logit: float) -> float:
    return 0.5 + math.tanh(logit / 2) / 2


def identity(signs: Signs, doubt: float = 0.0) -> float:
    """An online model scores highly whatever it has drifted to, so this rests on the first frame and on agreement.

    `doubt` is in log odds.
    """
    logit = 1.9 + 0.55 * max(signs.first_presence, 0) - doubt
    return probability(logit - 1.2 * min(max(signs.rival, 0), 1) - 2.5 * min(signs.disagreement, 0.4))


class Habits:
    """What is usual for one target while it is tracked. A sudden fall below it says more than any fixed threshold."""

    def __init__(self, colours: Colours, presence: float) -> None:
        self._colours = colours
        self._usual = np.array([1.0, min(presence, SURE_PRESENCE), 0.9])
        self._frames = 2

    def _levels(self, signs: Signs) -> tuple[float, float, float]:
        return signs.score, min(signs.presence, SURE_PRESENCE), float(np.sqrt(self._colours * signs.colours).sum())

    def learn(self, signs: Signs) -> None:
        self._frames += 1
        self._usual += max(_HABIT_RATE, 1 / self._frames) * (self._levels(signs) - self._usual)
        self._colours = self._colours + _HABIT_RATE * (signs.colours - self._colours)

    def visibility(self, signs: Signs) -> float:
        """The probability that the sighting is what has been followed lately."""
        (score, presence, colour), (usual_score, usual_presence, usual_colour) = self._levels(signs), self._usual
        logit = (
            _BIAS
            + _SCORE * min(score / usual_score, 1.1)
            + _PRESENCE * min(max(presence, _LEAST_PRESENCE), 6)
            - _PRESENCE_FALL * min(max(usual_presence - presence, -1), _MOST_FALL)
            - _COLOUR_FALL * min(max(usual_colour - colour, 0), 0.4)
            - _JUMP * min(signs.jump, 1)
        )
        most = _FAINT_VISIBILITY if score < _FAINT_SCORE * usual_score else 1.0
        return min(probability(max(logit, _BAD_SIGNS_SHARE * logit)), most)
