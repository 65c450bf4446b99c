"""The targets and frames that a pool's threads share. Whatever happens to a target, its last report is LOST."""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from divtrack_ros.config import NodeSettings
from divtrack_ros.errors import TooManyTargets, UnknownTarget
from divtrack_ros.geometry import Box
from divtrack_ros.images import Image
from divtrack_ros.results import Result, State
from divtrack_ros.tracking.frames import Frame, FrameCache
from divtrack_ros.tracking.tracker import Tracker
from divtrack_ros.tracking.velocity import VelocityEstimate

WATCH_SECONDS = 0.05
"""How often to look for overdue targets."""


class Report(NamedTuple):
    id: int
    label: str
    result: Result
    velocity: tuple[float, float] = (0.0, 0.0)


class Listener(Protocol):
    """The first two are called with the roster locked, which keeps a late result from following a LOST."""

    def target_reported(self, frame: Frame, report: Report, oldest: bool) -> None: ...

    def all_reported(self, frame: Frame, reports: list[Report]) -> None: ...

    def frame_done(self, frame: Frame, image: Callable[[], Image], reports: list[Report]) -> None: ...

    def failed(self, error: Exception) -> None: ...


class Job(NamedTuple):
    frame: Frame
    image: Image
    box: Box


@dataclass(eq=False)
class Entry:
    tracker: Tracker
    report: Report
    job: Job | None = None
    position: int | None = None
    """The number of the last frame that the tracker saw; None until it has started."""
    busy: bool = False
    owed_a_frame: bool = False
    """Set after a job, so that a stream of corrections cannot keep a target from ever being reported."""
    reported_at: float = field(default_factory=time.monotonic)
    velocity: VelocityEstimate = field(default_factory=VelocityEstimate)
    image_size: tuple[int, int] = (0, 0)

    def behind(self, frame: Frame) -> bool:
        return not self.busy and self.position is not None and self.position < frame.number


class Roster:
    """Hold `changed` to use it."""

    _ids = itertools.count(1)  # shared, so that an id means one target even across a deactivation

    def __init__(self, settings: NodeSettings, listener: Listener) -> None:
        self.settings, self.listener = settings, listener
        self.changed = threading.Condition()
        self.cache = FrameCache()
        self.entries: dict[int, Entry] = {}
        self.closed = False

    def reports(self) -> list[Report]:
        return [entry.report for entry in self.entries.values()]

    def find(self, target_id: int) -> Entry:
        if target_id not in self.entries:
            raise UnknownTarget(f"there is no target {target_id}; the targets are {list(self.entries)}")
        return self.entries[target_id]

    def add(self, tracker: Tracker, box: Box, keep_others: bool) -> Entry:
        if not keep_others:
            self.stop()
        if len(self.entries) >= self.settings.max_targets:
            raise TooManyTargets(f"there are already {len(self.entries)} targets; stop one, or raise max_targets")
        entry = Entry(tracker, Report(next(self._ids), "", Result(box, 0.0, State.LOST)))
        self.entries[entry.report.id] = entry
        return entry

    def stop(self, target_id: int = 0) -> int:
        entries = [self.find(target_id)] if target_id else list(self.entries.values())
        self._report_lost(entries)
        for entry in entries:
            del self.entries[entry.report.id]
        return len(entries)

    def report_overdue(self) -> None:
        deadline = time.monotonic() - self.settings.image_timeout
        self._report_lost([entry for entry in self.entries.values() if entry.reported_at < deadline])

    def report(self, entry: Entry, frame: Frame, result: Result | None) -> None:
        """None reports the last box as LOST."""
        if self.entries.get(entry.report.id) is not entry:
            return
        result = result or Result(entry.report.result.box, 0.0, State.LOST)
        if result.state is State.LOST or entry.image_size != (frame.width, frame.height):
            entry.velocity.reset()
        entry.image_size = (frame.width, frame.height)
        velocity = (0.0, 0.0) if result.state is State.LOST else entry.velocity.update(frame.stamp, *result.box.centre)
        entry.report = entry.report._replace(result=result, velocity=velocity)
        self.listener.target_reported(frame, entry.report, entry is next(iter(self.entries.values())))

    def _report_lost(self, entries: list[Entry]) -> None:
        if entries and (frame := self.cache.newest):
            for entry in entries:
                self.report(entry, frame, None)
            self.listener.all_reported(frame, self.reports())
