"""A labelled video, and the plain layout: a folder with a label file, and a video or images."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from divtrack_ros.errors import InvalidData
from divtrack_ros.evaluation.labels import read_boxes
from divtrack_ros.images import Image
from divtrack_ros.sources import frame_files, open_source, read_image

LABEL_FILES = ("groundtruth_rect.txt", "groundtruth.txt", "groundtruth_rect.csv", "groundtruth.csv")
_ABSENCE_FILES = ("absence.label", "full_occlusion.txt", "out_of_view.txt")
_VIDEO_SUFFIXES = {".mp4", ".avi", ".mov", ".mkv", ".webm"}


@dataclass(frozen=True)
class LabelledVideo:
    name: str
    footage: Path
    boxes: NDArray[np.float64]
    """One a frame; NaN where the target is absent."""
    start: int | None = None
    """Where a benchmark labels only a part of a folder of images: the first of them."""
    server: str = ""
    """The evaluation server that keeps all labels but the first."""
    held_out: bool = False
    """Whether its publishers keep it for validation or testing."""

    def frames(self) -> Iterator[Image]:
        if self.start is None:
            frames = open_source(self.footage).frames
        else:
            frames = map(read_image, frame_files(self.footage)[self.start : self.start + len(self.boxes)])
        count = 0
        for count, frame in enumerate(frames, 1):
            if count <= len(self.boxes):
                yield frame
        if count != len(self.boxes):
            raise InvalidData(
                f"{self.name} has {count} frames but {len(self.boxes)} labels; a frame with no target needs NaN"
            )


def labelled_video(folder: Path) -> LabelledVideo | None:
    files = {path.name.lower(): path for path in sorted(folder.iterdir()) if path.name[0] != "."}
    labels = next((files[name] for name in LABEL_FILES if name in files), None)
    if labels is None:
        return None
    boxes = read_boxes(labels)
    for path in (files[name] for name in _ABSENCE_FILES if name in files):
        flags = path.read_text().replace(",", " ").split()
        if len(flags) != len(boxes):
            raise InvalidData(f"{path} has {len(flags)} flags for {len(boxes)} boxes")
        boxes[np.array(flags) == "1"] = np.nan
    videos = [path for path in files.values() if path.suffix.lower() in _VIDEO_SUFFIXES]
    if len(videos) > 1:
        raise InvalidData(f"{folder} has several videos for one label file: {', '.join(path.name for path in videos)}")
    return LabelledVideo(folder.name, videos[0] if videos else folder, boxes)
