"""Images from rosbag2 recordings (MCAP or SQLite), without ROS."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_typestore

from divtrack_ros.encodings import decode
from divtrack_ros.errors import InvalidData
from divtrack_ros.images import Image

_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")


@contextmanager
def _opened(path: Path) -> Iterator[Reader]:
    try:
        with Reader(path) as reader:
            yield reader
    except InvalidData:
        raise
    except Exception as error:  # each storage format and compressor has errors of its own
        raise InvalidData(f"cannot read the recording {path}: {error}") from error


def read_recording(path: Path, topic: str) -> tuple[Iterator[Image], int, float]:
    """The frames of an image topic, their number and their rate. With one image topic, `topic` may be empty."""
    with _opened(path) as reader:
        counts = {
            name: info.msgcount
            for name, info in reader.topics.items()
            if info.msgtype in _IMAGE_TYPES and info.msgcount
        }
        seconds = reader.duration / 1e9
    chosen = [name for name in counts if not topic or name.lstrip("/") == topic.lstrip("/")]
    if len(chosen) != 1:
        advice = f"choose one with --topic: {', '.join(sorted(counts))}" if counts else "it has none"
        raise InvalidData(f"{path} has no single image topic{f' named {topic}' if topic else ''}; {advice}")

    def frames() -> Iterator[Image]:
        types = get_typestore(Stores.ROS2_HUMBLE)  # both image types are the same in every distribution
        with _opened(path) as reader:
            for connection, _, data in reader.messages(reader.topics[chosen[0]].connections):
                yield decode(types.deserialize_cdr(data, connection.msgtype))

    length = counts[chosen[0]]
    return frames(), length, min(max((length - 1) / max(seconds, 1e-3), 1), 240)
