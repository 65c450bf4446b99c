"""Pixels from the fields of sensor_msgs/Image and CompressedImage. Needs no ROS, so recordings use it too."""

from __future__ import annotations

import io
import re
import warnings
from typing import Any, NamedTuple

import cv2
import numpy as np
import PIL.Image

from divtrack_ros.errors import InvalidImage
from divtrack_ros.images import Image, check_image_size

_MAX_COMPRESSED_BYTES = 128 * 2**20


class _Layout(NamedTuple):
    dtype: str
    channels: int
    conversion: int | None = None
    planes: float = 1
    """Rows of data for each row of the image."""


class _Packed(NamedTuple):
    data: Image
    """The bytes of an I420 picture."""
    width: int


def _layouts() -> dict[str, _Layout]:
    layouts = {
        "yuv422": _Layout("u1", 2, cv2.COLOR_YUV2BGR_UYVY),
        "uyvy": _Layout("u1", 2, cv2.COLOR_YUV2BGR_UYVY),
        "yuv422_yuy2": _Layout("u1", 2, cv2.COLOR_YUV2BGR_YUY2),
        "yuyv": _Layout("u1", 2, cv2.COLOR_YUV2BGR_YUY2),
        "nv12": _Layout("u1", 1, cv2.COLOR_YUV2BGR_NV12, 1.5),
        "nv21": _Layout("u1", 1, cv2.COLOR_YUV2BGR_NV21, 1.5),
        "nv24": _Layout("u1", 1, None, 3),
        "32fc1": _Layout("f4", 1),
        "64fc1": _Layout("f8", 1),
        "16sc1": _Layout("i2", 1),
    }
    for bits, dtype in ((8, "u1"), (16, "u2")):
        layouts |= {f"{bits}uc{channels}": _Layout(dtype, channels) for channels in (1, 3, 4)}
        layouts |= {
            f"mono{bits}": _Layout(dtype, 1),
            f"bgr{bits}": _Layout(dtype, 3),
            f"rgb{bits}": _Layout(dtype, 3, cv2.COLOR_RGB2BGR),
            f"bgra{bits}": _Layout(dtype, 4, cv2.COLOR_BGRA2BGR),
            f"rgba{bits}": _Layout(dtype, 4, cv2.COLOR_RGBA2BGR),
            # OpenCV names a mosaic by its second row, ROS by its first.
            f"bayer_rggb{bits}": _Layout(dtype, 1, cv2.COLOR_BayerBG2BGR),
            f"bayer_bggr{bits}": _Layout(dtype, 1, cv2.COLOR_BayerRG2BGR),
            f"bayer_gbrg{bits}": _Layout(dtype, 1, cv2.COLOR_BayerGR2BGR),
            f"bayer_grbg{bits}": _Layout(dtype, 1, cv2.COLOR_BayerGB2BGR),
        }
    return layouts


_LAYOUTS = _layouts()


def _view(message: Any) -> tuple[Image, _Layout]:
    """The message's samples as (rows, columns, channels), without a copy."""
    width, height, encoding = message.width, message.height, message.encoding.strip().lower()
    if encoding not in _LAYOUTS:
        raise InvalidImage(f"the encoding {message.encoding[:40]!r} is not supported")
    check_image_size(width, height)
    layout = _LAYOUTS[encoding]
    if (layout.channels == 2 or layout.planes == 1.5) and width % 2 or layout.planes == 1.5 and height % 2:
        raise InvalidImage(f"a {encoding} image cannot be {width}x{height}: its colour is stored for pairs of pixels")
    dtype = np.dtype((">" if message.is_bigendian else "<") + layout.dtype)
    pixel, rows, step = dtype.itemsize * layout.channels, int(height * layout.planes), message.step
    if layout.planes > 1 and step * height == len(message.data):
        step = int(step / layout.planes)  # some drivers count all planes into the step
    if step < width * pixel:
        raise InvalidImage(f"step {step} is too small for {width} pixels of {encoding}")
    if not rows * step <= len(message.data) < (rows + 64) * step + 4096:
        raise InvalidImage(
            f"a {width}x{height} {encoding} image with step {step} has {len(message.data)} bytes of data"
        )
    if encoding == "nv24":
        return np.ndarray((rows, step, 1), dtype, message.data), layout
    return np.ndarray((rows, width, layout.channels), dtype, message.data, 0, (step, pixel, dtype.itemsize)), layout


def _compressed_size(message: Any) -> tuple[int, int]:
    if len(message.data) > _MAX_COMPRESSED_BYTES:
        raise InvalidImage(f"a compressed image of {len(message.data)} bytes is over {_MAX_COMPRESSED_BYTES} bytes")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", PIL.Image.DecompressionBombWarning)
            width, height = PIL.Image.open(io.BytesIO(message.data), formats=("JPEG", "PNG")).size
    except PIL.Image.DecompressionBombError as error:
        raise InvalidImage(f"the compressed image is too large: {error}") from error
    except (OSError, ValueError) as error:
        raise InvalidImage(f"the compressed image (format {message.format[:60]!r}) is not JPEG or PNG") from error
    check_image_size(width, height)
    return width, height


def image_size(message: Any) -> tuple[int, int]:
    """Width and height, after every check that needs no decoding."""
    if hasattr(message, "format"):
        return _compressed_size(message)
    _view(message)
    return message.width, message.height


def _decompress(message: Any) -> Image:
    _compressed_size(message)
    image = cv2.imdecode(np.frombuffer(message.data, np.uint8), cv2.IMREAD_UNCHANGED)
    if image is None:
        raise InvalidImage("the compressed image is truncated or damaged")
    # The format string names the camera's encoding. That matters only for a mosaic, which is stored as grey.
    mosaic = re.match(r"bayer_(rggb|bggr|gbrg|grbg)", message.format)
    conversion = _LAYOUTS[f"{mosaic[0]}8"].conversion if mosaic and image.ndim == 2 else None
    return image if conversion is None else cv2.cvtColor(image, conversion)


def _nv24(data: Image, width: int, height: int) -> Image:
    """Full-resolution chroma. OpenCV converts video-range YUV only when it is subsampled, so give it doubled pixels."""
    luma, chroma = data[:height, :width, 0], data[height:].reshape(height, -1, 2)[:, :width]
    doubled = np.stack([luma, chroma[..., 0], luma, chroma[..., 1]], -1).reshape(height, 2 * width, 2)
    return np.ascontiguousarray(cv2.cvtColor(doubled, cv2.COLOR_YUV2BGR_YUY2)[:, ::2])


def packed(message: Any) -> Any:
    """For `decode`: 8-bit colour in half the bytes, stored for 2x2 pixels as in video. Other images pass untouched."""
    if hasattr(message, "format"):
        return message
    samples, layout = _view(message)
    if layout.dtype != "u1" or layout.channels < 3 or message.width % 2 or message.height % 2:
        return message
    red_first = layout.conversion in (cv2.COLOR_RGB2BGR, cv2.COLOR_RGBA2BGR)
    planes = cv2.cvtColor(samples, cv2.COLOR_RGB2YUV_I420 if red_first else cv2.COLOR_BGR2YUV_I420)
    return _Packed(planes.ravel(), message.width)


def decode(message: Any) -> Image:
    """Grey or BGR, in the camera's own bit depth."""
    if isinstance(message, _Packed):
        return cv2.cvtColor(message.data.reshape(-1, message.width), cv2.COLOR_YUV2BGR_I420)
    if hasattr(message, "format"):
        return _decompress(message)
    samples, layout = _view(message)
    if layout.planes == 3:
        return _nv24(samples, message.width, message.height)
    samples = np.require(samples, samples.dtype.newbyteorder("="), "A")
    if layout.conversion is not None:
        return cv2.cvtColor(samples, layout.conversion)
    return samples[..., 0] if layout.channels == 1 else samples


def decode_depth(message: Any) -> tuple[Image, float]:
    """Depth, and the metres in one unit of it: integers are millimetres and floats are metres (REP 118)."""
    depth = decode(message)
    if depth.ndim != 2 or depth.dtype not in (np.uint16, np.float32, np.float64):
        raise InvalidImage(f"depth must be 16UC1 or 32FC1, not {message.encoding!r}")
    return depth, 0.001 if depth.dtype == np.uint16 else 1.0
