import importlib.util
import os

import pytest
from hypothesis import settings

from divtrack_ros import Tracker

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

HAS_ROS = all(importlib.util.find_spec(name) for name in ("rclpy", "divtrack_ros.msg"))
if os.environ.get("CI") and not HAS_ROS:
    raise RuntimeError("CI must run the ROS tests, but rclpy or the built messages are missing")
collect_ignore = [] if HAS_ROS else ["ros"]


def pytest_report_header():
    return None if HAS_ROS else "test/ros is left out: it needs ROS and a built workspace, as `make test` sets up"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that start nodes would hear each other, so they take turns in one process."""
    for item in items:
        if item.nodeid.startswith(("test/ros/", "test/test_bench.py")):
            item.add_marker(pytest.mark.xdist_group("nodes"))


@pytest.fixture(scope="session")
def loaded_tracker():
    return Tracker(device="cpu")


@pytest.fixture
def tracker(loaded_tracker):
    return loaded_tracker.spawn()
