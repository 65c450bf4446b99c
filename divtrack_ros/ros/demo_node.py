"""The demo's client: calls init_target, prints what is tracked, and records debug/image."""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import Image as ImageMessage

from divtrack_ros.config import Settings, setting
from divtrack_ros.drawing import VideoOutput
from divtrack_ros.encodings import decode
from divtrack_ros.errors import InvalidSetting
from divtrack_ros.evaluation.labels import parse_box
from divtrack_ros.evaluation.sequences import labelled_video
from divtrack_ros.geometry import Box
from divtrack_ros.msg import TrackedObject
from divtrack_ros.results import State
from divtrack_ros.ros.messages import from_bounding_box, seconds
from divtrack_ros.ros.parameters import Parameters
from divtrack_ros.ros.running import run_node
from divtrack_ros.ros.topics import steady_timer
from divtrack_ros.scene import demo_box
from divtrack_ros.sources import DEFAULT_RATE
from divtrack_ros.srv import InitTarget

_END_SECONDS = 3.0
_START_SECONDS = 120.0


@dataclass(frozen=True)
class DemoSettings(Settings):
    source: str = setting("", "What the camera plays; a label file beside it gives the first box.", live=False)
    box: str = setting("", "left,top,width,height. By default the labelled box, else the image's middle.", live=False)
    video: str = setting("demo.mp4", "Where the annotated video goes.", live=False)


def _first_box(settings: DemoSettings) -> Box | None:
    if settings.box:
        return parse_box(settings.box)
    if not settings.source:
        return demo_box(0)
    source = Path(settings.source).expanduser()
    video = labelled_video(source if source.is_dir() else source.parent) if source.exists() else None
    return Box(*video.boxes[0]) if video and video.footage.samefile(source) else None


class DemoNode(Node):
    def __init__(self) -> None:
        super().__init__("demo_node")
        self.exit_code: int | None = None
        settings = Parameters(self, DemoSettings()).current
        self._box, self._path = _first_box(settings), Path(settings.video)
        source = Path(settings.source).expanduser()
        if settings.source and source.exists() and self._path.exists() and self._path.samefile(source):
            raise InvalidSetting(f"the demo would record over its source {source}; rename that file")
        self._video = VideoOutput(self._path, DEFAULT_RATE)
        self._call: Any = None
        self._states: Counter[State] = Counter()
        self._printed = (0.0, State.LOST)
        self._stamp = 0.0
        self._deadline = time.monotonic() + _START_SECONDS
        self._client = self.create_client(InitTarget, "init_target")
        self.create_subscription(ImageMessage, "debug/image", self._on_image, 5)
        self.create_subscription(TrackedObject, "tracked_object", self._on_tracked, 50)
        steady_timer(self, 0.2, self._check_for_end)

    def _on_image(self, message: Any) -> None:
        if self._states:
            self._video.write(decode(message))
        elif self._call is None and self._client.service_is_ready():
            box = self._box or Box(0, 0, message.width, message.height).grown(0.25)
            self._call = self._client.call_async(InitTarget.Request(**{k: float(v) for k, v in box._asdict().items()}))
            self._call.add_done_callback(self._on_reply)

    def _on_reply(self, call: Any) -> None:
        print(f"init_target: {call.result().message}", flush=True)
        if not call.result().success:
            self.exit_code = 1

    def _on_tracked(self, tracked: Any) -> None:
        now, state, stamp = time.monotonic(), State(tracked.state), seconds(tracked.header.stamp)
        if stamp != self._stamp:  # once the camera has ended, LOST repeats its last stamp
            self._stamp, self._deadline = stamp, now + _END_SECONDS
            self._states[state] += 1
            if now - self._printed[0] > 1 or state is not self._printed[1]:
                self._printed = (now, state)
                box = ",".join(f"{value:.0f}" for value in from_bounding_box(tracked.bbox))
                print(
                    f"target {tracked.id}  {state.name:9}  confidence {tracked.confidence:.2f}  box {box}", flush=True
                )

    def _check_for_end(self) -> None:
        if time.monotonic() > self._deadline:
            self.exit_code = 0 if self._states[State.TRACKING] else 1

    def finish(self) -> None:
        self._video.close()
        counts = ", ".join(f"{self._states[state]} {state.name}" for state in reversed(State))
        print(f"Frames: {counts}. The video is {self._path.resolve()}" if self._states else "Nothing was tracked.")


def main() -> int:
    return run_node(DemoNode)
