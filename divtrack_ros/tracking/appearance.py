"""What the shared tracking layer needs from a paper's model. Boxes here are in crop pixels."""

from __future__ import annotations

from typing import Any, Protocol

from torch import Tensor

from divtrack_ros.config import TrackerSettings
from divtrack_ros.geometry import Box
from divtrack_ros.results import Response


class Appearance(Protocol):
    """What has been learned about one target."""

    def score(self, stacked: Tensor) -> tuple[Response, Any, int]:
        """The best of crops at one or more scales: its response, a sample to learn from, and its index."""

    def learn(self, sample: Any, box: Box, settings: TrackerSettings, distracted: bool) -> None: ...

    def correct(self, sample: Any, box: Box) -> None: ...


class AppearanceModel(Protocol):
    def start(self, stacked: Tensor, boxes: list[Box], settings: TrackerSettings) -> Appearance:
        """Learn a new target from views of its first frame. The first view is the plain one."""
