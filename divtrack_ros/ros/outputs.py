"""The tracker node's output topics."""

from __future__ import annotations

import traceback
from collections.abc import Callable

from geometry_msgs.msg import PoseStamped
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Float32
from vision_msgs.msg import Detection2DArray

from divtrack_ros.drawing import draw_response, draw_results
from divtrack_ros.errors import InvalidImage
from divtrack_ros.images import Image
from divtrack_ros.msg import TrackedObject
from divtrack_ros.results import State
from divtrack_ros.ros.health import Health
from divtrack_ros.ros.messages import to_bounding_box, to_detection, to_image_message
from divtrack_ros.ros.topics import advertise
from divtrack_ros.tracking.frames import Frame
from divtrack_ros.tracking.roster import Report


class Outputs:
    """The listener of the node's target pool."""

    def __init__(self, node: Node, health: Health, locate: Callable[..., None]) -> None:
        self._health, self._locate = health, locate
        self._image_topic: str = node.resolve_topic_name("image")
        self._latest: dict[int, TrackedObject] = {}
        self._tracked = advertise(node, TrackedObject, "tracked_object", 128)  # room for a LOST from every target
        self._detections = advertise(node, Detection2DArray, "detections", 10)
        self._confidence = advertise(node, Float32, "confidence", 10)
        self._pose = advertise(node, PoseStamped, "target_pose", 10)
        self._debug_image = advertise(node, ImageMessage, "debug/image", 1)
        self._debug_response = advertise(node, ImageMessage, "debug/response", 1)

    def target_reported(self, frame: Frame, report: Report, oldest: bool) -> None:
        result = report.result
        tracked = TrackedObject(
            header=frame.message.header,
            id=report.id,
            label=report.label,
            state=int(result.state),
            confidence=result.confidence,
            bbox=to_bounding_box(result.box),
            velocity_x=report.velocity[0],
            velocity_y=report.velocity[1],
        )
        if result.state is not State.LOST:
            self._locate(tracked, frame, result.box)
        self._tracked.publish(tracked)
        self._latest[report.id] = tracked
        if oldest:
            self._confidence.publish(Float32(data=result.confidence))
        if oldest and result.state is State.TRACKING and tracked.position_valid:
            pose = PoseStamped(header=tracked.header)
            pose.pose.position, pose.pose.orientation.w = tracked.position, 1.0
            self._pose.publish(pose)

    def all_reported(self, frame: Frame, reports: list[Report]) -> None:
        self._latest = {report.id: self._latest[report.id] for report in reports if report.id in self._latest}
        detections = [to_detection(tracked) for tracked in self._latest.values() if tracked.state != State.LOST]
        self._detections.publish(Detection2DArray(header=frame.message.header, detections=detections))

    def frame_done(self, frame: Frame, image: Callable[[], Image], reports: list[Report]) -> None:
        self._health.frame_done(frame)
        if self._debug_image.get_subscription_count():
            named = ((f"{report.id} {report.label[:24]}".strip(), report.result) for report in reports)
            self._debug_image.publish(to_image_message(draw_results(image(), named), frame.message.header))
        if self._debug_response.get_subscription_count() and reports and reports[0].result.response:
            self._debug_response.publish(
                to_image_message(draw_response(reports[0].result.response), frame.message.header)
            )

    def failed(self, error: Exception) -> None:
        if isinstance(error, InvalidImage):
            self._health.count("malformed")
            self._health.warn("image", f"dropped an image on {self._image_topic}: {error}")
        else:
            self._health.warn("tracker", "the tracker failed: " + "".join(traceback.format_exception(error)))

    def flush(self) -> None:
        """Let the last LOST reach its subscribers before the publisher goes."""
        self._tracked.wait_for_all_acked(Duration(seconds=0.5))
