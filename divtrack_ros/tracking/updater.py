"""Updating a pool's targets, always on the newest frame, and by one thread at a time."""

from __future__ import annotations

import time
from functools import partial

from divtrack_ros.errors import InvalidImage
from divtrack_ros.results import Result
from divtrack_ros.runtime.batching import together
from divtrack_ros.tracking.frames import Frame, Pixels
from divtrack_ros.tracking.roster import WATCH_SECONDS, Entry, Roster


class Updater:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._last_frame_claimed = -1
        self._claimed = False
        self.seconds = 0.0
        """How long the last frame took."""

    def run(self) -> None:
        """Track the frames that no other thread claims, until the roster is closed."""
        roster = self._roster
        while True:
            with roster.changed:
                while not roster.closed and not (frame := self.claim()):
                    if not roster.changed.wait(WATCH_SECONDS) and self._claimed:
                        roster.report_overdue()  # the thread that usually does so is tracking, and may be stuck
                if roster.closed or frame is None:
                    return
            self.track(frame)

    def claim(self) -> Frame | None:
        """The newest frame, if it needs tracking and nobody is at it. Call this with the lock held, then `track`."""
        frame = self._roster.cache.newest
        if frame is None or self._claimed:
            return None
        if frame.number == self._last_frame_claimed and not any(e.behind(frame) for e in self._roster.entries.values()):
            return None
        self._claimed, self._last_frame_claimed = True, frame.number
        return frame

    def track(self, frame: Frame) -> None:
        started = time.monotonic()
        try:
            self._track_all(frame)
        except Exception as error:
            self._roster.listener.failed(error)
        with self._roster.changed:
            self._claimed, self.seconds = False, time.monotonic() - started
            self._roster.changed.notify_all()

    def _track_all(self, frame: Frame) -> None:
        roster, pixels = self._roster, Pixels(frame)
        with roster.changed:
            entries = list(roster.entries.values())
        together([partial(self._track_one, entry, frame, pixels) for entry in entries])
        with roster.changed:
            reports = [e.report for e in roster.entries.values() if e.position == frame.number and not e.owed_a_frame]
            if pixels.decoded or not entries:
                roster.listener.all_reported(frame, reports)
        roster.listener.frame_done(frame, pixels.image, reports)

    def _track_one(self, entry: Entry, frame: Frame, pixels: Pixels) -> None:
        roster = self._roster
        with roster.changed:
            if not entry.behind(frame):
                return
            entry.busy, entry.tracker.settings = True, roster.settings
        try:
            entry.tracker.update(pixels.picture(), partial(self._report_if_fresh, entry, frame))
        except Exception as error:
            roster.listener.failed(error)
            # A damaged image is dropped like any other; a run of them makes the target overdue.
            if not isinstance(error, InvalidImage):
                self._report_if_fresh(entry, frame, None)
        with roster.changed:
            entry.busy, entry.owed_a_frame, entry.position = False, False, frame.number
            roster.changed.notify_all()

    def _report_if_fresh(self, entry: Entry, frame: Frame, result: Result | None) -> None:
        with self._roster.changed:
            if time.monotonic() - frame.received < self._roster.settings.image_timeout:
                entry.reported_at = time.monotonic()
                self._roster.report(entry, frame, result)
