"""Single-object visual tracking for robots, with or without ROS."""

import pkgutil
from typing import TYPE_CHECKING, Any

# colcon generates divtrack_ros.msg and divtrack_ros.srv in another folder than a checkout's.
__path__ = pkgutil.extend_path(__path__, __name__)

from divtrack_ros.errors import DivtrackError
from divtrack_ros.geometry import Box
from divtrack_ros.results import Result, State

if TYPE_CHECKING:
    from divtrack_ros.tracking.tracker import Tracker

__all__ = ["Box", "DivtrackError", "Result", "State", "Tracker"]


def __getattr__(name: str) -> Any:
    # A node that only wants the messages must not need PyTorch.
    if name == "Tracker":
        from divtrack_ros.tracking.tracker import Tracker

        return Tracker
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
