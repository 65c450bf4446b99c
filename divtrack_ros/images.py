"""Checking images, and the one crop that training and tracking share."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from divtrack_ros.errors import InvalidImage
from divtrack_ros.geometry import CROP_SIDE, Box, Window

Image = NDArray[Any]

MAX_IMAGE_SIDE = 16384
MAX_IMAGE_PIXELS = 8192 * 4320
MIN_IMAGE_SIDE = 8
_NARROW_RANGE = 96
_COARSE_SCALE = 4.0


def check_image_size(width: int, height: int) -> None:
    if min(width, height) < MIN_IMAGE_SIDE:
        raise InvalidImage(f"a {width}x{height} image is too small: the least is {MIN_IMAGE_SIDE} pixels a side")
    if max(width, height) > MAX_IMAGE_SIDE or width * height > MAX_IMAGE_PIXELS:
        raise InvalidImage(
            f"a {width}x{height} image is too large: the most is {MAX_IMAGE_PIXELS} pixels and {MAX_IMAGE_SIDE} a side"
        )


def crop(image: Image, window: Window) -> Image:
    """Resample the window, replicating the image's edge. The cost does not grow with the image."""
    # Bilinear sampling aliases once it skips pixels, so a large target is sampled twice as finely and averaged.
    oversampling = 2 if window.scale > 1.5 else 1
    step = window.scale / oversampling
    to_image = np.array([[step, 0, window.left + step / 2 - 0.5], [0, step, window.top + step / 2 - 0.5]])
    size = (window.columns * oversampling, window.rows * oversampling)
    # Between many samples that are far apart, interpolating changes little and reads twice the memory.
    sparse = window.scale > _COARSE_SCALE and min(window.columns, window.rows) >= CROP_SIDE
    flags = (cv2.INTER_NEAREST if sparse else cv2.INTER_LINEAR) | cv2.WARP_INVERSE_MAP
    if window.scale <= _COARSE_SCALE:
        # The warp waits for each cache miss. Reading its source in order first saves up to half of its time.
        cv2.norm(image[window.to_image(Box(0, 0, window.columns, window.rows)).pixels()], cv2.NORM_INF)
    patch = cv2.warpAffine(image, to_image, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    if oversampling > 1:
        return cv2.resize(patch, (window.columns, window.rows), interpolation=cv2.INTER_AREA)
    return patch


def _checked(image: object) -> Image:
    if not isinstance(image, np.ndarray):
        raise InvalidImage(f"an image must be a NumPy array, not {type(image).__name__}")
    if not (image.ndim == 2 or image.ndim == 3 and image.shape[2] in (1, 3, 4)):
        raise InvalidImage(f"an image must be (rows, columns) or (rows, columns, 1, 3 or 4), not {image.shape}")
    if image.dtype not in (np.uint8, np.uint16, np.int16, np.float32, np.float64):
        raise InvalidImage(f"an image must hold 8-bit or 16-bit integers or floats, not {image.dtype}")
    check_image_size(image.shape[1], image.shape[0])
    if image.dtype.kind == "f":
        return np.nan_to_num(image.astype(np.float32), copy=False, posinf=0, neginf=0)
    return image


def _exposure(image: Image) -> tuple[float, float]:
    """Gain and offset that bring the image to a usable 8-bit range; (1, 0) for an ordinary picture."""
    thumbnail = image[:: max(image.shape[0] // 24, 1), :: max(image.shape[1] // 32, 1)]
    samples = np.sort(thumbnail[..., :3] if image.ndim == 3 else thumbnail, axis=None, kind="stable")
    outliers = len(samples) // 200  # hot and dead pixels
    low, high = float(samples[outliers]), float(samples[-1 - outliers])
    middle = (low + high) / 2
    if image.dtype != np.uint8:
        gain = 220 / max(high - low, 1e-6 if image.dtype.kind == "f" else 8)
        return gain, 128 - gain * middle
    if high - low >= _NARROW_RANGE:
        return 1.0, 0.0
    gain = _NARROW_RANGE / max(high - low, 8)
    return gain, min(max(middle, _NARROW_RANGE / 2), 255 - _NARROW_RANGE / 2) - gain * middle


class Picture:
    """A checked grey, BGR or BGRA image whose crops are 8-bit BGR.

    A camera that uses little of its range (12 bits in 16, thermal, a dark room) is stretched. Only what is cropped is
    converted, so a frame's cost hardly depends on its size.
    """

    def __init__(self, image: Image) -> None:
        self._pixels = _checked(image)
        self._gain, self._offset = _exposure(self._pixels)
        self.height, self.width = image.shape[:2]
        self._thumbnails: dict[tuple[int, int], Image] = {}

    def crop(self, window: Window) -> Image:
        return self._to_bgr(crop(self._pixels, window))

    def thumbnail(self, columns: int, rows: int) -> Image:
        """Made once, and shared by all targets."""
        if (columns, rows) not in self._thumbnails:
            self._thumbnails[columns, rows] = self._to_bgr(cv2.resize(self._pixels, (columns, rows)))
        return self._thumbnails[columns, rows]

    def whole(self) -> Image:
        return self._to_bgr(self._pixels)

    def _to_bgr(self, image: Image) -> Image:
        if (self._gain, self._offset) != (1, 0) or image.dtype != np.uint8:
            image = cv2.addWeighted(image, self._gain, image, 0, self._offset, dtype=cv2.CV_8U)
        if image.shape[2:] == (3,):
            return image
        return cv2.cvtColor(image, cv2.COLOR_BGRA2BGR if image.shape[2:] == (4,) else cv2.COLOR_GRAY2BGR)


def as_bgr(image: Image) -> Image:
    """8-bit BGR. An image that already is that passes untouched, however dark."""
    return image if image.shape[2:] == (3,) and image.itemsize == 1 else Picture(image).whole()
