"""Starting, following, correcting and stopping targets."""

import math
import time

import numpy as np
import pytest
from rig import LOST, TRACKING, on, to_stamp, wait_for
from sensor_msgs.msg import Image
from staging import START, moved, scene
from std_msgs.msg import Float32, Header
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

from divtrack_ros.encodings import decode
from divtrack_ros.geometry import Box
from divtrack_ros.msg import TrackedObject
from divtrack_ros.ros.messages import from_bounding_box, to_bounding_box
from divtrack_ros.srv import InitTarget

OTHER = Box(440, 90, 70, 70)
CODES = InitTarget.Response


def test_a_box_goes_in_and_every_output_follows_the_target(running):
    detections, confidences = running.listen(Detection2DArray, "detections"), running.listen(Float32, "confidence")
    pictures, responses = running.listen(Image, "debug/image"), running.listen(Image, "debug/response")
    target_id = running.start(label="rover")
    wait_for(lambda: detections and confidences and pictures and responses, nudge=lambda: running.step(scene(START)))
    for index in range(1, 12):
        tracked = running.step(scene(moved(START, 4 * index, -2 * index)))
        assert on(tracked, moved(START, 4 * index, -2 * index))
    assert (tracked.id, tracked.label) == (target_id, "rover")
    assert (tracked.velocity_x, tracked.velocity_y) == pytest.approx((120, -60), abs=20)
    assert not tracked.bearing_valid
    assert not tracked.position_valid

    wait_for(lambda: all(heard[-1].header == tracked.header for heard in (detections, pictures, responses)))
    wait_for(lambda: confidences[-1].data == tracked.confidence)
    (detection,) = detections[-1].detections
    assert (detection.id, detection.bbox, detection.results[0].hypothesis.class_id) == (
        str(target_id),
        tracked.bbox,
        "rover",
    )
    box = from_bounding_box(tracked.bbox)
    assert decode(pictures[-1])[round(box.top + box.height), round(box.centre[0])].tolist() == [80, 220, 60]
    assert responses[-1].width == 6 * 130

    assert running.step(scene()).state == LOST
    wait_for(lambda: not detections[-1].detections)


def test_a_corner_box_comes_out_by_its_centre_and_an_empty_message_is_lost():
    message = to_bounding_box(Box(10, 20, 30, 40))
    assert (message.center.position.x, message.center.position.y, message.size_x, message.size_y) == (25, 40, 30, 40)
    assert TrackedObject().state == LOST


def test_a_target_that_leaves_is_lost_on_every_frame_and_returns_with_its_id(running):
    target_id = running.start()
    for index in range(22):
        running.step(scene(moved(START, -8 * index)))
    assert [running.step(scene()).state for _ in range(30)][2:] == [LOST] * 28
    for index in range(24):
        tracked = running.step(scene(box := Box(640 - 8 * index, 90, 64, 64)))
    assert on(tracked, box)
    assert tracked.id == target_id


def test_a_look_alike_that_crossed_the_target_does_not_replace_it(running):
    running.start(scene(START, moved(START, 300, 14)))
    for index in range(1, 43):
        tracked = running.step(scene(moved(START, 5 * index), moved(START, 300 - 5 * index, 14)))
    assert on(tracked, moved(START, 210))
    assert TRACKING not in [running.step(scene(None, moved(START, 85, 14))).state for _ in range(10)]


def test_bad_requests_are_refused_and_tracking_goes_on(running):
    target_id = running.start()
    for box, fields, code, reason in [
        ((0, 0, 0, 0), {}, CODES.INVALID_BOX, "too small"),
        ((math.nan, 0, 9, 9), {}, CODES.INVALID_BOX, "not finite"),
        ((1e300, 0, 1e300, 9), {}, CODES.INVALID_BOX, "outside the 640x480"),
        (START, {"id": 999}, CODES.UNKNOWN_ID, "no target 999"),
        (START, {"label": "x" * 10**6}, CODES.LABEL_TOO_LONG, "the most is 256"),
        (START, {"stamp": to_stamp(1)}, CODES.STAMP_UNAVAILABLE, "too old"),
        (START, {"stamp": to_stamp(1e9)}, CODES.STAMP_UNAVAILABLE, "no image has the stamp"),
    ]:
        reply = running.init(box, **fields)
        assert (reply.success, reply.code) == (False, code)
        assert reason in reply.message
    assert not running.stop(999).success
    tracked = running.step(scene(START))
    assert on(tracked, START)
    assert tracked.id == target_id


@pytest.mark.parametrize("box", [(5, 5, 500, 10), (100.25, 200.75, 63.5, 64.5)])
def test_thin_and_fractional_boxes_are_tracked(running, box):
    picture = scene(START, size=(1280, 720))
    running.start(picture, box)
    assert on(running.step(picture), box, 0.5)


def test_a_replaced_or_stopped_target_ends_with_lost(running):
    picture = scene(START, OTHER)
    first = running.start(picture)
    second = running.start(picture, OTHER)
    assert on(running.step(picture), OTHER)
    assert running.stop(second).success
    for target_id in (first, second):
        wait_for(lambda id_=target_id: [t for t in running.tracked if t.id == id_][-1].state == LOST)
    header = running.send(picture)
    time.sleep(0.3)
    assert not running.results(header)


def test_several_targets_each_give_exactly_their_solo_result(running, tracker):
    frames = [scene(moved(START, 4 * index), moved(OTHER, 0, 5 * index)) for index in range(12)]
    running.start(frames[0])
    stamp = running.step(frames[0]).header.stamp
    ids = [running.init(START, stamp=stamp).id, running.init(OTHER, stamp=stamp, keep_others=True, label="b").id]
    together = [running.step(frame, targets=2) for frame in frames[1:]]
    for column, box in enumerate((START, OTHER)):
        tracker.init(frames[0], box)
        for frame, results in zip(frames[1:], together, strict=True):
            assert results[column].id == ids[column]
            assert from_bounding_box(results[column].bbox) == pytest.approx(tracker.update(frame).box)
    running.stop(ids[0])
    survivor = running.step(frames[-1])
    assert (survivor.id, survivor.label, survivor.state) == (ids[1], "b", TRACKING)


def test_the_number_of_targets_is_limited(running):
    running.start()
    assert running.set("max_targets", 2).successful
    assert [running.init(START, keep_others=True).code for _ in range(2)] == [CODES.OK, CODES.TOO_MANY_TARGETS]
    assert running.init(START).success
    running.set("max_targets", 16)


def test_a_box_from_the_past_catches_up_while_the_others_go_on(running):
    def frame(index):
        return scene(moved(START, 9 * index), OTHER)

    running.start(frame(0), OTHER)
    history = [running.step(frame(index)) for index in range(41)]
    late = running.init(START, stamp=history[0].header.stamp, keep_others=True).id
    first_answer = running.step(frame(41))
    assert on(first_answer, OTHER)
    assert not any(tracked.id == late for tracked in running.tracked), "the first target waited for the new one"
    assert on(wait_for(lambda: running.results(first_answer.header).get(late)), moved(START, 9 * 41))


def test_a_correction_keeps_the_id_and_the_label(running):
    target_id = running.start(scene(START, OTHER), label="kept")
    headers = [running.step(scene(START, moved(OTHER, 0, 6 * index))).header for index in range(11)]
    reply = running.init(OTHER, id=target_id, stamp=headers[0].stamp)
    assert (reply.success, reply.id) == (True, target_id)
    tracked = wait_for(
        lambda: on(found := running.step(scene(None, moved(OTHER, 0, 60))), moved(OTHER, 0, 60)) and found
    )
    assert (tracked.id, tracked.label) == (target_id, "kept")


def test_a_detector_starts_and_corrects_targets(running):
    picture = scene(START, OTHER)
    first = running.start(picture)
    detector = running.publisher(Detection2D, "init_detection")

    def detect(box, name="", label=""):
        result = ObjectHypothesisWithPose()
        result.hypothesis.class_id = label
        detector.publish(Detection2D(header=Header(), bbox=to_bounding_box(Box(*box)), id=name, results=[result]))

    def labels():
        running.step(picture)
        return {tracked.id: tracked.label for tracked in running.tracked if tracked.id >= first}

    detect((np.nan, 0, 0, 0))
    detect(moved(START, 3), label="by overlap")
    detect(OTHER, "track 7", "new")
    wait_for(lambda: labels() == {first: "by overlap", first + 1: "new"})
    for _ in range(50):
        detect(OTHER, "track 7", "by name")
        detect(START, str(first), "by id")
    wait_for(lambda: labels() == {first: "by id", first + 1: "by name"})
    assert "ignored a detection" in running.log
