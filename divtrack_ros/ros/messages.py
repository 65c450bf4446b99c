"""Conversions between this package's types and ROS messages."""

from __future__ import annotations

import array

import numpy as np
from builtin_interfaces.msg import Time
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header
from vision_msgs.msg import BoundingBox2D, Detection2D, ObjectHypothesisWithPose

from divtrack_ros.geometry import Box
from divtrack_ros.images import Image
from divtrack_ros.msg import TrackedObject


def seconds(stamp: Time) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)


def to_bounding_box(box: Box) -> BoundingBox2D:
    message = BoundingBox2D(size_x=float(box.width), size_y=float(box.height))
    message.center.position.x, message.center.position.y = map(float, box.centre)
    return message


def from_bounding_box(message: BoundingBox2D) -> Box:
    return Box.around(message.center.position.x, message.center.position.y, message.size_x, message.size_y)


def to_image_message(image: Image, header: Header) -> ImageMessage:
    """From 8-bit BGR."""
    height, width = image.shape[:2]
    message = ImageMessage(header=header, height=height, width=width, encoding="bgr8", step=3 * width)
    data = array.array("B")  # rclpy checks any other sequence element by element
    data.frombytes(np.ascontiguousarray(image).data.cast("B"))
    message.data = data
    return message


def to_detection(tracked: TrackedObject) -> Detection2D:
    result = ObjectHypothesisWithPose()
    result.hypothesis.class_id, result.hypothesis.score = tracked.label, tracked.confidence
    result.pose.pose.position = tracked.position
    return Detection2D(header=tracked.header, results=[result], bbox=tracked.bbox, id=str(tracked.id))
