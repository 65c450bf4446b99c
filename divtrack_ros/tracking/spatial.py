"""From a box to a direction and a distance."""

from __future__ import annotations

import math
from typing import Any

import cv2
import numpy as np

from divtrack_ros.errors import InvalidData
from divtrack_ros.geometry import Box
from divtrack_ros.images import Image

_SAMPLES = 40
_SURROUND = 1.6
_BIN = 0.04  # of the logarithm of depth
_MIN_SUPPORT = 0.08
_DISTORTION_LENGTHS = {"plumb_bob": 5, "rational_polynomial": 14, "equidistant": 4, "": 0}


class Lens:
    """Built from the fields of sensor_msgs/CameraInfo."""

    def __init__(self, info: Any, rectified: bool) -> None:
        projection = np.reshape(info.p, (3, 4))[:, :3]
        self._matrix = np.array(
            projection if rectified and projection[0, 0] else np.reshape(info.k, (3, 3)), np.float64
        )
        distortion = np.trim_zeros(np.array([] if rectified else info.d, np.float64), "b")
        finite = np.isfinite(self._matrix).all() and np.isfinite(distortion).all()
        if not finite or min(self._matrix[0, 0], self._matrix[1, 1]) <= 0 or not (info.width and info.height):
            raise InvalidData("the camera is not calibrated")
        self._fisheye = not rectified and info.distortion_model == "equidistant"
        if len(distortion) > _DISTORTION_LENGTHS.get(info.distortion_model, 0):
            raise InvalidData(
                f"the distortion model {info.distortion_model!r} with {len(info.d)} values is not supported"
            )
        self._distortion = np.pad(distortion, (0, (4 if self._fisheye else 14) - len(distortion)))
        roi = info.roi
        self._view = Box(roi.x_offset, roi.y_offset, roi.width or info.width, roi.height or info.height)

    def ray(self, x: float, y: float) -> tuple[float, float] | None:
        """X / Z and Y / Z of a point given as fractions of the image, so that binning and resizing do not matter."""
        view = self._view
        pixel = np.array([[[view.left + x * view.width - 0.5, view.top + y * view.height - 0.5]]])
        criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-8)
        # OpenCV's default of five iterations is degrees off in a wide lens's corners. Version 5 renamed the function.
        pinhole = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
        undistort: Any = cv2.fisheye.undistortPoints if self._fisheye else pinhole
        right, down = (
            undistort(pixel, self._matrix, self._distortion, R=None, P=None, criteria=criteria).ravel().tolist()
        )
        return (right, down) if math.hypot(right, down) < 1e3 else None


def bearing(ray: tuple[float, float]) -> tuple[float, float]:
    """Azimuth, positive to the left, and elevation, positive upward."""
    right, down = ray
    return math.atan(-right), math.atan2(-down, math.hypot(1, right))


def target_depth(depth: Image, metres_per_unit: float, box: Box) -> float | None:
    """The depth that is common inside the box and rare around it. `box` is in fractions of the image.

    The box's centre may be a hole, and its median may be the wall behind a thin target.
    """
    offsets = (np.arange(_SAMPLES) + 0.5) / _SAMPLES * _SURROUND * 2 - _SURROUND  # the box spans -1 to 1
    columns = np.floor((box.centre[0] + offsets * box.width / 2) * depth.shape[1]).astype(int)
    rows = np.floor((box.centre[1] + offsets * box.height / 2) * depth.shape[0]).astype(int)
    seen = ((rows >= 0) & (rows < depth.shape[0]))[:, None] & (columns >= 0) & (columns < depth.shape[1])
    with np.errstate(all="ignore"):
        metres = depth[np.ix_(rows.clip(0, depth.shape[0] - 1), columns.clip(0, depth.shape[1] - 1))] * metres_per_unit
    valid = seen & (metres > 0.01) & (metres < 1e4)
    profile = (1 - offsets**2).clip(0)
    inside, around = np.outer(profile, profile) * seen, (np.maximum.outer(abs(offsets), abs(offsets)) > 1.15) & seen
    if not (valid & (inside > 0)).any():
        return None
    bins = (np.log(metres[valid] / 0.01) / _BIN).astype(int)
    # Holes count in the totals, so a target that gives no depth does not take the depth of what shows at its corners.
    support, rivalry = (
        np.convolve(np.bincount(bins, weights[valid], 5) / max(weights.sum(), 1e-9), np.ones(5), "same")
        for weights in (inside, around.astype(float))
    )
    score = support - 0.75 * rivalry
    best = int(score.argmax())
    chosen = (abs(bins - best) <= 2) & (inside[valid] > 0)
    if score[best] < _MIN_SUPPORT:
        return None
    return float(np.median(metres[valid][chosen]))
