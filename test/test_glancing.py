"""Looking only at the middle of the crop while nothing is in doubt."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from staging import BLUE, START, moved, scene

from divtrack_ros import State, Tracker
from divtrack_ros.geometry import CENTRED, CROP_SIDE, Box, overlap
from divtrack_ros.networks.backbones import STRIDES
from divtrack_ros.runtime import engine
from divtrack_ros.tracking.backdrop import Backdrop
from divtrack_ros.tracking.glancing import GLANCES_IN_A_ROW

at_each_kind_of_calm_frame = pytest.mark.parametrize(
    "calm_frames", [4, 5, 2 + GLANCES_IN_A_ROW], ids=["after a rest", "after a lesson", "coasting"]
)


def stand_still(tracker, frames):
    tracker.init(scene(START), START)
    return [tracker.update(scene(START)) for _ in range(frames)]


@pytest.fixture
def pixels_seen(monkeypatch):
    """For each call of a backbone, as a share of the whole crop."""
    shares, as_batch = [], engine.as_batch
    monkeypatch.setattr(engine, "as_batch", lambda c: shares.append(c[..., 0].size / CROP_SIDE**2) or as_batch(c))
    return shares


@given(st.floats(8, 390))
def test_fresh_features_land_in_place_and_cover_the_target(width):
    def backbone(crop):
        return tuple(torch.from_numpy(crop[None, ::stride, ::stride].copy()) for stride in STRIDES)

    crop = np.arange(1.0, 1 + CROP_SIDE**2).reshape(CROP_SIDE, CROP_SIDE, 1)
    box = Box.around(*CENTRED.centre, width, CENTRED.size**2 / width)
    levels = Backdrop(backbone(0 * crop), 1).refreshed(backbone, crop, box)
    for level, whole, stride in zip(levels, backbone(crop), STRIDES, strict=True):
        assert ((level == whole) | (level == 0)).all()
        assert level[0][box.rescaled(1 / stride, 1 / stride).pixels()].all()


def test_a_calm_target_is_glanced_at_and_seen_whole_now_and_then(pixels_seen):
    tracker = Tracker(device="cpu")
    stand_still(tracker, 2)
    pixels_seen.clear()
    path = [moved(START, 3 * index).grown(1.005**index) for index in range(2 * (GLANCES_IN_A_ROW + 1))]
    assert overlap([tracker.update(scene(box)).box for box in path], path).min() > 0.8
    assert [share < 0.5 for share in pixels_seen] == ([True] * GLANCES_IN_A_ROW + [False]) * 2


def test_the_first_frames_views_are_seen_whole(tracker, pixels_seen):
    tracker.init(scene(START), START)
    assert set(pixels_seen) == {1}


@pytest.mark.parametrize("setting", ["fast", "glances"])
def test_the_whole_crop_is_always_seen_without(setting, pixels_seen):
    tracker = Tracker("det-lite", device="cpu", **{setting: False})
    pixels_seen.clear()  # a graph that is not yet cached is calibrated on larger crops
    stand_still(tracker, 5)
    assert set(pixels_seen) == {1}


@at_each_kind_of_calm_frame
def test_a_leap_out_of_the_glance_is_followed_in_the_same_frame(tracker, calm_frames):
    stand_still(tracker, calm_frames)
    leapt = moved(START, 1.3 * START.width)
    result = tracker.update(scene(leapt))
    assert result.state is not State.LOST
    assert overlap(result.box, leapt) > 0.7


@at_each_kind_of_calm_frame
@pytest.mark.parametrize("frame", [scene(), scene(START, colours=[BLUE])], ids=["gone", "replaced"])
def test_a_glance_notices_at_once_that_the_target_is_not_there(tracker, calm_frames, frame):
    stand_still(tracker, calm_frames)
    assert tracker.update(frame).state is not State.TRACKING
