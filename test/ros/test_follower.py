"""The example controller, in a closed loop with the tracker and a simulated pan-tilt camera."""

import math
import signal

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import Point, Twist
from rig import LOST, TRACKING, UNCERTAIN, wait_for
from sensor_msgs.msg import CameraInfo
from staging import scene

from divtrack_ros.geometry import Box
from divtrack_ros.msg import TrackedObject

VIEW = np.array([[400.0, 0, 239.5], [0, 400, 179.5], [0, 0, 1]])
WORLD = np.array([[400.0, 0, 639.5], [0, 400, 359.5], [0, 0, 1]])


def view(target, pan, tilt):
    """What a camera sees of a wall after turning left by `pan` and pitching down by `tilt`."""
    rotation = cv2.Rodrigues(np.array([0, -pan, 0.0]))[0] @ cv2.Rodrigues(np.array([-tilt, 0, 0.0]))[0]
    to_wall = WORLD @ rotation @ np.linalg.inv(VIEW)
    return cv2.warpPerspective(scene(target, size=(1280, 720)), to_wall, (480, 360), flags=cv2.WARP_INVERSE_MAP | 1)


def test_the_camera_is_steered_onto_a_moving_target_and_stops_when_it_goes(rig):
    commands = rig.listen(Twist, "follower/cmd_vel")
    rig.run_tracker().run("follower_node", {"tilt": True, "turn_gain": 4, "timeout": 10})
    info = rig.publisher(CameraInfo, "camera_info")
    info.publish(CameraInfo(width=480, height=360, k=VIEW.ravel().tolist()))
    target, pan, tilt = Box(740, 260, 60, 60), 0.0, 0.0
    rig.start(view(target, pan, tilt), Box(340, 80, 60, 60))
    wait_for(lambda: commands and commands[-1].angular.z, nudge=lambda: rig.step(view(target, pan, tilt)))

    def step(box):
        count = len(commands)
        rig.step(view(box, pan, tilt))
        return wait_for(lambda: commands[count:])[-1]

    for index in range(70):
        target = target._replace(left=target.left + (3 if index < 30 else 0))
        twist = step(target)
        pan, tilt = pan + twist.angular.z / 30, tilt + twist.angular.y / 30
        assert twist.linear.x == 0
    x, y = np.subtract(target.centre, (640, 360))
    assert (pan, tilt) == pytest.approx((-math.atan(x / 400), math.atan(y / math.hypot(400, x))), abs=0.02)
    assert step(None) == Twist()
    assert not rig.node.get_publishers_info_by_topic(f"{rig.namespace}/cmd_vel")


def test_it_keeps_its_distance_and_stops_on_doubt_silence_and_exit(rig):
    commands, follower = rig.listen(Twist, "follower/cmd_vel"), rig.run("follower_node", {"timeout": 10})
    publisher = rig.node.create_publisher(TrackedObject, "tracked_object", 10)

    def report(state=TRACKING, metres=9.0, target_id=1):
        fields = {"bearing_valid": True, "position_valid": True, "position": Point(z=metres)}
        publisher.publish(TrackedObject(id=target_id, state=state, **fields))

    def speed_becomes(speed, nudge=None):
        wait_for(lambda: commands and commands[-1].linear.x == pytest.approx(speed), f"for {speed} m/s", nudge)

    for stop in (lambda: report(LOST), lambda: report(UNCERTAIN), lambda: report(metres=1.0)):
        speed_becomes(0.5, report)
        stop()
        report(target_id=2)
        speed_becomes(0)
    speed_becomes(0.4, lambda: report(metres=2.0))
    rig.set("timeout", 0.2, "follower_node")
    speed_becomes(0)
    rig.set("timeout", 10, "follower_node")
    speed_becomes(0.5, report)
    follower.send_signal(signal.SIGINT)
    assert follower.wait(5) == 0
    speed_becomes(0)
