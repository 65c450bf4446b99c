"""Several targets on one live camera.

One thread tracks, always on the newest frame. Another starts and corrects targets and brings them up to date, so
that no target waits for another. Whatever happens to a target, its last report is LOST.
"""

from __future__ import annotations

import itertools
import math
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol

from divtrack_ros.config import NodeSettings
from divtrack_ros.encodings import decode, packed
from divtrack_ros.errors import InvalidImage, LabelTooLong, NoImage, TooManyTargets, UnknownTarget
from divtrack_ros.geometry import Box, checked_box
from divtrack_ros.images import Image
from divtrack_ros.results import Result, State
from divtrack_ros.runtime.batching import together
from divtrack_ros.tracking.frames import Frame, FrameCache, Pixels
from divtrack_ros.tracking.tracker import Tracker
from divtrack_ros.tracking.velocity import VelocityEstimate

MAX_LABEL_LENGTH = 256
_CATCH_UP_STEPS = 40
_HEAD_START = 0.002  # seconds that tracking has the interpreter to itself: enough to reach the backbone


class Report(NamedTuple):
    id: int
    label: str
    result: Result
    velocity: tuple[float, float] = (0.0, 0.0)


class Listener(Protocol):
    """The first two are called with the pool locked, which keeps a late result from following a LOST."""

    def target_reported(self, frame: Frame, report: Report, oldest: bool) -> None: ...

    def all_reported(self, frame: Frame, reports: list[Report]) -> None: ...

    def frame_done(self, frame: Frame, image: Callable[[], Image], reports: list[Report]) -> None: ...

    def failed(self, error: Exception) -> None: ...


class _Job(NamedTuple):
    frame: Frame
    image: Image
    box: Box


@dataclass(eq=False)
class _Entry:
    tracker: Tracker
    report: Report
    job: _Job | None = None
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


class TargetPool:
    _ids = itertools.count(1)  # shared, so that an id means one target even across a deactivation

    def __init__(self, tracker: Tracker, settings: NodeSettings, listener: Listener) -> None:
        self.settings = settings
        self._tracker, self._listener = tracker, listener
        self._changed = threading.Condition()
        self._cache = FrameCache()
        self._entries: dict[int, _Entry] = {}
        self._last_frame_done = -1
        self._closed = False
        self._threads = [
            threading.Thread(target=work, daemon=True) for work in (self._track_forever, self._start_forever)
        ]
        for thread in self._threads:
            thread.start()

    def add_frame(self, frame: Frame) -> None:
        with self._changed:
            previous = self._cache.newest
            self._cache.add(frame, self.settings.cache_megabytes * 2**20)
            self._changed.notify_all()
            if self._entries and all(entry.behind(frame) for entry in self._entries.values()):
                self._changed.wait(_HEAD_START)
        if previous:
            message = packed(previous.message)  # outside the lock, which tracking needs now
            with self._changed:
                self._cache.repack(previous, message)

    def reports(self) -> list[Report]:
        """The latest of each target, oldest target first."""
        with self._changed:
            return [entry.report for entry in self._entries.values()]

    def start(
        self, box: Iterable[float], stamp: float = 0, label: str = "", keep_others: bool = False, target_id: int = 0
    ) -> int:
        """Start a target, or correct `target_id`, and return its id. A refusal changes nothing."""
        if len(label) > MAX_LABEL_LENGTH:
            raise LabelTooLong(f"the label has {len(label)} characters; the most is {MAX_LABEL_LENGTH}")
        with self._changed:
            frame = self._cache.find(stamp)
        visible = checked_box(box, frame.width, frame.height)
        try:
            job = _Job(frame, decode(frame.message), visible)
        except InvalidImage as error:
            raise NoImage(f"the image to start on is unusable: {error}") from error
        with self._changed:
            entry = self._entry(target_id) if target_id else self._new_entry(job.box, keep_others)
            entry.job, entry.report = job, entry.report._replace(label=label or entry.report.label)
            self._changed.notify_all()
            return entry.report.id

    def stop(self, target_id: int = 0) -> int:
        """Stop one target, or all for zero. Returns how many there were."""
        with self._changed:
            entries = [self._entry(target_id)] if target_id else list(self._entries.values())
            self._report_lost(entries)
            for entry in entries:
                del self._entries[entry.report.id]
            return len(entries)

    def report_overdue(self) -> None:
        """Report LOST for each target that has had no result in time, whatever the reason."""
        with self._changed:
            deadline = time.monotonic() - self.settings.image_timeout
            self._report_lost([entry for entry in self._entries.values() if entry.reported_at < deadline])

    def close(self) -> None:
        with self._changed:
            self.stop()
            self._closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _entry(self, target_id: int) -> _Entry:
        if target_id not in self._entries:
            raise UnknownTarget(f"there is no target {target_id}; the targets are {list(self._entries)}")
        return self._entries[target_id]

    def _new_entry(self, box: Box, keep_others: bool) -> _Entry:
        if not keep_others:
            self.stop()
        if len(self._entries) >= self.settings.max_targets:
            raise TooManyTargets(f"there are already {len(self._entries)} targets; stop one, or raise max_targets")
        entry = _Entry(self._tracker.spawn(), Report(next(self._ids), "", Result(box, 0.0, State.LOST)))
        self._entries[entry.report.id] = entry
        return entry

    def _report(self, entry: _Entry, frame: Frame, result: Result | None) -> None:
        """None reports the last box as LOST."""
        if self._entries.get(entry.report.id) is not entry:
            return
        result = result or Result(entry.report.result.box, 0.0, State.LOST)
        if result.state is State.LOST or entry.image_size != (frame.width, frame.height):
            entry.velocity.reset()
        entry.image_size = (frame.width, frame.height)
        velocity = (0.0, 0.0) if result.state is State.LOST else entry.velocity.update(frame.stamp, *result.box.centre)
        entry.report = entry.report._replace(result=result, velocity=velocity)
        self._listener.target_reported(frame, entry.report, entry is next(iter(self._entries.values())))

    def _report_if_fresh(self, entry: _Entry, frame: Frame, result: Result | None) -> None:
        with self._changed:
            if time.monotonic() - frame.received < self.settings.image_timeout:
                entry.reported_at = time.monotonic()
                self._report(entry, frame, result)

    def _report_lost(self, entries: list[_Entry]) -> None:
        if entries and (frame := self._cache.newest):
            for entry in entries:
                self._report(entry, frame, None)
            self._listener.all_reported(frame, self.reports())

    def _frame_to_track(self) -> Frame | None:
        frame = self._cache.newest
        if frame and (frame.number > self._last_frame_done or any(e.behind(frame) for e in self._entries.values())):
            return frame
        return None

    def _track_forever(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._frame_to_track())
                frame = self._frame_to_track()
                if self._closed or frame is None:
                    return
                self._last_frame_done = frame.number
            try:
                self._track(frame)
            except Exception as error:
                self._listener.failed(error)

    def _track(self, frame: Frame) -> None:
        pixels = Pixels(frame)
        with self._changed:
            entries = list(self._entries.values())
        together([partial(self._track_one, entry, frame, pixels) for entry in entries])
        with self._changed:
            reports = [e.report for e in self._entries.values() if e.position == frame.number and not e.owed_a_frame]
            if pixels.decoded or not entries:
                self._listener.all_reported(frame, reports)
        self._listener.frame_done(frame, pixels.image, reports)

    def _track_one(self, entry: _Entry, frame: Frame, pixels: Pixels) -> None:
        with self._changed:
            if not entry.behind(frame):
                return
            entry.busy, entry.tracker.settings = True, self.settings
        try:
            entry.tracker.update(pixels.picture(), partial(self._report_if_fresh, entry, frame))
        except Exception as error:
            self._listener.failed(error)
            # A damaged image is dropped like any other; a run of them makes the target overdue.
            if not isinstance(error, InvalidImage):
                self._report_if_fresh(entry, frame, None)
        with self._changed:
            entry.busy, entry.owed_a_frame, entry.position = False, False, frame.number
            self._changed.notify_all()

    def _entry_with_job(self) -> _Entry | None:
        newest = self._cache.newest
        waiting = [
            entry
            for entry in self._entries.values()
            if entry.job and not entry.busy and not (entry.owed_a_frame and newest and entry.behind(newest))
        ]
        return min(waiting, key=lambda entry: entry.job.frame.number if entry.job else 0, default=None)

    def _start_forever(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._entry_with_job())
                entry = self._entry_with_job()
                if self._closed or entry is None or entry.job is None:
                    return
                job, entry.job, entry.busy, entry.tracker.settings = entry.job, None, True, self.settings
            try:
                (entry.tracker.init if entry.position is None else entry.tracker.correct)(job.image, job.box)
                position = self._catch_up(entry, job.frame.number)
            except Exception as error:
                self._listener.failed(error)
                with self._changed:
                    if entry.report.id in self._entries:
                        self.stop(entry.report.id)
                continue
            with self._changed:
                entry.busy, entry.owed_a_frame, entry.position = False, True, position
                entry.velocity.reset()
                self._changed.notify_all()

    def _catch_up(self, entry: _Entry, position: int) -> int:
        """Track through the frames since the box's, leaving the newest to be reported.

        Frames are skipped as needed to finish in a fixed number of steps, even if the camera is the faster.
        """
        for steps_left in range(_CATCH_UP_STEPS, 0, -1):
            with self._changed:
                missed = self._cache.after(position)[:-1]
                if not missed or entry.report.id not in self._entries:
                    break
            frame = missed[math.ceil(len(missed) / steps_left) - 1]
            position = frame.number
            try:
                entry.tracker.update(decode(frame.message))
            except InvalidImage as error:
                self._listener.failed(error)
        return position
