"""What a target's past says against the present sighting, however good that looks."""

from __future__ import annotations

from divtrack_ros.tracking.confidence import Signs, identity

# In log odds: what a frame adds, the most, and what a clear frame takes away.
_ABSENCE_GAIN, _MOST_ABSENCE, _ABSENCE_DECAY = 0.5, 2.0, 0.08
_MIX_UP_GAIN, _MOST_MIX_UP, _MIX_UP_DECAY = 1.5, 4.5, 0.01
_CLOSE_CONTEST = 0.7  # above what a twin is worth that keeps its distance
_RIGHT_AFTER_MIX_UP = 0.6  # the choice was right more often than not, so it is no reason for LOST


class Doubt:
    """What is found after an absence may be something else, and so may what comes out of a crossing."""

    def __init__(self) -> None:
        self._absence = self._mix_up = 0.0

    @property
    def after_absence(self) -> bool:
        return self._absence > 0

    def ceiling(self, signs: Signs) -> float:
        """The most confidence. As a factor it would also keep a faint target LOST, which is most often there."""
        return min(identity(signs, self._absence), max(identity(signs, self._mix_up), _RIGHT_AFTER_MIX_UP))

    def note_lost(self) -> None:
        self._absence = min(self._absence + _ABSENCE_GAIN, _MOST_ABSENCE)

    def note_seen(self, signs: Signs, visibility: float) -> None:
        self._absence = max(self._absence - _ABSENCE_DECAY * visibility**4, 0)
        # The online model soon learns whatever it chose, so good scores afterwards prove nothing. Only time does.
        change = _MIX_UP_GAIN if signs.contest > _CLOSE_CONTEST else -_MIX_UP_DECAY
        self._mix_up = min(max(self._mix_up + change, 0), _MOST_MIX_UP)
