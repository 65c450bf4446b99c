"""Serves the browser view. It uses only the tracker's public topics and services."""

from __future__ import annotations

import os
import time
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from divtrack_ros.config import Settings, setting
from divtrack_ros.msg import TrackedObject
from divtrack_ros.ros.messages import from_bounding_box
from divtrack_ros.ros.parameters import Parameters
from divtrack_ros.ros.running import run_node
from divtrack_ros.ros.topics import IMAGE_TYPES, MatchedSubscription, steady_timer
from divtrack_ros.srv import InitTarget, StopTarget
from divtrack_ros.viewer.server import TOKEN_VARIABLE, ViewerServer

_TOPICS = {"camera": "image", "response": "debug/response"}
_FORGET_SECONDS = 1.0
_IDLE_SECONDS = 3.0
_DISCOVERY_SECONDS = 7.0  # DDS announces itself every few seconds, so a tracker that has just started may be unknown


@dataclass(frozen=True)
class ViewerSettings(Settings):
    host: str = setting("127.0.0.1", f"The address to listen on. Any but loopback needs {TOKEN_VARIABLE}.", live=False)
    port: int = setting(8080, "The port to listen on; 0 takes a free one.", (0, 65535), live=False)


class _Diagnosis(NamedTuple):
    heard: float
    text: str
    keys: frozenset[str]

    @property
    def is_fresh(self) -> bool:
        return time.monotonic() - self.heard < _IDLE_SECONDS

    def vouches_for(self, target_id: int, last_result: float) -> bool:
        """A slow camera leaves a target silent between frames, but the tracker still lists it."""
        return self.is_fresh and (f"target {target_id}" in self.keys or self.heard < last_result)


class ViewerNode(Node):
    """The web server's thread calls picture, status, start and stop."""

    def __init__(self) -> None:
        super().__init__("viewer_node")
        settings = Parameters(self, ViewerSettings()).current
        self._pictures: dict[str, Any] = {}
        self._wanted: dict[str, float] = {}
        self._feeds: dict[str, MatchedSubscription] = {}
        self._targets: dict[int, tuple[float, Any]] = {}
        self._diagnosis = _Diagnosis(-_IDLE_SECONDS, "", frozenset())
        self._init_client = self.create_client(InitTarget, "init_target")
        self._stop_client = self.create_client(StopTarget, "stop_target")
        self.create_subscription(TrackedObject, "tracked_object", self._on_tracked, 64)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        steady_timer(self, 0.1, self._follow_demand)
        token = os.environ.get(TOKEN_VARIABLE, "")
        self._server = ViewerServer(self, settings.host, settings.port, token)
        address = f"http://{settings.host}:{self._server.port}/" + ("#token=YOUR_TOKEN" if token else "")
        self.get_logger().info(f"open {address} and drag a box around the target")

    def finish(self) -> None:
        self._server.close()

    def _follow_demand(self) -> None:
        """Subscribe to images only while a page is open: the tracker draws nothing for nobody."""
        for name, topic in _TOPICS.items():
            wanted = time.monotonic() - self._wanted.get(name, -_IDLE_SECONDS) < _IDLE_SECONDS
            if wanted and name not in self._feeds:
                self._feeds[name] = MatchedSubscription(self, topic, IMAGE_TYPES, partial(self._on_picture, name))
            elif not wanted and name in self._feeds:
                self._feeds.pop(name).close()
                self._pictures.pop(name, None)

    def _on_picture(self, name: str, message: Any) -> None:
        self._pictures[name] = message

    def _live_targets(self) -> dict[int, tuple[float, Any]]:
        return {
            target_id: (heard, tracked)
            for target_id, (heard, tracked) in self._targets.items()
            if time.monotonic() - heard < _FORGET_SECONDS or self._diagnosis.vouches_for(target_id, heard)
        }

    def _on_tracked(self, tracked: Any) -> None:
        self._targets = self._live_targets() | {tracked.id: (time.monotonic(), tracked)}

    def _on_diagnostics(self, diagnostics: Any) -> None:
        for status in diagnostics.status:
            node, _, task = status.name.partition(": ")
            if task == "tracking" and (node.rpartition("/")[0] or "/") == self.get_namespace():
                values = {entry.key: entry.value or "-" for entry in status.values}
                rates = f"{values.get('input rate (Hz)')} Hz in, {values.get('output rate (Hz)')} Hz out"
                text = f"{rates}, latency {values.get('latency (ms)')} ms on {status.hardware_id}. {status.message}"
                self._diagnosis = _Diagnosis(time.monotonic(), text, frozenset(values))

    def picture(self, name: str) -> Any:
        self._wanted[name] = time.monotonic()
        return self._pictures.get(name)

    def status(self) -> dict[str, Any]:
        targets = [
            {
                "id": t.id,
                "label": t.label,
                "state": t.state,
                "confidence": t.confidence,
                "box": from_bounding_box(t.bbox),
            }
            for _, t in self._live_targets().values()
        ]
        health = self._diagnosis.text if self._diagnosis.is_fresh else "The tracker node is silent."
        return {"targets": targets, "health": health}

    def start(self, box: list[float], stamp: list[int], label: str, keep_others: bool) -> Future[dict[str, Any]]:
        request = InitTarget.Request(stamp=Time(sec=stamp[0], nanosec=stamp[1]), label=label, keep_others=keep_others)
        request.left, request.top, request.width, request.height = box
        return _call(self._init_client, request)

    def stop(self, target_id: int) -> Future[dict[str, Any]]:
        return _call(self._stop_client, StopTarget.Request(id=target_id))


def _call(client: Any, request: Any) -> Future[dict[str, Any]]:
    reply: Future[dict[str, Any]] = Future()
    reply.set_running_or_notify_cancel()
    if client.wait_for_service(_DISCOVERY_SECONDS):
        client.call_async(request).add_done_callback(
            lambda call: reply.set_result({"success": call.result().success, "message": call.result().message})
        )
    else:
        reply.set_result({"success": False, "message": "the tracker node is not running"})
    return reply


def main() -> int:
    return run_node(ViewerNode)
