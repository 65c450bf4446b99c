"""divtrack bench"""

from __future__ import annotations

import importlib.util
import json
import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable, Mapping
from functools import partial

from divtrack_ros.cli.common import print_table, tracker_settings
from divtrack_ros.config import TRACKERS
from divtrack_ros.evaluation.peers import AnyTracker, make_tracker
from divtrack_ros.evaluation.speed import CASES, Case, time_cases, time_command, time_stages
from divtrack_ros.tracking.tracker import Tracker


def run(options: Namespace) -> None:
    settings, count = tracker_settings(options), options.frames
    names = options.trackers or [*TRACKERS, "det-plain", "csrt", *(("nanotrack", "vittrack") if options.peers else ())]
    trackers = {name: make_tracker(name, settings, options.peers) for name in names}
    ours = {name: tracker for name, tracker in trackers.items() if isinstance(tracker, Tracker)}

    def fresh(name: str, targets: int = 1) -> list[AnyTracker]:
        return [
            ours[name].spawn() if name in ours else make_tracker(name, settings, options.peers) for _ in range(targets)
        ]

    def report(makers: Mapping[str, Callable[[], list[AnyTracker]]], cases: Mapping[str, Case], frames: int) -> None:
        for title, rows in time_cases(makers, cases, frames).items():
            print_table(f"{title}, ms", rows)

    report({name: partial(fresh, name) for name in trackers}, CASES, count)
    if not ours:
        return
    print_table("stages, ms", {name: time_stages(tracker, count) for name, tracker in ours.items()})
    print_table("command line", {name: time_command(vars(tracker.settings), count) for name, tracker in ours.items()})
    name, first = next(iter(ours.items()))
    report({f"{size} targets": partial(fresh, name, size) for size in (1, 4, 16)}, {name: Case()}, max(count // 4, 2))
    if all(importlib.util.find_spec(module) for module in ("rclpy", "divtrack_ros.msg")):
        command = [sys.executable, "-m", "divtrack_ros.ros.latency", json.dumps(vars(first.settings)), str(count)]
        print_table(f"{name} through ROS, ms", json.loads(subprocess.check_output(command).splitlines()[-1]))
    else:
        print("\nROS is not timed: source a workspace that has divtrack_ros")
