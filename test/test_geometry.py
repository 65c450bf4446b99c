"""Boxes, crops and settings."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from divtrack_ros.errors import InvalidBox
from divtrack_ros.geometry import CROP_SIDE, TARGET_SIZE, Box, Window, checked_box, overlap
from divtrack_ros.images import crop
from divtrack_ros.networks.box_estimator import from_grid, to_grid

boxes = st.builds(Box, st.floats(-500, 500), st.floats(-500, 500), st.floats(2, 900), st.floats(2, 900))


@given(boxes, boxes)
def test_coordinates_survive_the_crop_and_the_grid(box, around):
    window = Window.around(around)
    assert window.to_image(window.to_crop(box)) == pytest.approx(box, abs=1e-6)
    assert from_grid(list(to_grid(box, around)), around) == pytest.approx(box, abs=1e-6)
    assert window.to_crop(around).centre == pytest.approx((CROP_SIDE / 2,) * 2)
    assert window.to_crop(around).size == pytest.approx(TARGET_SIZE)


@given(boxes, boxes)
def test_overlap_is_a_symmetric_share(first, second):
    assert 0 <= overlap(first, second) == overlap(second, first) <= 1
    assert overlap(first, first) == pytest.approx(1)


def test_overlap_of_a_worked_example():
    assert overlap((0, 0, 4, 2), (2, 1, 4, 2)) == pytest.approx(2 / 14)


@pytest.mark.parametrize("side", [14, 56, 70, 200, 280])
def test_a_crop_puts_the_box_where_the_window_says(side):
    image, box = np.zeros((1200, 1200), np.uint8), Box(500, 420, side, side)
    image[box.pixels()] = 255
    patch = crop(image, Window.around(box)).astype(float)
    positions = np.arange(CROP_SIDE) + 0.5
    assert [patch.sum(axis) @ positions / patch.sum() for axis in (0, 1)] == pytest.approx(
        [CROP_SIDE / 2] * 2, abs=0.05
    )
    assert math.sqrt(patch.sum() / 255) == pytest.approx(TARGET_SIZE, abs=0.7)


@given(st.tuples(*[st.floats() | st.floats(-50, 700)] * 4))
def test_any_four_numbers_are_refused_or_end_inside_the_image(values):
    try:
        left, top, right, bottom = checked_box(values, 640, 480).corners
    except InvalidBox:
        return
    assert 0 <= left < right <= 640.001
    assert 0 <= top < bottom <= 480.001
