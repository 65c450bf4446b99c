"""Running a node until it is interrupted."""

from __future__ import annotations

import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from divtrack_ros.errors import DivtrackError, InvalidSetting
from divtrack_ros.ros.parameters import parameter_files
from divtrack_ros.settings_files import as_parameter_file


def _start_ros() -> None:
    """ROS is given tidied copies of the parameter files, because its own reader refuses tabs and plain lists."""
    arguments = list(sys.argv)
    with tempfile.TemporaryDirectory() as folder:
        for index, path in parameter_files():
            arguments[index] = f"{folder}/{index}-{path.name}"
            Path(arguments[index]).write_text(as_parameter_file(path), "utf-8")
        try:
            rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
        except RuntimeError as error:
            raise InvalidSetting(str(error)) from error


def run_node(make_node: Callable[[], Node]) -> int:
    """Spin until a signal, or until the node sets its `exit_code`; then call its `finish`, if it has one.

    rclpy's own signal handler would shut ROS down first, and a node must still be able to say LOST or stop a robot.
    """
    interrupted = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: interrupted.set())
    sys.setswitchinterval(0.001)  # a worker thread otherwise waits up to 5 ms for the interpreter after each operator
    node = executor = None
    try:
        _start_ros()
        node = make_node()
        executor = SingleThreadedExecutor()  # the multi-threaded one burns a core and drops frames
        executor.add_node(node)
        while not interrupted.is_set() and getattr(node, "exit_code", None) is None:
            executor.spin_once(timeout_sec=0.1)
        return getattr(node, "exit_code", None) or 0
    except (DivtrackError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    finally:
        if node is not None and hasattr(node, "finish"):
            node.finish()
        if executor is not None:
            executor.shutdown()
        if node is not None:
            node.destroy_node()
        rclpy.try_shutdown()
        # A second Ctrl-C, which launch forwards, must not turn a clean exit into a crash.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
