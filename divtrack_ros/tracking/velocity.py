"""A box's velocity from image stamps that cannot be trusted."""

from __future__ import annotations

from collections import deque

_WINDOW = 0.15
_MIN_SPAN = 0.02  # stamps closer than this come from a driver emptying its buffer
_MAX_GAP = 2.0


class VelocityEstimate:
    def __init__(self) -> None:
        self._history: deque[tuple[float, float, float]] = deque(maxlen=256)

    def reset(self) -> None:
        self._history.clear()

    def update(self, stamp: float, x: float, y: float) -> tuple[float, float]:
        """Pixels a second over about the last _WINDOW seconds; zero until time has moved forward."""
        history = self._history
        if history and not 0 < stamp - history[-1][0] <= _MAX_GAP:
            history.clear()
        history.append((stamp, x, y))
        while len(history) > 2 and stamp - history[1][0] >= _WINDOW:
            history.popleft()
        then, old_x, old_y = history[0]
        span = stamp - then
        return ((x - old_x) / span, (y - old_y) / span) if span >= _MIN_SPAN else (0.0, 0.0)
