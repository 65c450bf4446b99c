"""The tracker's behaviour, with the shipped weights."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from staging import BLUE, GREEN, ORANGE, START, moved, scene

from divtrack_ros import Box, State, Tracker
from divtrack_ros.errors import InvalidBox, InvalidImage, NotStarted
from divtrack_ros.evaluation.metrics import accuracy
from divtrack_ros.evaluation.run import run_trackers
from divtrack_ros.evaluation.sequences import labelled_video
from divtrack_ros.geometry import overlap
from divtrack_ros.tracking.references import References

SEQUENCES = Path(__file__).parents[2] / "shared" / "sequences"
PATH = [moved(START, 4 * index, -2 * index).grown(1.01**index) for index in range(30)]


def follow(tracker, boxes, convert=lambda image: image):
    tracker.init(convert(scene(boxes[0])), boxes[0])
    return [tracker.update(convert(scene(box))) for box in boxes[1:]]


def grey(image):
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


CAMERAS = {
    "colour": lambda image: image,
    "grey": grey,
    "one channel": lambda image: grey(image)[..., None],
    "alpha": lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2BGRA),
    "strided view": lambda image: image[..., ::-1],
    "dark": lambda image: image // 12,
    "10 of 16 bits": lambda image: image.astype(np.uint16) * 4,
    "thermal with a hot pixel": lambda image: (
        np.pad(grey(image)[1:, 1:] + np.uint16(29000), (1, 0), "edge")
        | np.uint16(np.arange(480 * 640).reshape(480, 640) == 0) * np.uint16(65535)
    ),
    "floats": lambda image: image / 255,
}


@pytest.mark.parametrize("camera", CAMERAS)
def test_it_follows_a_target_that_moves_and_grows(tracker, camera):
    results = follow(tracker, PATH, CAMERAS[camera])
    assert {result.state for result in results} == {State.TRACKING}
    assert overlap([result.box for result in results], PATH[1:]).min() > 0.75


def test_a_second_start_equals_a_fresh_tracker(tracker):
    expected = follow(tracker.spawn(), PATH)
    follow(tracker, [Box(400, 300, 90, 50)] * 8)
    assert follow(tracker, PATH) == expected


def test_confidence_separates_frames_with_and_without_the_target(tracker):
    results = follow(tracker, [*(moved(START, 2 * index) for index in range(41)), *[None] * 40])
    assert min(r.confidence for r in results[:40]) > 0.8
    assert max(r.confidence for r in results[40:]) < 0.2
    assert {(r.state, r.box) for r in results[40:]} == {(State.LOST, results[39].box)}


def test_a_target_that_leaves_left_is_lost_and_is_found_on_the_right(tracker):
    leaving = [moved(START, -8 * index) for index in range(22)]
    returning = [Box(640 - 8 * index, 90, 64, 64) for index in range(24)]
    results = follow(tracker, [*leaving, *[None] * 30, *returning])
    assert {result.state for result in results[23:51]} == {State.LOST}
    assert results[-1].state is State.TRACKING
    assert overlap(results[-1].box, returning[-1]) > 0.7


def test_a_small_target_is_found_far_away_in_a_large_image(tracker):
    small, far, size = Box(100, 100, 24, 24), Box(1100, 610, 24, 24), (1280, 720)
    tracker.init(scene(small, size=size), small)
    results = [tracker.update(scene(box, size=size)) for box in [small] * 5 + [None] * 10 + [far] * 15]
    assert results[14].state is State.LOST
    assert results[-1].state is State.TRACKING
    assert overlap(results[-1].box, far) > 0.7


def test_a_jerk_of_the_camera_loses_no_frame(tracker):
    small = Box(300, 200, 20, 20)
    follow(tracker, [small] * 5)
    result = tracker.update(np.roll(scene(small), (45, -130), (0, 1)))
    assert result.state is State.TRACKING
    assert overlap(result.box, moved(small, -130, 45)) > 0.7


def test_what_is_found_after_an_absence_earns_its_confidence_back(tracker):
    results = follow(tracker, [*[START] * 10, *[None] * 5, *[START] * 40])
    assert results[14].confidence < results[25].confidence < results[-1].confidence


@pytest.mark.parametrize("frames", [6, 7])
def test_det_lite_notices_an_absence_at_once_even_on_a_frame_that_it_would_not_measure(frames):
    *_, before, gone = follow(Tracker("det-lite", device="cpu"), [*PATH[:frames], None])
    assert (before.state, gone.state) == (State.TRACKING, State.LOST)


def test_a_look_alike_is_not_taken_for_the_target(tracker):
    def frame(index, with_target=True):
        return scene(moved(START, 5 * index) if with_target else None, moved(START, 300 - 5 * index, 14))

    tracker.init(frame(0), START)
    for index in range(1, 43):
        result = tracker.update(frame(index))
    assert overlap(result.box, moved(START, 210)) > 0.7
    assert State.TRACKING not in {tracker.update(frame(43, with_target=False)).state for _ in range(20)}


@pytest.mark.parametrize("pan", [0, 33])
def test_an_identical_twin_that_stood_far_away_is_not_taken_for_the_target(tracker, pan):
    def frame(box, shift=0):
        return np.roll(scene(box, moved(START, 380, 130), colours=(ORANGE, ORANGE)), shift, 1)

    tracker.init(frame(START), START)
    results = [tracker.update(image) for image in [frame(START)] * 5 + [frame(None, pan)] * 25]
    assert {result.state for result in results[5:]} == {State.LOST}
    back = moved(START, 200, -150)
    *_, result = (tracker.update(frame(back, pan)) for _ in range(15))
    assert overlap(result.box, moved(back, pan)) > 0.7


@pytest.mark.parametrize("colours", [(GREEN, ORANGE), (ORANGE, BLUE), (BLUE, GREEN)])
def test_a_newcomer_of_the_same_shape_in_another_colour_is_not_taken_for_the_target(tracker, colours):
    tracker.init(scene(START, colours=colours), START)
    frames = [scene(START, colours=colours)] * 5 + [scene(None, moved(START, 380, 130), colours=colours)] * 25
    assert {result.state for result in list(map(tracker.update, frames))[5:]} == {State.LOST}


@pytest.mark.parametrize(("zoom", "light"), [(2, 1), (0.55, 1), (1, 0.6)], ids=["nearer", "further", "darker"])
def test_a_target_that_changed_while_hidden_is_found_at_its_new_size(tracker, zoom, light):
    back = moved(START, 330, 110).grown(zoom)
    tracker.init(scene(START), START)
    frames = [scene(START)] * 5 + [scene(None)] * 10 + [(scene(back) * light).astype(np.uint8)] * 15
    *_, result = map(tracker.update, frames)
    assert result.state is State.TRACKING
    assert overlap(result.box, back) > 0.7


def test_a_correction_moves_the_target_and_keeps_what_was_learned(tracker):
    follow(tracker, PATH[:10])
    far = Box(480, 60, 70, 70)
    tracker.correct(scene(far), far)
    result = tracker.update(scene(moved(far, 5)))
    assert result.state is State.TRACKING
    assert overlap(result.box, moved(far, 5)) > 0.8


@pytest.mark.parametrize(("name", "frames"), [("det", 5), ("det-lite", 5), ("det-lite", 6)])
def test_the_resolution_may_change(name, frames):
    follow(tracker := Tracker(name, device="cpu"), PATH[:frames])
    result = tracker.update(cv2.resize(scene(PATH[frames]), (1280, 960)))
    assert overlap(result.box, PATH[frames].rescaled(2, 2)) > 0.8


@settings(max_examples=20)
@given(
    st.floats(-20, 1250),
    st.floats(-20, 700),
    st.floats(2, 2000) | st.floats(2, 12),
    st.floats(2, 900) | st.floats(2, 12),
)
def test_any_box_is_refused_or_stays_bounded(loaded_tracker, left, top, width, height):
    tracker, image = loaded_tracker.spawn(), scene(START, size=(1280, 720))
    try:
        tracker.init(image, (left, top, width, height))
    except InvalidBox:
        return
    for frame in (image, np.zeros_like(image), image[::-1], image[:9, :9], image):
        result = tracker.update(frame)
        assert 0 <= result.confidence <= 1
        assert 0 < result.box.width <= frame.shape[1] + 1e-6
        assert 0 <= result.box.centre[0] <= frame.shape[1] + 1e-6


def test_a_long_thin_box_is_tracked(tracker):
    image, box = scene(START, size=(1280, 720)), (5, 5, 500, 10)
    tracker.init(image, box)
    assert overlap([tracker.update(image).box for _ in range(5)], box).min() > 0.5


def test_bad_input_is_refused_and_changes_nothing(tracker):
    with pytest.raises(NotStarted):
        tracker.update(scene(START))
    expected = follow(tracker.spawn(), PATH[:2])
    tracker.init(scene(START), START)
    for box, reason in [
        ((0, 0, 0, 0), "too small"),
        ((1, np.nan, 9, 9), "not finite"),
        ((700, 0, 50, 50), "outside the 640x480"),
        ((1, 2, 3), "four numbers"),
        ("1234", "four numbers"),
    ]:
        with pytest.raises(InvalidBox, match=reason):
            tracker.init(scene(START), box)
    for image in (None, np.zeros((0, 0, 3), np.uint8), np.zeros((3, 48, 64), np.uint8), np.zeros((48, 64), bool)):
        with pytest.raises(InvalidImage):
            tracker.update(image)
    assert [tracker.update(scene(PATH[1]))] == expected


@pytest.mark.skipif(not SEQUENCES.is_dir(), reason="the evaluation footage is not beside the checkout")
def test_real_footage(tracker):
    videos = [labelled_video(SEQUENCES / name) for name in ("otb-Crossing", "otb-Bird2", "uav123-wakeboard7")]
    tracks = [run_trackers({"det": tracker}, video.name, video.frames(), video.boxes)["det"] for video in videos]
    assert accuracy(tracks)["auc"] > 70


@pytest.mark.parametrize("steady_frames", [9, 10, 11])
def test_det_lite_measures_one_steady_frame_in_three_and_sees_any_disappearance(steady_frames, monkeypatch):
    tracker, measured, measure = Tracker("det-lite", device="cpu"), [], References.measure
    tracker.init(scene(START), START)
    monkeypatch.setattr(References, "measure", lambda *arguments: measured.append(1) or measure(*arguments))
    for box in (moved(START, 2 * index) for index in range(steady_frames)):
        assert overlap(tracker.update(scene(box)).box, box) > 0.8
    assert len(measured) == -(-steady_frames // 3)
    assert tracker.update(scene(None)).state is State.LOST
