"""For `divtrack bench`: the time from publishing an image to receiving its result, with the node in another process."""

from __future__ import annotations

import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from divtrack_ros.config import NodeSettings
from divtrack_ros.evaluation.speed import CASES, Case, megabytes, summary
from divtrack_ros.msg import TrackedObject
from divtrack_ros.ros.messages import to_image_message
from divtrack_ros.ros.processes import node_process, private_environment, transport_environment
from divtrack_ros.srv import InitTarget
from divtrack_ros.tracking.tracker import Tracker

_PERIOD = 1 / 30
_PATIENCE = 120
_TURN = 20
_SIZES = ("640x480", "1280x720", "1920x1080", "3840x2160")


def _at_camera_rate(timed: Callable[[Any], float], images: list[Any]) -> list[float]:
    seconds = []
    for image in images:
        due = time.monotonic() + _PERIOD
        seconds.append(timed(image))
        time.sleep(max(due - time.monotonic(), 0))
    return seconds


def _seconds_to_result(tracker: Tracker, frame: Any) -> float:
    times = [time.perf_counter()]
    tracker.update(frame, lambda _: times.append(time.perf_counter()))
    return times[1] - times[0]


class _Camera:
    def __init__(self) -> None:
        self.node = rclpy.create_node("latency", start_parameter_services=False)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self.images = self.node.create_publisher(Image, "image", 1)
        self._client = self.node.create_client(InitTarget, "init_target")
        self._answered: Any = None
        self.node.create_subscription(TrackedObject, "tracked_object", self._on_tracked, 10)

    def _on_tracked(self, tracked: Any) -> None:
        self._answered = tracked.header.stamp

    def spin_until(self, condition: Callable[[], object], seconds: float = _PATIENCE) -> bool:
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            self._executor.spin_once(timeout_sec=0.01)
        return bool(condition())

    def round_trip(self, message: Any, seconds: float) -> float | None:
        stamp = message.header.stamp = self.node.get_clock().now().to_msg()
        started = time.perf_counter()
        self.images.publish(message)
        answered = self.spin_until(lambda: self._answered == stamp, seconds)
        return time.perf_counter() - started if answered else None

    def measure(self, case: Case, count: int, local: Tracker) -> dict[str, float]:
        """`local` sees the same frames at the same pace in this process, which shows what ROS adds."""
        frames = list(case.frames(_TURN))
        messages = [to_image_message(frame, Header()) for frame in frames]
        local.init(frames[0], case.box(0))
        for _ in range(5):
            self.round_trip(messages[0], 0.1)
        self.spin_until(self._client.service_is_ready)
        call = self._client.call_async(InitTarget.Request(**case.box(0)._asdict()))
        self.spin_until(call.done)
        # Until the node's cache is full, images arrive in fresh pages, which is slower and hides its full memory.
        packed_bytes = len(messages[0].data) / 2
        for message in messages * math.ceil(NodeSettings().cache_megabytes * 2**20 / packed_bytes / _TURN):
            self._seconds_to_answer(message)
        remote, here = [], []
        for _ in range(1 + math.ceil(count / _TURN)):  # the first turn warms up
            remote.append(_at_camera_rate(self._seconds_to_answer, messages))
            here.append(_at_camera_rate(partial(_seconds_to_result, local), frames))
        figures = summary(np.array(remote[1:]))
        return figures | {"added": figures["median"] - summary(np.array(here[1:]))["median"]}

    def _seconds_to_answer(self, message: Any) -> float:
        if (elapsed := self.round_trip(message, 5)) is None:
            raise TimeoutError("the tracker node did not answer")
        return elapsed


def _measure_new_node(
    camera: _Camera, settings: dict[str, Any], case: Case, count: int, local: Tracker
) -> dict[str, float]:
    camera.spin_until(lambda: not camera.images.get_subscription_count())
    started = time.monotonic()
    with node_process("tracker_node", settings | {"image_timeout": 10}, stderr=subprocess.DEVNULL) as process:
        camera.spin_until(camera.images.get_subscription_count)
        ready = {"seconds to ready": time.monotonic() - started}
        return camera.measure(case, count, local) | ready | {"peak MB": megabytes(process.pid, "VmHWM")}


def main() -> None:
    # malloc reads its settings only when a process starts.
    if missing := transport_environment():
        os.execve(sys.executable, sys.orig_argv, os.environ | missing)
    os.environ.update(private_environment())
    settings, count = json.loads(sys.argv[1]), int(sys.argv[2])
    rclpy.init(args=[])
    local, camera = Tracker(**settings), _Camera()
    rows = {name: _measure_new_node(camera, settings, CASES[name], count, local) for name in _SIZES}
    rclpy.shutdown()
    print(json.dumps(rows))


if __name__ == "__main__":
    main()
