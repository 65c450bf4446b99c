"""Timing trackers on generated scenes, in Python and from the command line."""

from __future__ import annotations

import cProfile
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from timeit import timeit
from typing import NamedTuple, cast

import cv2
import numpy as np
from tqdm import tqdm

from divtrack_ros.drawing import VideoOutput
from divtrack_ros.evaluation.metrics import Array
from divtrack_ros.evaluation.peers import AnyTracker
from divtrack_ros.geometry import Box
from divtrack_ros.images import Image
from divtrack_ros.scene import ground, place, rover
from divtrack_ros.tracking.tracker import Tracker

_LOOP = 20
_STAGES = {
    "crop": ("images.py", "crop"),
    "backbone": ("networks.py", "extract"),
    "score": ("online.py", "score"),
    "box": ("references.py", "measure"),
    "learn": ("online.py", "learn"),
}


class Case(NamedTuple):
    width: int = 640
    height: int = 480
    size: float = 0.15
    """Of the target, as a share of the image's height."""
    sway: float = 0.1
    """How far it moves to each side, in its own size."""
    lost: bool = False
    busy: bool = False
    """Whether another process takes a core."""

    def box(self, index: int) -> Box:
        side, phase = self.size * self.height, 2 * math.pi * index / _LOOP
        return Box.around(self.width / 2 + self.sway * side * math.sin(phase), self.height / 2, side, side)

    def frames(self, count: int) -> Iterator[Image]:
        backdrop, sprite = cv2.resize(ground(), (self.width, self.height)), rover()
        loop = [backdrop.copy() for _ in range(_LOOP)]
        for index, frame in enumerate(loop):
            place(frame, sprite, self.box(index))
        return (backdrop if index and self.lost else loop[index % _LOOP] for index in range(count))


CASES = {
    "320x240": Case(320, 240),
    "640x480": Case(),
    "1280x720": Case(1280, 720),
    "1920x1080": Case(1920, 1080),
    "3840x2160": Case(3840, 2160),
    "tiny target": Case(size=0.025),
    "huge target": Case(size=0.9),
    "fast target": Case(sway=2.0),
    "lost": Case(lost=True),
    "a core busy": Case(busy=True),
}


def summary(seconds: Array) -> dict[str, float]:
    return {
        "mean": 1000 * seconds.mean(),
        "median": 1000 * float(np.median(seconds)),
        "p99": 1000 * float(np.percentile(seconds, 99)),
    }


class _Timing:
    """One target in each tracker that `make` gives, followed through a case's frames. Each turn also starts a spare."""

    def __init__(self, make: Callable[[], list[AnyTracker]], frames: list[Image], box: Box) -> None:
        self._trackers, self._frames = make(), iter(frames[1:])
        self._start_spare = partial(make()[0].init, frames[0], box)
        self._seconds: list[float] = []
        self._start_seconds: list[float] = []
        for tracker in self._trackers:
            tracker.init(frames[0], box)

    def take_turn(self) -> None:
        self._start_seconds.append(timeit(self._start_spare, number=1))
        for frame in islice(self._frames, _LOOP):
            started = time.perf_counter()
            if self._trackers[1:]:
                Tracker.update_all(cast(list[Tracker], self._trackers), frame)
            else:
                self._trackers[0].update(frame)
            self._seconds.append(time.perf_counter() - started)

    def figures(self) -> dict[str, float]:
        """Milliseconds a frame, and to start one target."""
        return summary(np.array(self._seconds)) | {"start": 1000 * float(np.median(self._start_seconds))}


def time_cases(
    makers: Mapping[str, Callable[[], list[AnyTracker]]], cases: Mapping[str, Case], count: int
) -> dict[str, dict[str, dict[str, float]]]:
    """By case and by name. All take short turns, so that a machine whose speed wanders treats them alike."""
    timings = {}
    for title, case in tqdm(cases.items(), "starting", leave=False, unit="case", disable=None):
        frames = list(case.frames(count + 1))
        timings[title] = {name: _Timing(make, frames, case.box(0)) for name, make in makers.items()}
    for _ in tqdm(range(math.ceil(count / _LOOP)), "timing", leave=False, unit="turn", disable=None):
        for title, row in timings.items():
            with _busy_core() if cases[title].busy else nullcontext():
                for timing in row.values():
                    timing.take_turn()
    return {title: {name: timing.figures() for name, timing in row.items()} for title, row in timings.items()}


def time_stages(tracker: Tracker, count: int) -> dict[str, float]:
    """Milliseconds a frame in each stage, under a profiler, which inflates "other"."""
    first, *frames = Case().frames(count + 1)
    tracker.init(first, Case().box(0))
    with cProfile.Profile() as profile:
        for frame in frames:
            tracker.update(frame)
    totals: dict[tuple[str, str], float] = {}
    for entry in profile.getstats():
        if not isinstance(entry.code, str):
            key = (Path(entry.code.co_filename).name, entry.code.co_name)
            totals[key] = max(totals.get(key, 0), 1000 * entry.totaltime / count)
    stages = {name: totals.get(key, 0.0) for name, key in _STAGES.items()}
    return stages | {"other": totals["tracker.py", "update"] - sum(stages.values())}


@contextmanager
def _busy_core() -> Iterator[None]:
    with subprocess.Popen(
        [sys.executable, "-c", "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"]
    ) as hog:
        try:
            yield
        finally:
            hog.kill()


def time_command(settings: Mapping[str, object], count: int) -> dict[str, float]:
    """`divtrack track` on a 640x480 video, decoding included."""
    with tempfile.TemporaryDirectory() as folder:
        video = Path(folder, "scene.mp4")
        with closing(VideoOutput(video, 30)) as output:
            for frame in Case().frames(count + 1):
                output.write(frame)
        command = [
            sys.executable,
            "-m",
            "divtrack_ros.cli",
            "track",
            str(video),
            "--box",
            ",".join(map(str, Case().box(0))),
        ]
        command += [f"--set={name}={value}" for name, value in settings.items() if value != ""]
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            assert process.stdout is not None
            times, peak = [], 0.0
            for _ in process.stdout:
                times.append(time.perf_counter())
                peak = max(peak, megabytes(process.pid, "VmHWM")) if len(times) % 10 == 2 else peak
    if process.returncode:
        raise ChildProcessError(f"`divtrack track` ended with status {process.returncode}")
    return {
        "seconds to first row": times[1] - started,
        "ms a frame": 1000 * (times[-1] - times[1]) / count,
        "peak MB": peak,
    }


def megabytes(process_id: int, field: str = "VmRSS") -> float:
    """A memory figure of a process, from Linux's /proc; NaN where there is none."""
    status = Path(os.sep, "proc", str(process_id), "status")
    rows = [line.split() for line in status.read_text().splitlines()] if status.exists() else []
    return next((int(row[1]) / 1024 for row in rows if row[0] == f"{field}:"), math.nan)
