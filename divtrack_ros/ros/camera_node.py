"""A camera for trying things out: plays a generated scene, a video, an image folder, a recording or a webcam."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header

from divtrack_ros.config import Settings, setting
from divtrack_ros.images import as_bgr
from divtrack_ros.msg import TrackedObject
from divtrack_ros.ros.messages import to_image_message
from divtrack_ros.ros.parameters import Parameters
from divtrack_ros.ros.running import run_node
from divtrack_ros.ros.topics import advertise, steady_timer
from divtrack_ros.scene import LOOP_FRAMES, demo_frames
from divtrack_ros.sources import Source, open_source


@dataclass(frozen=True)
class CameraSettings(Settings):
    source: str = setting("", "A file, a folder or /dev/videoN. Empty plays a generated scene.", live=False)
    wait_for_target: bool = setting(True, "Repeat a file's first frame until a target is being tracked.", live=False)
    field_of_view: float = setting(
        60.0, "Degrees across the image, assumed for camera_info; 0 publishes none.", (0, 170), live=False
    )
    loop: bool = setting(False, "Start again at the end; otherwise the node exits.", live=False)


class CameraNode(Node):
    def __init__(self) -> None:
        super().__init__("camera_node")
        self.exit_code: int | None = None
        self._settings = Parameters(self, CameraSettings()).current
        self._source = self._open()
        self._frame = next(self._source.frames)
        self._waiting = self._settings.wait_for_target and self._source.length is not None
        self._publisher = advertise(self, ImageMessage, "/camera/image_raw", 1)
        self._info_publisher = advertise(self, CameraInfo, "/camera/camera_info", 1)
        self.create_subscription(TrackedObject, "tracked_object", self._on_tracked, 10)
        steady_timer(self, 1 / self._source.rate, self._publish)
        if self._waiting:
            self.get_logger().info("holding the first frame until a target is tracked")

    def _open(self) -> Source:
        return open_source(self._settings.source) if self._settings.source else Source(demo_frames(), LOOP_FRAMES)

    def _on_tracked(self, tracked: Any) -> None:
        self._waiting = self._waiting and tracked.state == TrackedObject.LOST

    def _publish(self) -> None:
        if not self._waiting:
            frame = next(self._source.frames, None)
            if frame is None and not self._settings.loop:
                self.exit_code = 0
                return
            if frame is None:
                self._source = self._open()
            self._frame = next(self._source.frames) if frame is None else frame
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id="camera_optical_frame")
        if self._settings.field_of_view:
            height, width = self._frame.shape[:2]
            focal = width / 2 / math.tan(math.radians(self._settings.field_of_view) / 2)
            matrix = [focal, 0.0, (width - 1) / 2, 0.0, focal, (height - 1) / 2, 0.0, 0.0, 1.0]
            self._info_publisher.publish(CameraInfo(header=header, width=width, height=height, k=matrix))
        self._publisher.publish(to_image_message(as_bgr(self._frame), header))


def main() -> int:
    return run_node(CameraNode)
