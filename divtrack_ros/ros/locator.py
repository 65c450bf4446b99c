"""The optional inputs `camera_info` and `depth`, and the bearing and position that they give."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo
from sensor_msgs.msg import Image as ImageMessage

from divtrack_ros.config import NodeSettings
from divtrack_ros.encodings import decode_depth
from divtrack_ros.errors import DivtrackError
from divtrack_ros.geometry import Box
from divtrack_ros.images import Image
from divtrack_ros.msg import TrackedObject
from divtrack_ros.ros.messages import seconds
from divtrack_ros.ros.topics import MatchedSubscription
from divtrack_ros.tracking.frames import Frame
from divtrack_ros.tracking.spatial import Lens, bearing, target_depth

_DEPTH_FRAMES = 8
_DEPTH_BYTES = 64 * 2**20


class _Depth(NamedTuple):
    stamp: float
    received: float
    values: Image
    metres_per_unit: float


class Locator:
    def __init__(self, node: Node, settings: Callable[[], NodeSettings], warn: Callable[[str, str], None]) -> None:
        self._settings, self._warn = settings, warn
        self._image_topic: str = node.resolve_topic_name("image")
        self._lens: Lens | None = None
        self._depths: tuple[_Depth, ...] = ()  # replaced whole, because the tracking thread reads it
        self._info = MatchedSubscription(node, "camera_info", (CameraInfo,), self._on_info, latched=True)
        self._depth = MatchedSubscription(node, "depth", (ImageMessage,), self._on_depth)

    @property
    def has_depth(self) -> bool:
        return bool(self._depths)

    def close(self) -> None:
        self._info.close()
        self._depth.close()

    def _on_info(self, info: Any) -> None:
        geometry = self._settings().image_geometry
        rectified = geometry == "rectified" or (geometry == "auto" and "rect" in _words(self._image_topic))
        try:
            self._lens = Lens(info, rectified)
        except DivtrackError as error:
            self._lens = None
            self._warn("camera_info", f"no bearing or position from {self._info.name}: {error}")

    def _on_depth(self, message: Any) -> None:
        try:
            depth = _Depth(seconds(message.header.stamp), time.monotonic(), *decode_depth(message))
        except DivtrackError as error:
            self._warn("depth", f"dropped an image on {self._depth.name}: {error}")
            return
        room = min(max(_DEPTH_BYTES // depth.values.nbytes, 1), _DEPTH_FRAMES)
        self._depths = tuple(deque((*self._depths, depth), room))
        if self._lens is None:
            self._warn("depth", f"{self._depth.name} gives no position without a calibration on {self._info.name}")

    def locate(self, tracked: TrackedObject, frame: Frame, box: Box) -> None:
        """Fill in the bearing and the position, as far as the inputs allow."""
        box, lens = box.rescaled(1 / frame.width, 1 / frame.height), self._lens
        ray = lens.ray(*box.centre) if lens else None
        if ray is None:
            return
        tracked.bearing_valid = True
        tracked.azimuth, tracked.elevation = bearing(ray)
        settings = self._settings()
        # Stamps alone would match old depth for ever if they are zero, frozen or looping.
        fresh = [depth for depth in self._depths[::-1] if depth.received > frame.received - settings.image_timeout]
        depth = min(fresh, key=lambda depth: abs(depth.stamp - frame.stamp), default=None)
        if depth is None or abs(depth.stamp - frame.stamp) > settings.depth_tolerance:
            return
        if (distance := target_depth(depth.values, depth.metres_per_unit, box)) is not None:
            tracked.position_valid = True
            tracked.position.x, tracked.position.y, tracked.position.z = ray[0] * distance, ray[1] * distance, distance


def _words(topic: str) -> set[str]:
    return set(topic.replace("rectified", "rect").replace("_", "/").split("/"))
