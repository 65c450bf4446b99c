"""Several targets on one live camera: what the node may ask for, and which thread does it."""

from __future__ import annotations

import threading
from collections.abc import Iterable

from divtrack_ros.config import NodeSettings
from divtrack_ros.encodings import decode, packed
from divtrack_ros.errors import InvalidImage, LabelTooLong, NoImage
from divtrack_ros.geometry import checked_box
from divtrack_ros.tracking.frames import Frame
from divtrack_ros.tracking.roster import Job, Listener, Report, Roster
from divtrack_ros.tracking.starter import Starter
from divtrack_ros.tracking.tracker import Tracker
from divtrack_ros.tracking.updater import Updater

MAX_LABEL_LENGTH = 256
_HEAD_START = 0.002  # seconds that tracking has the interpreter to itself: enough to reach the backbone
_CALLERS_SHARE = 2 / 3  # of the time between frames; receiving and packing them need the rest
_CALLERS_SECONDS = 0.035


class TargetPool:
    def __init__(self, tracker: Tracker, settings: NodeSettings, listener: Listener) -> None:
        self._tracker = tracker
        self._roster = roster = Roster(settings, listener)
        self._updater = Updater(roster)
        self._threads = [threading.Thread(target=part.run, daemon=True) for part in (self._updater, Starter(roster))]
        for thread in self._threads:
            thread.start()

    def configure(self, settings: NodeSettings) -> None:
        self._roster.settings = settings

    def add_frame(self, frame: Frame, may_track: bool) -> None:
        """With `may_track` the caller tracks the frame if that is quick, because waking a thread delays the result."""
        roster = self._roster
        with roster.changed:
            previous = roster.cache.newest
            roster.cache.add(frame, roster.settings.cache_megabytes * 2**20)
            interval = frame.received - previous.received if previous else 0
            quick = self._updater.seconds < min(_CALLERS_SHARE * interval, _CALLERS_SECONDS)
            claimed = may_track and quick and self._updater.claim()
            if not claimed:
                roster.changed.notify_all()
                if roster.entries and all(entry.behind(frame) for entry in roster.entries.values()):
                    roster.changed.wait(_HEAD_START)
        if claimed:
            self._updater.track(frame)
        if previous:
            message = packed(previous.message)  # outside the lock, which tracking may need now
            with roster.changed:
                roster.cache.repack(previous, message)

    def reports(self) -> list[Report]:
        """The latest of each target, oldest target first."""
        with self._roster.changed:
            return self._roster.reports()

    def start(
        self, box: Iterable[float], stamp: float = 0, label: str = "", keep_others: bool = False, target_id: int = 0
    ) -> int:
        """Start a target, or correct `target_id`, and return its id. A refusal changes nothing."""
        if len(label) > MAX_LABEL_LENGTH:
            raise LabelTooLong(f"the label has {len(label)} characters; the most is {MAX_LABEL_LENGTH}")
        roster = self._roster
        with roster.changed:
            frame = roster.cache.find(stamp)
        visible = checked_box(box, frame.width, frame.height)
        try:
            job = Job(frame, decode(frame.message), visible)
        except InvalidImage as error:
            raise NoImage(f"the image to start on is unusable: {error}") from error
        with roster.changed:
            entry = roster.find(target_id) if target_id else roster.add(self._tracker.spawn(), job.box, keep_others)
            entry.job, entry.report = job, entry.report._replace(label=label or entry.report.label)
            roster.changed.notify_all()
            return entry.report.id

    def stop(self, target_id: int = 0) -> int:
        """Stop one target, or all for zero. Returns how many there were."""
        with self._roster.changed:
            return self._roster.stop(target_id)

    def report_overdue(self) -> None:
        """Report LOST for each target that has had no result in time, whatever the reason."""
        with self._roster.changed:
            self._roster.report_overdue()

    def close(self) -> None:
        with self._roster.changed:
            self._roster.stop()
            self._roster.closed = True
            self._roster.changed.notify_all()
        for thread in self._threads:
            thread.join()
