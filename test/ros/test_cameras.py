"""Any camera: encodings, reliability, restarts, resolutions and time."""

import math
import os
import shutil
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import ReliabilityPolicy, qos_profile_sensor_data
from rig import LOST, on, to_stamp, wait_for
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage, Image
from staging import ENCODINGS, START, image_fields, moved, raw_fields, scene

from divtrack_ros.evaluation.speed import megabytes
from divtrack_ros.ros.messages import from_bounding_box, seconds
from divtrack_ros.ros.processes import return_freed_memory, transport_environment
from divtrack_ros.srv import InitTarget


def compressed(image, suffix=".jpg", text="jpeg"):
    return {"format": text, "data": cv2.imencode(suffix, image)[1].tobytes()}


def test_every_encoding_is_tracked(running):
    for encoding in ENCODINGS:
        options = {"encoding": encoding, "padding": 24, "big_endian": len(encoding) % 2}
        running.start(image_fields(scene(START), **options))
        assert on(running.step(image_fields(scene(moved(START, 9)), **options)), moved(START, 9)), encoding


def test_a_thermal_camera_uses_a_sliver_of_its_range(running):
    def thermal(box):
        return raw_fields(cv2.cvtColor(scene(box), cv2.COLOR_BGR2GRAY) + np.uint16(29000), "mono16", 640, 480)

    running.start(thermal(START))
    assert on(running.step(thermal(moved(START, 9))), moved(START, 9))


def test_malformed_images_are_dropped_with_a_warning(running):
    running.start()
    good = image_fields(scene(START, size=(642, 480))[:, :641], padding=61)
    for change in ({"data": b"short"}, {"step": 3}, {"encoding": "?"}, {"width": 0}, {"width": 10**5, "height": 10**5}):
        bad = running.send(good | change)
        time.sleep(0.05)
        assert on(running.step(good), START)
        assert not running.results(bad)
    assert (
        f"dropped an image on {running.namespace}/image: a 641x480 bgr8 image with step 1984 has 5 bytes" in running.log
    )


def test_the_resolution_changes_while_it_runs(running):
    running.start()
    running.step(scene(START))
    tracked = running.step(cv2.resize(scene(START), (1280, 960)))
    assert on(tracked, START.rescaled(2, 2))
    assert tracked.velocity_x == 0


def test_stamps_that_loop_repeat_or_are_zero_give_no_absurd_velocity(running):
    running.start()
    for index, stamp in enumerate([10, 11, 12, 10, 10, 10, 0, 0, 0, 10, 10.000001, 2e9, 5], 1):
        tracked = running.step(scene(moved(START, 3 * index)), stamp)
        assert on(tracked, moved(START, 3 * index))
        assert math.hypot(tracked.velocity_x, tracked.velocity_y) < 10


def test_absent_late_best_effort_and_restarted_cameras(rig):
    rig.run_tracker({"image": "/far/camera"}, image_timeout=1)
    reply = rig.init(START)
    assert reply.code == InitTarget.Response.NO_IMAGE
    assert "/far/camera" in reply.message
    wait_for(lambda: "no usable image on /far/camera: nothing publishes it" in rig.log)

    rig.set("image_timeout", 60)

    def reliability():
        return [info.qos_profile.reliability for info in rig.node.get_subscriptions_info_by_topic("/far/camera")]

    for kind, qos, picture, expected in [
        (Image, qos_profile_sensor_data, scene(START), ReliabilityPolicy.BEST_EFFORT),
        (Image, 10, scene(START), ReliabilityPolicy.RELIABLE),
        (CompressedImage, 10, compressed(scene(START)), ReliabilityPolicy.RELIABLE),
        (Image, qos_profile_sensor_data, scene(START), ReliabilityPolicy.BEST_EFFORT),
    ]:
        rig.use_camera(kind, "/far/camera", qos)
        wait_for(lambda expected=expected: reliability() == [expected], f"for {expected}")
        rig.start(picture)
        assert on(rig.tracked[-1], START)


def test_compressed_images_on_a_remapped_topic(rig):
    rig.run_tracker({"image": "camera/compressed"})
    rig.use_camera(CompressedImage, "camera/compressed")
    picture = scene(START)
    rig.start(compressed(picture))
    assert on(rig.step(compressed(picture, ".png", "bgr8; png compressed bgr8")), START)
    whole = compressed(picture)
    truncated = rig.send(whole | {"data": whole["data"][:9000]})
    wait_for(lambda: "truncated or damaged" in rig.log)
    assert rig.init(START).code == InitTarget.Response.NO_IMAGE
    assert on(rig.step(whole), START)
    assert not rig.results(truncated)
    grey = compressed(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), text="yuv422_yuy2; jpeg compressed mono8")
    rig.start(grey)
    assert on(rig.step(grey), START)


def test_a_camera_faster_than_the_tracker_is_thinned_out_not_queued(rig):
    diagnostics = rig.run_tracker().listen(DiagnosticArray, "/diagnostics")
    picture = image_fields(scene(START, size=(1280, 720)))
    rig.start(picture)
    last_id = [rig.init(START, keep_others=True).id for _ in range(5)][-1]
    wait_for(lambda: any(tracked.id == last_id for tracked in rig.tracked), nudge=lambda: rig.send(picture))
    for _ in range(180):
        final = rig.send(picture)
        time.sleep(1 / 60)
    earlier = len({seconds(tracked.header.stamp) for tracked in rig.tracked})
    wait_for(lambda: last_id in rig.results(final))
    assert len({seconds(tracked.header.stamp) for tracked in rig.tracked}) - earlier <= 3
    reports = [
        {v.key: v.value for v in s.values} for d in diagnostics for s in d.status if rig.namespace + "/" in s.name
    ]
    assert int(reports[-1]["dropped frames"]) > 0
    assert float(reports[-1]["input rate (Hz)"]) > float(reports[-1]["output rate (Hz)"]) > 0
    assert reports[-1]["latency (ms)"]
    assert reports[-1]["age (ms)"]
    assert reports[-1][f"target {last_id}"] == "TRACKING"


def test_a_stalled_camera_gives_lost_even_while_simulated_time_is_paused(rig):
    rig.run_tracker(use_sim_time=True)
    clock = rig.publisher(Clock, "/clock")
    timer = rig.node.create_timer(0.002, lambda: clock.publish(Clock(clock=to_stamp(rig.time))))
    rig.start()
    assert on(last := rig.step(scene(START)), START)
    assert rig.set("image_timeout", 0.5).successful
    timer.cancel()
    wait_for(lambda: [tracked.state for tracked in rig.tracked[-3:]] == [LOST] * 3)
    assert from_bounding_box(rig.tracked[-1].bbox) == from_bounding_box(last.bbox)
    assert rig.tracked[-1].confidence == 0
    wait_for(lambda: on(rig.tracked[-1], START), nudge=lambda: rig.send(scene(START)))


def test_the_users_transport_settings_win():
    assert "MALLOC_TRIM_THRESHOLD_" in transport_environment({})
    users = {"FASTRTPS_DEFAULT_PROFILES_FILE": "mine.xml", "MALLOC_TRIM_THRESHOLD_": "1"}
    assert list(transport_environment(users)) == ["MALLOC_MMAP_THRESHOLD_", "MALLOC_ARENA_MAX"]


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("ip"), reason="network namespaces need root and iproute2")
def test_the_camera_is_on_another_machine(tmp_path):
    script = os.path.join(os.path.dirname(__file__), "two_machines.sh")  # noqa: PTH118, PTH120
    command = ["unshare", "--net", "--mount", "bash", script, sys.executable]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=180, check=False)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert finished.stdout.count("TRACKING") > 1


def test_gaps_in_the_heap_are_returned_to_the_system():
    blocks = [b"x" * 2**16 for _ in range(1000)]
    del blocks[::2]
    before = megabytes(os.getpid(), "VmRSS")
    return_freed_memory()
    assert megabytes(os.getpid(), "VmRSS") < before - 10
