"""Starting and correcting a pool's targets on a thread of its own, so that no target waits for another."""

from __future__ import annotations

import math

from divtrack_ros.encodings import decode
from divtrack_ros.errors import InvalidImage
from divtrack_ros.tracking.roster import Entry, Roster

_CATCH_UP_STEPS = 40


class Starter:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster

    def run(self) -> None:
        """Until the roster is closed."""
        roster = self._roster
        while True:
            with roster.changed:
                roster.changed.wait_for(lambda: roster.closed or self._entry_with_job())
                entry = self._entry_with_job()
                if roster.closed or entry is None or entry.job is None:
                    return
                job, entry.job, entry.busy, entry.tracker.settings = entry.job, None, True, roster.settings
            try:
                (entry.tracker.init if entry.position is None else entry.tracker.correct)(job.image, job.box)
                position = self._catch_up(entry, job.frame.number)
            except Exception as error:
                roster.listener.failed(error)
                with roster.changed:
                    if entry.report.id in roster.entries:
                        roster.stop(entry.report.id)
                continue
            with roster.changed:
                entry.busy, entry.owed_a_frame, entry.position = False, True, position
                entry.velocity.reset()
                roster.changed.notify_all()

    def _entry_with_job(self) -> Entry | None:
        newest = self._roster.cache.newest
        waiting = [
            entry
            for entry in self._roster.entries.values()
            if entry.job and not entry.busy and not (entry.owed_a_frame and newest and entry.behind(newest))
        ]
        return min(waiting, key=lambda entry: entry.job.frame.number if entry.job else 0, default=None)

    def _catch_up(self, entry: Entry, position: int) -> int:
        """Track through the frames since the box's, leaving the newest to be reported.

        Frames are skipped as needed to finish in a fixed number of steps, even if the camera is the faster.
        """
        for steps_left in range(_CATCH_UP_STEPS, 0, -1):
            with self._roster.changed:
                missed = self._roster.cache.after(position)[:-1]
                if not missed or entry.report.id not in self._roster.entries:
                    break
            frame = missed[math.ceil(len(missed) / steps_left) - 1]
            position = frame.number
            try:
                entry.tracker.update(decode(frame.message))
            except InvalidImage as error:
                self._roster.listener.failed(error)
        return position
