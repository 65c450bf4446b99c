"""The tracker node: a lifecycle shell around a pool of targets."""

from __future__ import annotations

import itertools
import time
from dataclasses import asdict
from typing import Any

import numpy as np
from rclpy.lifecycle import Node as LifecycleNode
from rclpy.lifecycle import TransitionCallbackReturn

from divtrack_ros.config import NodeSettings, TrackerSettings
from divtrack_ros.encodings import image_size
from divtrack_ros.errors import DivtrackError, InvalidImage, NotActive
from divtrack_ros.geometry import Box
from divtrack_ros.msg import TrackedObject
from divtrack_ros.ros.health import Health
from divtrack_ros.ros.locator import Locator
from divtrack_ros.ros.messages import seconds
from divtrack_ros.ros.outputs import Outputs
from divtrack_ros.ros.parameters import Parameters
from divtrack_ros.ros.processes import return_freed_memory
from divtrack_ros.ros.requests import Requests
from divtrack_ros.ros.running import run_node
from divtrack_ros.ros.topics import IMAGE_TYPES, MatchedSubscription, steady_timer
from divtrack_ros.tracking.frames import Frame
from divtrack_ros.tracking.pool import TargetPool
from divtrack_ros.tracking.roster import WATCH_SECONDS
from divtrack_ros.tracking.tracker import Tracker

_SILENCE_SECONDS = 2.0


class TrackerNode(LifecycleNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("tracker_node", **options)
        self.exit_code: int | None = None
        self._tracker: Tracker | None = None
        self._pool: TargetPool | None = None
        self._frame_numbers = itertools.count()
        self._settings = Parameters(self, NodeSettings(), self._apply)
        self._health = Health(self)
        self._outputs = Outputs(self, self._health, self._locate)
        Requests(self, self._active_pool, self._health.warn)
        steady_timer(self, WATCH_SECONDS, self._report_overdue)
        steady_timer(self, 1.0, self._diagnose)
        if self._settings.current.autostart:
            if self.trigger_configure() == TransitionCallbackReturn.SUCCESS:
                self.trigger_activate()
            else:
                self.exit_code = 1

    def on_configure(self, _: Any) -> TransitionCallbackReturn:
        values = asdict(self._settings.current)
        try:
            self._tracker = Tracker(**{name: values[name] for name in TrackerSettings.specs()})
            # The first start compiles kernels, which should not delay the first real target.
            self._tracker.spawn().init(np.zeros((64, 64), np.uint8), (16, 16, 32, 32))
        except Exception as error:  # rclpy would swallow it without a word
            self.get_logger().error(str(error) if isinstance(error, DivtrackError) else repr(error))
            return TransitionCallbackReturn.FAILURE
        return_freed_memory()
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, _: Any) -> TransitionCallbackReturn:
        assert self._tracker is not None
        self._last_image = time.monotonic()
        self._locator = Locator(self, lambda: self._settings.current, self._health.warn)
        self._pool = TargetPool(self._tracker, self._settings.current, self._outputs)
        self._images = MatchedSubscription(self, "image", IMAGE_TYPES, self._on_image)
        self.get_logger().info(
            f"{self._settings.current.tracker} is ready on {self._tracker.device}: it watches {self._images.name}, "
            f"and takes a box on {self.resolve_service_name('init_target')}"
        )
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, _: Any) -> TransitionCallbackReturn:
        if self._pool is not None:
            for part in (self._images, self._pool, self._locator):
                part.close()
            self._pool = None
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        self._tracker = None
        return self.on_deactivate(state)

    on_shutdown = on_error = on_cleanup

    def finish(self) -> None:
        self.on_cleanup(None)
        self._outputs.flush()

    def _active_pool(self) -> TargetPool:
        if self._pool is None:
            raise NotActive("the node is not active")
        return self._pool

    def _apply(self, settings: NodeSettings) -> None:
        if self._pool is not None:
            self._pool.configure(settings)

    def _locate(self, tracked: TrackedObject, frame: Frame, box: Box) -> None:
        self._locator.locate(tracked, frame, box)

    def _on_image(self, message: Any) -> None:
        self._health.count("received")
        try:
            size = image_size(message)
        except InvalidImage as error:
            self._outputs.failed(error)
            return
        self._last_image = time.monotonic()
        if self._pool is not None:
            frame = Frame(next(self._frame_numbers), seconds(message.header.stamp), *size, message)
            # A frame's depth often arrives just after it, so this thread must then stay free to take that.
            self._pool.add_frame(frame, may_track=not self._locator.has_depth)

    def _report_overdue(self) -> None:
        if self._pool is not None:
            self._pool.report_overdue()

    def _diagnose(self) -> None:
        problem = "not active" if self._pool is None else ""
        if not problem and time.monotonic() - self._last_image > max(
            _SILENCE_SECONDS, self._settings.current.image_timeout
        ):
            problem = f"no usable image on {self._images.name}: {self._images.describe_publishers()}"
            self._health.warn("silence", problem)
        device = self._tracker.device if self._tracker else ""
        self._health.publish(problem, device, self._pool.reports() if self._pool else [])


def main() -> int:
    return run_node(TrackerNode)
