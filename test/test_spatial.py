"""Velocity, bearing and depth."""

import math
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from divtrack_ros.errors import InvalidData, StampUnavailable
from divtrack_ros.geometry import Box
from divtrack_ros.tracking.frames import Frame, FrameCache
from divtrack_ros.tracking.spatial import Lens, bearing, target_depth
from divtrack_ros.tracking.velocity import VelocityEstimate

MATRIX = np.array([[400.0, 0, 322], [0, 410, 236], [0, 0, 1]])
BOX = Box(0.4, 0.3, 0.2, 0.4)  # columns 80 to 120 and rows 30 to 70 of a 200x100 image


def camera_info(model="plumb_bob", distortion=(), roi=(0, 0, 0, 0), matrix=MATRIX):
    region = SimpleNamespace(**dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True)))
    projection = [300, 0, 319.5, 0, 0, 300, 239.5, 0, 0, 0, 1, 0]
    return SimpleNamespace(
        width=640, height=480, k=matrix.ravel(), p=projection, d=distortion, distortion_model=model, roi=region
    )


@pytest.mark.parametrize(
    ("model", "distortion"),
    [
        ("plumb_bob", [-0.3, 0.1, 0.001, -0.002, 0]),
        ("rational_polynomial", [0.5, -0.1, 0, 0, 0.01, 0.8, 0.02, 0]),
        ("equidistant", [0.05, -0.02, 0.01, 0]),
        ("equidistant", [0.0, 0, 0, 0]),
    ],
)
def test_a_ray_inverts_the_cameras_projection(model, distortion):
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    pixel = project(np.array([[[0.8, -0.55, 1.0]]]), np.zeros(3), np.zeros(3), MATRIX, np.array(distortion))[0].ravel()
    ray = Lens(camera_info(model, distortion), rectified=False).ray(*(pixel + 0.5) / (640, 480))
    assert ray == pytest.approx((0.8, -0.55), abs=1e-4)


def test_rectified_and_cropped_images():
    assert Lens(camera_info(distortion=[-0.3]), rectified=True).ray(620 / 640, 0.5) == pytest.approx((1, 0))
    assert Lens(camera_info(roi=(322, 236, 100, 100)), False).ray(0.405, 0.005) == pytest.approx((0.1, 0))


def test_bearing_is_positive_to_the_left_and_upward():
    assert bearing((-1, 0)) == pytest.approx((math.pi / 4, 0))
    assert bearing((0, -1)) == pytest.approx((0, math.pi / 4))


@pytest.mark.parametrize(
    "info", [camera_info(matrix=0 * MATRIX), camera_info("omni", [0.1]), camera_info(distortion=[np.nan])]
)
def test_an_unusable_calibration_is_refused(info):
    with pytest.raises(InvalidData):
        Lens(info, rectified=False)


@pytest.mark.parametrize(
    ("patches", "expected"),
    [
        ([], 5),
        ([(np.s_[30:70, 80:120], 2)], 2),
        ([(np.s_[30:70, 80:120], 2), (np.s_[40:60, 90:110], np.nan)], 2),
        ([(np.s_[30:70, 80:120], 2), (np.s_[38:62, 88:112], 5)], 2),
        ([(np.s_[30:70, 96:104], 2)], 2),
        ([(np.s_[30:70, 80:120], 2), (np.s_[:, 96:103], 1)], 2),
        ([(np.s_[32:68, 82:118], np.inf)], None),
        ([(np.s_[:], 0)], None),
    ],
    ids=["on a wall", "solid", "hole", "ring", "thin", "behind a pole", "glass", "no depth"],
)
def test_depth_is_the_targets_and_not_the_walls(patches, expected):
    depth = np.full((100, 200), 5, np.float32)
    for region, value in patches:
        depth[region] = value
    assert target_depth(depth, 1.0, BOX) == expected


@pytest.mark.parametrize("rate", [2, 30, 500])
def test_velocity_of_steady_motion(rate):
    estimate = VelocityEstimate()
    velocities = [estimate.update(100 + step / rate, 90 * step / rate, -30 * step / rate) for step in range(40)]
    assert velocities[-1] == pytest.approx((90, -30))


@given(st.lists(st.sampled_from([0, 10, 10 + 1e-7, 10.03, 11, 12, 1e9]), max_size=12))
def test_no_order_of_stamps_gives_an_absurd_velocity(stamps):
    estimate = VelocityEstimate()
    assert all(0 <= estimate.update(stamp, index, 0)[0] < 100 for index, stamp in enumerate(stamps))


def test_packed_frames_leave_room_for_more():
    cache = FrameCache()
    for number in range(12):
        previous = cache.newest
        cache.add(Frame(number, number + 1, 8, 8, SimpleNamespace(data=bytes(10**6))), 4_100_000)
        cache.repack(previous, SimpleNamespace(data=bytes(500_000)))
    assert [len(frame.message.data) for frame in cache.after(-1)] == [500_000] * 5 + [10**6]


def test_the_frame_cache_is_bounded_in_bytes_and_prefers_the_latest_lap():
    cache = FrameCache()
    for number, stamp in enumerate([7, 8, 10, 11, 12, 10]):
        cache.add(Frame(number, stamp, 8, 8, SimpleNamespace(data=bytes(10**6))), 4_100_000)
    assert [cache.find(stamp).number for stamp in (0, 10, 11.01)] == [5, 5, 3]
    for stamp, reason in ((8, "too old"), (11.5, "nearest is")):
        with pytest.raises(StampUnavailable, match=reason):
            cache.find(stamp)
