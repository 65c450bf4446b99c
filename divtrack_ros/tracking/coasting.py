"""Saving the box estimator for a few frames, while nothing is in doubt."""

from __future__ import annotations

from typing import NamedTuple

from divtrack_ros.geometry import Window
from divtrack_ros.tracking.candidates import Candidate
from divtrack_ros.tracking.references import Measurement

SURE_VISIBILITY = 0.9
"""The least for a measurement to be used again."""
_STEADY_SCORE = 0.85
_MOST_RIVAL = 0.5
_MOST_JUMP = 0.5


class Coast(NamedTuple):
    """A recent frame's measurement."""

    candidate: Candidate
    window: Window
    measured: Measurement
    frames: int
    """How many it may serve."""

    def spent(self) -> Coast | None:
        """What is left after a frame."""
        return self._replace(frames=self.frames - 1) if self.frames > 1 else None

    def carried_to(self, best: Candidate, other: Candidate, window: Window) -> Measurement | None:
        """The same box, moved with the peak. None unless that is as high as before, near, and alone."""
        steady = best.score > _STEADY_SCORE * self.candidate.score and best.jump < _MOST_JUMP
        if not steady or other.worth > _MOST_RIVAL * best.worth:
            return None
        box = self.window.to_image(self.measured.box)
        centre = (at + new - old for at, new, old in zip(box.centre, best.point, self.candidate.point, strict=True))
        return self.measured._replace(box=window.to_crop(box.moved_to(*centre)))
