"""What a tracker says about one frame."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from divtrack_ros.geometry import Box


class State(enum.IntEnum):
    """The values are those of the TrackedObject message."""

    LOST = 0
    UNCERTAIN = 1
    TRACKING = 2


@dataclass(frozen=True)
class Response:
    """Scores over the search crop, where 1 is a perfect match."""

    fused: NDArray[np.float32]
    parts: NDArray[np.float32]
    """One map for each head or branch."""
    weights: NDArray[np.float32]
    names: tuple[str, ...]


@dataclass(frozen=True)
class Result:
    box: Box
    """The last known box while LOST."""
    confidence: float
    """The probability that `box` is on the target."""
    state: State
    response: Response | None = field(default=None, repr=False, compare=False)
