"""Recent camera frames, kept undecoded so that a box drawn a moment ago can start on the right one."""

from __future__ import annotations

import time
from collections import deque
from dataclasses import dataclass, field, replace
from typing import Any

from divtrack_ros.encodings import decode
from divtrack_ros.errors import NoImage, StampUnavailable
from divtrack_ros.images import Image, Picture

_STAMP_TOLERANCE = 0.05
_OVERHEAD_BYTES = 4096
_MAX_FRAMES = 2000


@dataclass(frozen=True, eq=False)
class Frame:
    number: int
    """Counts arrivals. Stamps cannot order frames: they repeat, jump back and are zero."""
    stamp: float
    width: int
    height: int
    message: Any
    """With the fields of sensor_msgs/Image or CompressedImage, until the cache packs it."""
    received: float = field(default_factory=time.monotonic)

    @property
    def bytes(self) -> int:
        return len(self.message.data) + _OVERHEAD_BYTES


class Pixels:
    """A frame's image, decoded once for all targets and only on demand: an idle node costs next to nothing."""

    def __init__(self, frame: Frame) -> None:
        self._message = frame.message
        self._image: Image | None = None
        self._picture: Picture | None = None

    @property
    def decoded(self) -> bool:
        return self._image is not None

    def image(self) -> Image:
        if self._image is None:
            self._image = decode(self._message)
        return self._image

    def picture(self) -> Picture:
        self._picture = self._picture or Picture(self.image())
        return self._picture


class FrameCache:
    def __init__(self) -> None:
        self._frames: deque[Frame] = deque()
        self._bytes = 0

    @property
    def newest(self) -> Frame | None:
        return self._frames[-1] if self._frames else None

    def add(self, frame: Frame, byte_limit: int) -> None:
        """The newest frame is kept whatever the limit."""
        self._frames.append(frame)
        self._bytes += frame.bytes
        while len(self._frames) > 1 and (self._bytes > byte_limit or len(self._frames) > _MAX_FRAMES):
            self._bytes -= self._frames.popleft().bytes

    def repack(self, frame: Frame, message: Any) -> None:
        """Keep a smaller message for the frame before the newest, if it is still that."""
        if len(self._frames) > 1 and self._frames[-2] is frame:
            self._frames[-2] = replace(frame, message=message)
            self._bytes += self._frames[-2].bytes - frame.bytes

    def after(self, number: int) -> list[Frame]:
        return [frame for frame in self._frames if frame.number > number]

    def find(self, stamp: float) -> Frame:
        """The frame nearest to the stamp, and the later one if a recording has looped. Zero means the newest."""
        if not self._frames:
            raise NoImage("no image has arrived")
        if stamp == 0:
            return self._frames[-1]
        nearest = min(reversed(self._frames), key=lambda frame: abs(frame.stamp - stamp))
        oldest = min(frame.stamp for frame in self._frames)
        if stamp < oldest - 1e-6:
            raise StampUnavailable(
                f"the stamp {stamp:.3f} is too old: the oldest cached image is {oldest:.3f}; "
                "send the box sooner, or raise cache_megabytes"
            )
        if abs(nearest.stamp - stamp) > _STAMP_TOLERANCE:
            raise StampUnavailable(f"no image has the stamp {stamp:.3f}; the nearest is {nearest.stamp:.3f}")
        return nearest
