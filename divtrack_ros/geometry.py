"""Boxes and crop windows. Coordinates are continuous: pixel i spans i to i + 1."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from divtrack_ros.errors import InvalidBox

CROP_SIDE = 224
"""Side of the search crop, in crop pixels."""
TRAINING_SIDE = 256
"""Training sees a wider border, and so more scenery to tell the target from."""
TARGET_SIZE = 56.0
"""Every crop is scaled so that the target's size, sqrt(width x height), is this many crop pixels."""
MIN_BOX_SIDE = 2.0
_LEAST_TRACKED_SIDE = 4.0


class Box(NamedTuple):
    """An upright box in pixels."""

    left: float
    top: float
    width: float
    height: float

    @classmethod
    def around(cls, x: float, y: float, width: float, height: float) -> Box:
        return cls(x - width / 2, y - height / 2, width, height)

    @classmethod
    def from_corners(cls, left: float, top: float, right: float, bottom: float) -> Box:
        return cls(left, top, right - left, bottom - top)

    @property
    def centre(self) -> tuple[float, float]:
        return self.left + self.width / 2, self.top + self.height / 2

    @property
    def corners(self) -> tuple[float, float, float, float]:
        return self.left, self.top, self.left + self.width, self.top + self.height

    @property
    def size(self) -> float:
        return math.sqrt(self.width * self.height)

    def moved_to(self, x: float, y: float) -> Box:
        return Box.around(x, y, self.width, self.height)

    def shifted(self, x: float, y: float) -> Box:
        return Box(self.left + x, self.top + y, self.width, self.height)

    def blended(self, new: Box, rate: float) -> Box:
        """At the new centre, with each side moved part of the way (in logarithms)."""
        return Box.around(*new.centre, *(a * (b / a) ** rate for a, b in zip(self[2:], new[2:], strict=True)))

    def confined(self, width: float, height: float) -> Box:
        """Centred inside an image, and neither larger than it nor vanishing."""
        x, y = self.centre
        sides = min(max(self.width, _LEAST_TRACKED_SIDE), width), min(max(self.height, _LEAST_TRACKED_SIDE), height)
        return Box.around(min(max(x, 0), width), min(max(y, 0), height), *sides)

    def grown(self, factor: float) -> Box:
        """The box with the same centre and each side multiplied by `factor`."""
        return Box.around(*self.centre, self.width * factor, self.height * factor)

    def rescaled(self, x_factor: float, y_factor: float) -> Box:
        """The same box in an image resized by these factors."""
        return Box(self.left * x_factor, self.top * y_factor, self.width * x_factor, self.height * y_factor)

    def clipped(self, image_width: int, image_height: int) -> Box:
        """The part inside the image, which has no area if there is none."""
        left, top, right, bottom = self.corners
        left, right = (min(max(x, 0.0), image_width) for x in (left, right))
        top, bottom = (min(max(y, 0.0), image_height) for y in (top, bottom))
        return Box.from_corners(left, top, right, bottom)

    def pixels(self) -> tuple[slice, slice]:
        """Row and column slices of the pixels that the box touches."""
        left, top, right, bottom = (max(value, 0.0) for value in self.corners)
        return slice(int(top), math.ceil(bottom)), slice(int(left), math.ceil(right))


CENTRED = Box.around(CROP_SIDE / 2, CROP_SIDE / 2, TARGET_SIZE, TARGET_SIZE)
"""A square target in the middle of its crop."""


class Window(NamedTuple):
    """The part of an image that a crop shows."""

    left: float
    top: float
    scale: float
    """Image pixels per crop pixel."""
    columns: int = CROP_SIDE
    rows: int = CROP_SIDE

    @classmethod
    def around(cls, box: Box, columns: int = CROP_SIDE, rows: int = CROP_SIDE) -> Window:
        x, y = box.centre
        scale = box.size / TARGET_SIZE
        return cls(x - scale * columns / 2, y - scale * rows / 2, scale, columns, rows)

    def to_crop(self, box: Box) -> Box:
        return box.shifted(-self.left, -self.top).rescaled(1 / self.scale, 1 / self.scale)

    def to_image(self, box: Box) -> Box:
        return box.rescaled(self.scale, self.scale).shifted(self.left, self.top)


def overlap(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """Intersection over union of boxes given as (..., 4) left, top, width, height."""
    a, b = np.asarray(first, np.float64), np.asarray(second, np.float64)
    sides = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = sides.clip(0).prod(-1)
    union = a[..., 2:].prod(-1) + b[..., 2:].prod(-1) - shared
    return np.asarray((shared / np.maximum(union, 1e-12)).clip(0, 1))


def checked_box(values: Iterable[float], image_width: int, image_height: int) -> Box:
    """The part of a user's box that is inside the image, or InvalidBox with the reason."""
    try:
        if isinstance(values, str | bytes):
            raise TypeError
        box = Box(*(float(value) for value in values))
    except (TypeError, ValueError):
        raise InvalidBox(f"a box is four numbers (left, top, width, height), not {values!r}") from None
    text = "box " + ",".join(f"{value:g}" for value in box)
    if not all(math.isfinite(value) for value in box):
        raise InvalidBox(f"{text} has a value that is not finite")
    if min(box.width, box.height) < MIN_BOX_SIDE:
        raise InvalidBox(f"{text} is too small: width and height must be at least {MIN_BOX_SIDE:g} pixels")
    visible = box.clipped(image_width, image_height)
    if min(visible.width, visible.height) < MIN_BOX_SIDE - 1e-6:
        raise InvalidBox(f"{text} is outside the {image_width}x{image_height} image")
    return visible
