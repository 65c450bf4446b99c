"""An example controller: turns toward a target, and keeps its distance when there is depth.

It publishes on `follower/cmd_vel`, which moves nothing until you remap it to your robot's topic.
"""

from __future__ import annotations

import math
import time
from dataclasses import dataclass
from typing import Any

from geometry_msgs.msg import Twist
from rclpy.duration import Duration
from rclpy.node import Node

from divtrack_ros.config import Settings, setting
from divtrack_ros.msg import TrackedObject
from divtrack_ros.ros.parameters import Parameters
from divtrack_ros.ros.running import run_node
from divtrack_ros.ros.topics import advertise, steady_timer


@dataclass(frozen=True)
class FollowerSettings(Settings):
    target_id: int = setting(0, "The target to follow; 0 is the oldest.", (0, 2**32 - 1))
    distance: float = setting(1.5, "Metres to keep from the target.", (0.1, 100))
    turn_gain: float = setting(1.5, "Radians a second for each radian of bearing.", (0, 20))
    drive_gain: float = setting(0.8, "Metres a second for each metre too far.", (0, 20))
    max_turn_rate: float = setting(1.0, "In radians a second.", (0, 10))
    max_speed: float = setting(0.5, "In metres a second. It never reverses, because the camera faces forward.", (0, 10))
    tilt: bool = setting(False, "Also command angular.y, for a pan-tilt head.")
    timeout: float = setting(0.3, "Seconds of silence before it stops.", (0.02, 10))


def _limited(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


def command(tracked: Any, settings: FollowerSettings) -> Twist:
    twist = Twist()
    if tracked.state != TrackedObject.TRACKING or not tracked.bearing_valid:
        return twist
    twist.angular.z = _limited(settings.turn_gain * tracked.azimuth, settings.max_turn_rate)
    if settings.tilt:  # a positive pitch looks down (REP 103)
        twist.angular.y = _limited(-settings.turn_gain * tracked.elevation, settings.max_turn_rate)
    if tracked.position_valid:
        excess = math.hypot(tracked.position.x, tracked.position.z) - settings.distance
        twist.linear.x = _limited(settings.drive_gain * max(excess, 0.0), settings.max_speed) * math.cos(
            tracked.azimuth
        )
    return twist


class FollowerNode(Node):
    def __init__(self) -> None:
        super().__init__("follower_node")
        self._settings = Parameters(self, FollowerSettings())
        self._heard: dict[int, float] = {}
        self._followed = 0
        self._publisher = advertise(self, Twist, "follower/cmd_vel", 1)
        self.create_subscription(TrackedObject, "tracked_object", self._on_tracked, 64)
        steady_timer(self, 0.02, self._stop_if_silent)

    def _on_tracked(self, tracked: Any) -> None:
        settings = self._settings.current
        self._heard[tracked.id] = time.monotonic()
        if tracked.id != (settings.target_id or min(self._heard)):
            return
        self._followed = tracked.id
        if tracked.state == TrackedObject.TRACKING and not tracked.bearing_valid:
            self.get_logger().warning("standing still: the tracker has no camera_info", throttle_duration_sec=5)
        self._publisher.publish(command(tracked, settings))

    def _stop_if_silent(self) -> None:
        deadline = time.monotonic() - self._settings.current.timeout
        self._heard = {target: when for target, when in self._heard.items() if when > deadline}
        if self._followed and (
            self._followed not in self._heard or self._settings.current.target_id not in (0, self._followed)
        ):
            self._followed = 0
            self._publisher.publish(Twist())

    def finish(self) -> None:
        self._publisher.publish(Twist())
        self._publisher.wait_for_all_acked(Duration(seconds=0.5))


def main() -> int:
    return run_node(FollowerNode)
