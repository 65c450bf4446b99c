"""Augmented views of the first frame, so that one box is enough to learn from."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from divtrack_ros.geometry import CROP_SIDE, Box, Window
from divtrack_ros.images import Image, Picture

_MARGIN = 80


class _View(NamedTuple):
    x: float
    y: float
    """The shift in crop pixels; seldom whole cells."""
    degrees: float = 0
    zoom: float = 1
    blur: tuple[float, float] | None = None
    mirrored: bool = False


_VIEWS = (
    _View(0, 0),
    _View(56, 49, zoom=1.08),
    _View(-57, 54, zoom=0.92),
    _View(48, -59),
    _View(-46, -44),
    _View(16, -5, mirrored=True),
    _View(-22, 9, blur=(3, 1)),
    _View(6, 30, blur=(1, 3)),
    _View(-9, -25, 12),
    _View(34, 19, -12),
    _View(-32, -16, 40),
    _View(11, -35, -40),
)


def first_views(picture: Picture, box: Box) -> Iterator[tuple[Image, Box]]:
    """Search crops and the target's box in each, starting with the plain one."""
    side = CROP_SIDE + 2 * _MARGIN
    wide = picture.crop(Window.around(box, side, side))
    centred = Window.around(box).to_crop(box)
    for x, y, degrees, zoom, blur, mirrored in _VIEWS:
        warp = cv2.getRotationMatrix2D(((side - 1) / 2,) * 2, degrees, zoom).astype(float)
        warp[:, 2] += np.array([x, y]) - _MARGIN
        source = cv2.flip(wide, 1) if mirrored else wide
        view = cv2.warpAffine(source, warp, (CROP_SIDE, CROP_SIDE), borderMode=cv2.BORDER_REPLICATE)
        if blur:
            view = cv2.GaussianBlur(view, (0, 0), sigmaX=blur[0], sigmaY=blur[1])
        yield view, centred.shifted(x, y).grown(zoom)
