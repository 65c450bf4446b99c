"""divtrack bench"""

from __future__ import annotations

import importlib.util
import json
import subprocess
import sys
from argparse import Namespace

from divtrack_ros.cli.common import print_table, tracker_settings
from divtrack_ros.config import TRACKERS
from divtrack_ros.evaluation.peers import make_tracker
from divtrack_ros.evaluation.speed import CASES, Case, busy_core, time_case, time_command, time_stages
from divtrack_ros.tracking.tracker import Tracker


def run(options: Namespace) -> None:
    settings, count = tracker_settings(options), options.frames
    names = options.trackers or [*TRACKERS, "det-plain", "csrt", *(("nanotrack", "vittrack") if options.peers else ())]
    trackers = {name: make_tracker(name, settings, options.peers) for name in names}
    ours = {name: tracker for name, tracker in trackers.items() if isinstance(tracker, Tracker)}
    for title, case in CASES.items():
        print_table(f"{title}, ms", {name: time_case([tracker], case, count) for name, tracker in trackers.items()})
    with busy_core():
        print_table(
            "a core busy, ms", {name: time_case([tracker], Case(), count) for name, tracker in trackers.items()}
        )
    if not ours:
        return
    print_table("stages, ms", {name: time_stages(tracker, count) for name, tracker in ours.items()})
    print_table("command line", {name: time_command(vars(tracker.settings), count) for name, tracker in ours.items()})
    name, first = next(iter(ours.items()))
    crowds = {
        f"{size} targets": time_case([first.spawn() for _ in range(size)], Case(), max(count // size, 2))
        for size in (4, 16)
    }
    print_table(f"{name}, ms", crowds)
    if all(importlib.util.find_spec(module) for module in ("rclpy", "divtrack_ros.msg")):
        command = [sys.executable, "-m", "divtrack_ros.ros.latency", json.dumps(vars(first.settings)), str(count)]
        print_table(f"{name} through ROS, ms", json.loads(subprocess.check_output(command).splitlines()[-1]))
    else:
        print("\nROS is not timed: source a workspace that has divtrack_ros")
