"""Writes the files that follow from the settings: `make docs`. A test fails while they are out of date."""

from __future__ import annotations

import json
import textwrap
from pathlib import Path

from divtrack_ros.config import NodeSettings, Spec, TrackerSettings
from divtrack_ros.ros.camera_node import CameraSettings
from divtrack_ros.ros.demo_node import DemoSettings
from divtrack_ros.ros.follower_node import FollowerSettings
from divtrack_ros.ros.viewer_node import ViewerSettings

_INTRODUCTION = """# Parameters

<!-- Written by `make docs` from the settings classes. -->

| Where | How to give a setting |
|---|---|
| Python | `Tracker("det", threads=2)` |
| Command line | `--set threads=2`, or `--params FILE.yaml` |
| ROS | `params_file:=FILE.yaml`, starting from [config/tracker.yaml](../config/tracker.yaml) |
| A running node | `ros2 param set /tracker_node tracking_confidence 0.9`, for those marked live |

A value out of range is refused with the range, and a misspelt name with the right one.
"""


def _table(title: str, specs: dict[str, Spec]) -> str:
    rows = [
        f"| `{name}` | `{json.dumps(spec.default)}` | {spec.allowed} | {'yes' if spec.live else ''} | {spec.meaning} |"
        for name, spec in specs.items()
    ]
    return "\n".join(
        [f"\n## {title}\n", "| Name | Default | Allowed | Live | Meaning |", "|---|---|---|---|---|", *rows, ""]
    )


def generated_files() -> dict[str, str]:
    tracker, node = TrackerSettings.specs(), NodeSettings.specs()
    tables = {
        "The tracker: Python, command line and tracker_node": tracker,
        "tracker_node only": {name: spec for name, spec in node.items() if name not in tracker},
        "viewer_node": ViewerSettings.specs(),
        "follower_node": FollowerSettings.specs(),
        "camera_node": CameraSettings.specs(),
        "demo_node": DemoSettings.specs(),
    }
    entries = [
        textwrap.fill(f"{spec.meaning} ({spec.allowed})", 116, initial_indent="    # ", subsequent_indent="    # ")
        + f"\n    {name}: {json.dumps(spec.default)}\n"
        for name, spec in node.items()
    ]
    return {
        "docs/parameters.md": _INTRODUCTION + "".join(_table(title, specs) for title, specs in tables.items()),
        "config/tracker.yaml": "# Every setting of tracker_node at its default. Pass a copy as params_file.\n"
        "/**:\n  ros__parameters:\n" + "\n".join(entries),
    }


if __name__ == "__main__":
    for file_name, content in generated_files().items():
        Path(file_name).write_text(content)
