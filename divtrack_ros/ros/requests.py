"""Starting, correcting and stopping targets: the two services and `init_detection`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from vision_msgs.msg import Detection2D

from divtrack_ros import errors
from divtrack_ros.geometry import Box, overlap
from divtrack_ros.results import State
from divtrack_ros.ros.messages import from_bounding_box, seconds
from divtrack_ros.ros.topics import MatchedSubscription
from divtrack_ros.srv import InitTarget, StopTarget
from divtrack_ros.tracking.pool import MAX_LABEL_LENGTH, TargetPool
from divtrack_ros.tracking.roster import Report

_CODES = {
    errors.NotActive: InitTarget.Response.NOT_ACTIVE,
    errors.NoImage: InitTarget.Response.NO_IMAGE,
    errors.InvalidBox: InitTarget.Response.INVALID_BOX,
    errors.StampUnavailable: InitTarget.Response.STAMP_UNAVAILABLE,
    errors.UnknownTarget: InitTarget.Response.UNKNOWN_ID,
    errors.TooManyTargets: InitTarget.Response.TOO_MANY_TARGETS,
    errors.LabelTooLong: InitTarget.Response.LABEL_TOO_LONG,
}
_SAME_OBJECT_OVERLAP = 0.3


class Requests:
    def __init__(self, node: Node, pool: Callable[[], TargetPool], warn: Callable[[str, str], None]) -> None:
        """`pool` raises NotActive while there is none."""
        self._pool, self._warn = pool, warn
        self._image_topic: str = node.resolve_topic_name("image")
        self._detector_names: dict[int, str] = {}
        node.create_service(InitTarget, "init_target", self._on_init)
        node.create_service(StopTarget, "stop_target", self._on_stop)
        MatchedSubscription(node, "init_detection", (Detection2D,), self._on_detection, depth=64)

    def _on_init(self, request: Any, response: Any) -> Any:
        box = (request.left, request.top, request.width, request.height)
        try:
            response.id = self._pool().start(
                box, seconds(request.stamp), request.label, request.keep_others, request.id
            )
        except errors.DivtrackError as error:
            topic = f" (topic {self._image_topic})" if isinstance(error, errors.NoImage) else ""
            response.code, response.message = _CODES[type(error)], f"{error}{topic}"
            return response
        response.success, response.code = True, InitTarget.Response.OK
        response.message = f"{'corrected' if request.id else 'started'} target {response.id}"
        return response

    def _on_stop(self, request: Any, response: Any) -> Any:
        try:
            response.message, response.success = f"targets stopped: {self._pool().stop(request.id)}", True
        except errors.DivtrackError as error:
            response.message = str(error)
        return response

    def _on_detection(self, detection: Any) -> None:
        best = max(detection.results, key=lambda result: result.hypothesis.score, default=None)
        box, label = from_bounding_box(detection.bbox), best.hypothesis.class_id if best else ""
        name = detection.id[:MAX_LABEL_LENGTH]
        try:
            pool = self._pool()
            reports = pool.reports()
            self._detector_names = {r.id: self._detector_names[r.id] for r in reports if r.id in self._detector_names}
            known = self._target_meant(name, box, label, reports)
            target_id = pool.start(box, seconds(detection.header.stamp), label, True, known)
        except errors.DivtrackError as error:
            self._warn("detection", f"ignored a detection: {error}")
            return
        if name:
            self._detector_names[target_id] = name

    def _target_meant(self, name: str, box: Box, label: str, reports: list[Report]) -> int:
        """The target that a detection corrects, or zero for a new one."""
        for report in reports:
            if name and self._detector_names.get(report.id, str(report.id)) == name:
                return report.id
        # A detector that names its objects has told us that this is not one that it named otherwise.
        candidates = [
            (float(overlap(box, report.result.box)), report.result.state is not State.LOST, report.id)
            for report in reports
            if not (name and report.id in self._detector_names) and (not label or report.label in ("", label))
        ]
        return max((entry for entry in candidates if entry[0] > _SAME_OBJECT_OVERLAP), default=(0, False, 0))[2]
