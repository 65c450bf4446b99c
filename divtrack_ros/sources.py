"""Frames from a video, a folder of images, a webcam or a ROS recording."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2

from divtrack_ros.errors import InvalidData
from divtrack_ros.images import Image

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
DEFAULT_RATE = 30.0


@dataclass(frozen=True)
class Source:
    frames: Iterator[Image]
    length: int | None = None
    """What the file claims; None for a live camera."""
    rate: float = DEFAULT_RATE


def natural_order(path: Path) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path.name.lower()))]


def image_files(folder: Path) -> list[Path]:
    found = (path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES and path.name[0] != ".")
    return sorted(found, key=natural_order)


def read_image(path: Path, flags: int = cv2.IMREAD_COLOR) -> Image:
    image = cv2.imread(str(path), flags)
    if image is None:
        raise InvalidData(f"{path} is not a readable image")
    return image


def frame_files(folder: Path) -> list[Path]:
    files = image_files(folder) or (image_files(folder / "img") if (folder / "img").is_dir() else [])
    if not files:
        raise InvalidData(f"{folder} holds no images")
    return files


def _video(path: Path) -> cv2.VideoCapture:
    # The decoder's own threads would compete with the tracker's.
    return cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])


def read_frame(footage: Path, index: int) -> Image:
    """One BGR frame of a video or a folder of images."""
    if footage.is_dir():
        if index < len(files := frame_files(footage)):
            return read_image(files[index])
    else:
        capture = _video(footage)
        capture.set(cv2.CAP_PROP_POS_FRAMES, index)
        grabbed, frame = capture.read()
        if grabbed:
            return frame
    raise InvalidData(f"{footage} has no frame {index}")


def _captured(capture: cv2.VideoCapture, name: str, live: bool) -> Source:
    grabbed, first = capture.read()
    if not grabbed:
        raise InvalidData(f"the camera {name} gives no image" if live else f"{name} is not a readable video")

    def frames() -> Iterator[Image]:
        try:
            yield first
            while (answer := capture.read())[0]:
                yield answer[1]
        finally:
            capture.release()

    rate, length = capture.get(cv2.CAP_PROP_FPS), int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    return Source(frames(), None if live else max(length, 0), rate if 0 < rate <= 1000 else DEFAULT_RATE)


def open_source(name: str | Path, topic: str = "") -> Source:
    """`name` is a path, or a webcam's number. `topic` chooses among a recording's cameras."""
    path = Path(name).expanduser()
    if path.suffix.lower() in (".mcap", ".db3") or (path / "metadata.yaml").exists():
        from divtrack_ros.recordings import read_recording  # rosbags is slow to import

        return Source(*read_recording(path, topic))
    if topic:
        raise InvalidData(f"a topic was given, but {name} is not a ROS recording")
    if path.is_dir():
        files = frame_files(path)
        return Source((read_image(file, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH) for file in files), len(files))
    if path.is_file():
        return _captured(_video(path), str(name), live=False)
    if str(name).isdecimal() or path.is_char_device():
        return _captured(cv2.VideoCapture(int(str(name)) if str(name).isdecimal() else str(path)), str(name), live=True)
    raise InvalidData(f"{name} does not exist")
