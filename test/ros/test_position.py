"""Bearing, 3D position and target_pose."""

import math
import time

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from rig import LOST, on, to_message, to_stamp, wait_for
from sensor_msgs.msg import CameraInfo, Image
from staging import raw_fields, scene

from divtrack_ros.geometry import Box
from divtrack_ros.results import Result, State
from divtrack_ros.scene import demo_box
from divtrack_ros.tracking.tracker import Tracker

SIZE = (1280, 720)
BOX = Box(880, 200, 120, 120)  # centred 300 px right of the axis and 100 px above it
INFO = CameraInfo(width=1280, height=720, k=[600.0, 0.0, 639.5, 0.0, 600.0, 359.5, 0.0, 0.0, 1.0])


def depth_message(encoding, stamp):
    """848x480, with the target at 2 m, a hole in its middle and a wall at 5 m."""
    metres, box = np.full((480, 848), 5, np.float32), BOX.rescaled(848 / 1280, 480 / 720)
    metres[box.pixels()] = 2
    metres[box.grown(0.4).pixels()] = np.nan
    rows = metres if encoding == "32FC1" else np.nan_to_num(1000 * metres).astype(np.uint16)
    message = to_message(raw_fields(rows, encoding, 848, 480, padding=4))
    message.header.stamp = to_stamp(stamp)
    return message


def test_a_calibration_that_was_published_once_is_still_heard(rig):
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    rig.node.create_publisher(CameraInfo, "camera_info", latched).publish(INFO)
    rig.run_tracker().start(picture := scene(BOX, size=SIZE), BOX)
    assert wait_for(lambda: rig.step(picture).azimuth) == pytest.approx(-math.atan(0.5), abs=0.01)


def test_the_trial_camera_gives_a_bearing(rig):
    rig.run_tracker({"image": "/camera/image_raw", "camera_info": "/camera/camera_info"})
    rig.run("camera_node", {"field_of_view": 90})
    wait_for(lambda: rig.init(demo_box(0)).success)
    first = wait_for(lambda: [tracked for tracked in rig.tracked if tracked.bearing_valid])[0]
    assert first.azimuth == pytest.approx(math.atan((320 - first.bbox.center.position.x) / 320))


def test_bearing_position_and_pose_follow_the_inputs_that_there_are(running):
    poses, picture = running.listen(PoseStamped, "target_pose"), scene(BOX, size=SIZE)
    running.start(picture, BOX)
    info, depth = running.publisher(CameraInfo, "camera_info"), running.publisher(Image, "depth")
    info.publish(CameraInfo())
    wait_for(lambda: "not calibrated" in running.log)
    assert not running.step(picture).bearing_valid

    info.publish(INFO)
    tracked = wait_for(lambda: (found := running.step(picture)).bearing_valid and found)
    assert (tracked.azimuth, tracked.elevation) == pytest.approx(
        (-math.atan(0.5), math.atan(1 / 6 / 1.25**0.5)), abs=0.01
    )
    assert not tracked.position_valid
    assert not poses

    def with_depth(encoding, image, offset=0.0):
        running.time += 1
        depth.publish(depth_message(encoding, running.time + 1 / 30 + offset))
        time.sleep(0.2)
        return running.step(image)

    for encoding in ("16UC1", "32FC1"):
        tracked = wait_for(lambda encoding=encoding: (found := with_depth(encoding, picture)).position_valid and found)
        assert (tracked.position.x, tracked.position.y, tracked.position.z) == pytest.approx((1, -1 / 3, 2), abs=0.02)
        wait_for(lambda tracked=tracked: poses and poses[-1].header == tracked.header)
        assert (poses[-1].pose.position, poses[-1].pose.orientation.w) == (tracked.position, 1)

    published = len(poses)
    assert not with_depth("16UC1", picture, offset=-0.3).position_valid
    gone = with_depth("16UC1", scene(size=SIZE))
    assert (gone.state, gone.position_valid, gone.bearing_valid) == (LOST, False, False)
    running.time += 1
    without_depth = running.step(picture)
    assert on(without_depth, BOX)
    assert (without_depth.bearing_valid, without_depth.position_valid) == (True, False)
    assert len(poses) == published


def test_depth_that_arrives_while_its_image_is_being_tracked_is_used(in_process, monkeypatch):
    rig, picture = in_process, scene(BOX, size=SIZE)
    rig.start(picture, BOX)
    info, depth = rig.publisher(CameraInfo, "camera_info"), rig.publisher(Image, "depth")
    late_depth = []

    def update(_, __, on_result):
        if late_depth:
            depth.publish(late_depth.pop())
            time.sleep(1)
        on_result(Result(BOX, 1.0, State.TRACKING))

    def located():
        info.publish(INFO)
        depth.publish(depth_message("16UC1", rig.time))
        return rig.step(picture).position_valid

    monkeypatch.setattr(Tracker, "update", update)
    wait_for(lambda: located() and located())
    rig.time += 1
    late_depth.append(depth_message("16UC1", rig.time))
    assert rig.step(picture).position_valid
