"""Scenes, image messages and files that several tests use."""

import functools
from types import SimpleNamespace

import cv2
import numpy as np

from divtrack_ros.geometry import Box
from divtrack_ros.scene import ground, place, rover

ORANGE, BLUE, GREEN = (30, 110, 245), (200, 140, 40), (60, 190, 70)
START = Box(100, 200, 64, 64)
cached_ground = functools.cache(ground)
cached_rover = functools.cache(rover)


def scene(*boxes, colours=(ORANGE, BLUE, GREEN), size=(640, 480)):
    """A rover in each box that is not None. The first is drawn in front."""
    image = cached_ground(*size).copy()
    for box, colour in reversed(list(zip(boxes, colours, strict=False))):
        if box is not None:
            place(image, cached_rover(colour), box)
    return image


def moved(box, x, y=0):
    return box.shifted(x, y)


def write_video(path, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 30, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(frame)
    writer.release()


def write_sequence(folder, length=12, step=3):
    folder.mkdir(parents=True)
    boxes = [moved(START, step * index) for index in range(length)]
    write_video(folder / "video.mp4", [scene(box) for box in boxes])
    np.savetxt(folder / "groundtruth_rect.txt", boxes, "%g", ",")
    return boxes


def _yuv(bgr):
    """BT.601 video range, from the standard's own coefficients."""
    blue, green, red = np.moveaxis(bgr.astype(float), -1, 0)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    planes = (16 + luma * 219 / 255, 128 + (blue - luma) / 1.772 * 224 / 255, 128 + (red - luma) / 1.402 * 224 / 255)
    return [np.rint(plane).astype(np.uint8) for plane in planes]


def _rows(bgr, encoding):
    """The samples of each stored row."""
    height, width = bgr.shape[:2]
    y, u, v = _yuv(bgr) if "yu" in encoding or encoding[:2] in ("nv", "uy") else (None,) * 3
    if encoding in ("yuv422", "uyvy"):
        return np.dstack([u[:, ::2], y[:, ::2], v[:, ::2], y[:, 1::2]]).reshape(height, -1)
    if encoding in ("yuv422_yuy2", "yuyv"):
        return np.dstack([y[:, ::2], u[:, ::2], y[:, 1::2], v[:, ::2]]).reshape(height, -1)
    if encoding in ("nv12", "nv21"):
        chroma = np.dstack([u, v] if encoding == "nv12" else [v, u])[::2, ::2]
        return np.vstack([y, chroma.reshape(-1, width)])
    if encoding == "nv24":
        return np.vstack([y, np.dstack([u, v]).reshape(-1, width)])
    channels = dict(zip("bgr", np.moveaxis(bgr, -1, 0), strict=True), a=np.full((height, width), 255, np.uint8))
    name = encoding.rstrip("816")
    if name.startswith("bayer_"):
        samples = np.empty((height, width), np.uint8)
        for index, colour in enumerate(name[6:]):
            samples[index // 2 :: 2, index % 2 :: 2] = channels[colour][index // 2 :: 2, index % 2 :: 2]
    elif name == "mono":
        samples = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    else:
        samples = np.dstack([channels[colour] for colour in name]).reshape(height, -1)
    return samples.astype(np.uint16) * 256 + 7 if encoding.endswith("16") else samples


def raw_fields(rows, encoding, width, height, padding=0, big_endian=False):
    stored = rows.astype(rows.dtype.newbyteorder(">" if big_endian else "<")).view(np.uint8)
    if encoding == "nv24":  # a row of chroma is twice as long as a row of luma, padding included
        luma, chroma = stored[:height], stored[height:].reshape(height, -1)
        data = np.pad(luma, ((0, 0), (0, padding))).tobytes() + np.pad(chroma, ((0, 0), (0, 2 * padding))).tobytes()
    else:
        data = np.pad(stored, ((0, 0), (0, padding)), constant_values=171).tobytes()
    step = stored.shape[1] + padding
    return {
        "width": width,
        "height": height,
        "encoding": encoding,
        "step": step,
        "is_bigendian": int(big_endian),
        "data": data,
    }


def image_fields(bgr, encoding="bgr8", **options):
    """The fields of a sensor_msgs/Image, written without the code under test."""
    return raw_fields(_rows(bgr, encoding), encoding, bgr.shape[1], bgr.shape[0], **options)


def fields_as_message(fields):
    return SimpleNamespace(**fields)


COLOUR_ENCODINGS = [
    *(f"{order}{bits}" for order in ("rgb", "bgr", "rgba", "bgra") for bits in (8, 16)),
    *(f"bayer_{order}{bits}" for order in ("rggb", "bggr", "gbrg", "grbg") for bits in (8, 16)),
    *("yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv12", "nv21", "nv24"),
]
ENCODINGS = [*COLOUR_ENCODINGS, "mono8", "mono16"]
