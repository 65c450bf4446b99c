import os
import subprocess
import sys

import pytest
import rclpy
from rig import Rig

from divtrack_ros.ros.processes import private_environment, transport_environment
from divtrack_ros.ros.tracker_node import TrackerNode


@pytest.fixture(scope="session", autouse=True)
def derived_graphs():
    """On a slow machine the installed package's first start takes longer than a test waits for a node."""
    subprocess.run([sys.executable, "-c", "import divtrack_ros; divtrack_ros.Tracker()"], cwd="/", check=True)


@pytest.fixture(scope="session", autouse=True)
def ros():
    """Also when pytest is run by hand, stay on this machine and off any robot's domain."""
    os.environ.update(private_environment())
    os.environ.update(transport_environment())
    rclpy.init()
    yield
    rclpy.shutdown()


@pytest.fixture
def rig():
    """With no node running yet."""
    with Rig() as fresh:
        yield fresh


@pytest.fixture
def in_process(rig):
    """A real node in this process, where a test can break the tracker under it."""
    node = TrackerNode(namespace=rig.namespace, cli_args=["--ros-args", "-p", "image_timeout:=60"])
    rig.executor.add_node(node)
    yield rig
    rig.executor.remove_node(node)
    node.on_cleanup(None)


@pytest.fixture(scope="module")
def module_rig():
    with Rig() as shared:
        yield shared.run_tracker()


@pytest.fixture
def running(module_rig):
    """With a tracker node that the module's tests share."""
    yield module_rig
    assert module_rig.stop().success
    assert module_rig.process.poll() is None
    assert "Traceback" not in module_rig.log
