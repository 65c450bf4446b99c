"""Forked workers: their order, and how they end."""

import os
import signal
import subprocess
import sys
import time

import pytest

from divtrack_ros.workers import in_workers


def test_outcomes_come_in_order_from_other_processes():
    outcomes = list(in_workers(lambda index: (time.sleep(0.1 * (index == 0)), index, os.getpid())[1:], 7, 2))
    assert [index for index, _ in outcomes] == list(range(7))
    assert os.getpid() not in {process for _, process in outcomes}


def test_a_killed_worker_is_an_error_rather_than_a_wait():
    with pytest.raises(ChildProcessError, match="fewer --workers"):
        list(in_workers(lambda _: os.kill(os.getpid(), signal.SIGKILL), 4, 2))


def test_workers_end_with_a_killed_parent():
    program = """
import time
from divtrack_ros.workers import in_workers
list(in_workers(lambda _: (print(flush=True), time.sleep(120)), 2, 2))
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.read(2) == b"\n\n"
        parent.kill()
        assert parent.communicate(timeout=30)[0] == b""  # the pipe closes when its last writer is gone
