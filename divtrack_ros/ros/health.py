"""Warnings and /diagnostics."""

from __future__ import annotations

import time
from collections import Counter, deque
from statistics import median

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from divtrack_ros.results import State
from divtrack_ros.tracking.frames import Frame
from divtrack_ros.tracking.roster import Report

_REPEAT_SECONDS = 5.0


class Health:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._warnings: dict[str, tuple[float, str]] = {}
        self._latencies: deque[float] = deque(maxlen=1000)
        self._ages: deque[float] = deque(maxlen=1000)
        self._counts: Counter[str] = Counter()
        self._previous = (time.monotonic(), 0, 0)
        self._last_done = -1

    def warn(self, kind: str, text: str) -> None:
        """Logged at most every few seconds for each kind, so that one fault cannot hide another."""
        now = time.monotonic()
        if kind not in self._warnings or now - self._warnings[kind][0] > _REPEAT_SECONDS:
            self._warnings[kind] = (now, text)
            self._node.get_logger().warning(text)

    def count(self, event: str) -> None:
        self._counts[event] += 1

    def frame_done(self, frame: Frame) -> None:
        if frame.number != self._last_done:
            self._counts["dropped"] += frame.number - self._last_done - 1
            self._counts["processed"] += 1
            self._last_done = frame.number
            self._latencies.append(time.monotonic() - frame.received)
            if frame.stamp:
                self._ages.append(self._node.get_clock().now().nanoseconds * 1e-9 - frame.stamp)

    def publish(self, problem: str, device: str, reports: list[Report]) -> None:
        """`problem` is why nothing can be tracked, or empty."""
        now, counts = time.monotonic(), self._counts
        then, received, processed = self._previous
        self._previous = (now, counts["received"], counts["processed"])
        latencies, ages = (
            [samples.popleft() for _ in range(len(samples))] for samples in (self._latencies, self._ages)
        )
        values = {
            "input rate (Hz)": f"{(counts['received'] - received) / (now - then):.1f}",
            "output rate (Hz)": f"{(counts['processed'] - processed) / (now - then):.1f}",
            "dropped frames": counts["dropped"],
            "malformed frames": counts["malformed"],
            "latency (ms)": f"{1000 * median(latencies):.1f}" if latencies else "",
            "age (ms)": f"{1000 * median(ages):.1f}" if ages else "",
            "device": device,
            **{f"target {report.id}": report.result.state.name for report in reports},
        }
        concerns = [text for when, text in list(self._warnings.values()) if now - when < _REPEAT_SECONDS + 1]
        concerns += [f"target {report.id} is LOST" for report in reports if report.result.state is State.LOST]
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if problem else DiagnosticStatus.WARN if concerns else DiagnosticStatus.OK,
            name=f"{self._node.get_fully_qualified_name()}: tracking",
            message=problem or "; ".join(concerns) or f"targets: {len(reports)}",
            hardware_id=device,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)
