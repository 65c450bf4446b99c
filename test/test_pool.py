"""Which thread tracks a frame. The pool's other behaviour is tested through the node, in ros/."""

import itertools
import queue
import threading
import time
from types import SimpleNamespace

import pytest
from staging import START, image_fields, scene

from divtrack_ros.config import NodeSettings
from divtrack_ros.results import Result, State
from divtrack_ros.tracking.frames import Frame
from divtrack_ros.tracking.pool import TargetPool

PATIENCE = 60
MESSAGE = SimpleNamespace(**image_fields(scene(START)))


class Probe:
    """A pool's tracker and its listener. Each update takes as long as `work` does."""

    def __init__(self):
        self.work = lambda: None
        self.states, self.errors = queue.Queue(), []
        self._numbers, self._received = itertools.count(), time.monotonic()
        self.pool = TargetPool(self, NodeSettings(image_timeout=PATIENCE), self)

    def spawn(self):
        return self

    def init(self, *_):
        pass

    def update(self, _, on_result=lambda _: None):
        self.work()
        on_result(Result(START, 1.0, State.TRACKING))

    def target_reported(self, _, report, __):
        self.states.put((report.result.state, threading.current_thread()))

    def all_reported(self, *_):
        pass

    frame_done = all_reported

    def failed(self, error):
        self.errors.append(error)

    def show(self, interval=1.0, may_track=True):
        self._received += interval
        frame = Frame(next(self._numbers), 0, MESSAGE.width, MESSAGE.height, MESSAGE, self._received)
        self.pool.add_frame(frame, may_track)

    def tracked_here(self, **options):
        self.show(**options)
        _, thread = self.states.get(timeout=PATIENCE)
        time.sleep(0.02)  # for the other thread to finish the frame
        return thread is threading.current_thread()


@pytest.fixture
def probe():
    made = Probe()
    made.show()
    made.pool.start(START)
    made.tracked_here()
    yield made
    made.pool.close()
    assert not made.errors


def test_the_caller_tracks_quick_frames_only_if_it_may(probe):
    assert any(probe.tracked_here() for _ in range(10))
    assert not any(probe.tracked_here(may_track=False) for _ in range(10))


@pytest.mark.parametrize(("seconds", "interval"), [(0.05, 1.0), (0.01, 0.012)])
def test_a_slow_tracker_or_a_fast_camera_leaves_the_caller_free(probe, seconds, interval):
    probe.work = lambda: time.sleep(seconds)
    probe.tracked_here(interval=interval)
    assert not any(probe.tracked_here(interval=interval) for _ in range(5))


def test_a_tracker_that_is_stuck_in_the_caller_is_reported_lost(probe):
    caller, heard = threading.current_thread(), []

    def stick():
        if threading.current_thread() is caller:
            probe.pool.configure(NodeSettings(image_timeout=0.1))
            heard.append(probe.states.get(timeout=PATIENCE)[0])

    probe.work = stick
    assert any(probe.tracked_here() or heard for _ in range(10))
    assert heard == [State.LOST]
