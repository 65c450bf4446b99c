"""Videos to train on, in their own published layouts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np

from divtrack_ros.errors import InvalidData
from divtrack_ros.evaluation.layouts import videos_in
from divtrack_ros.evaluation.sequences import LabelledVideo
from divtrack_ros.geometry import Box
from divtrack_ros.images import Image
from divtrack_ros.sources import image_files, open_source, read_frame, read_image


@dataclass(frozen=True)
class Video:
    """One object through real footage."""

    name: str
    length: int
    read: Callable[[int], tuple[Image, Box | None, Image | None]]
    """A frame, the object's box if it is visible, and its mask if known."""
    loose: bool = False
    """Its boxes say where the object is, but not where it ends."""


def box_of_mask(mask: Image) -> Box | None:
    box = Box(*map(float, cv2.boundingRect(cv2.compare(mask, 127, cv2.CMP_GT))))  # type: ignore[call-overload]
    return box if min(box.width, box.height) >= 4 else None


def _davis(folder: Path) -> Iterator[Video]:
    for clip in sorted(folder.glob("JPEGImages/480p/*/")):
        frames, masks = image_files(clip), folder / "Annotations" / "480p" / clip.name

        def read(index: int, frames: list[Path] = frames, masks: Path = masks) -> tuple[Image, Box | None, Image]:
            mask = read_image(masks / f"{frames[index].stem}.png", cv2.IMREAD_GRAYSCALE)
            # Opening removes ropes and kite lines, which would inflate the box.
            mask = cv2.morphologyEx(cv2.compare(mask, 0, cv2.CMP_GT), cv2.MORPH_OPEN, np.ones((4, 4), np.uint8))  # type: ignore[call-overload]
            return read_image(frames[index]), box_of_mask(mask), mask

        yield Video(clip.name, len(frames), read)


def _labelled(video: LabelledVideo, loose: bool = False) -> Video:
    def read(index: int) -> tuple[Image, Box | None, None]:
        box = video.boxes[index]
        return (
            read_frame(video.footage, index + (video.start or 0)),
            None if np.isnan(box).any() else Box(*box.tolist()),
            None,
        )

    return Video(video.name, len(video.boxes), read, loose)


def _drones(folder: Path) -> Iterator[Video]:
    """The drone detection data set, whose labels are MATLAB objects."""
    for path in sorted(folder.glob("*_LABELS.mat")):
        try:
            from mcos_decoder import load_groundtruth
        except ImportError as error:
            raise InvalidData(f"reading {path} needs `pip install mcos-decoder`") from error
        footage = path.with_name(path.name.replace("_LABELS.mat", ".mp4"))
        length = footage.exists() and open_source(footage).length
        boxes = load_groundtruth(str(path)) if length else []
        # Files with several objects in a frame decode to another length, and their rows cannot be trusted.
        if length and 0 <= len(boxes) - length <= 1:
            table = np.array([box or [np.nan] * 4 for box in boxes[:length]]) - (1, 1, 0, 0)
            yield _labelled(LabelledVideo(footage.stem, footage, table), loose=True)


def voc_box(entry: ElementTree.Element) -> Box:
    """Of an object in PASCAL VOC's format, whose pixels count from 1."""
    left, top, right, bottom = (float(entry.findtext(f"bndbox/{n}", "")) for n in ("xmin", "ymin", "xmax", "ymax"))
    return Box.from_corners(left - 1, top - 1, right, bottom)


def _vid_objects(path: Path) -> dict[str, Box]:
    try:
        return {entry.findtext("trackid", ""): voc_box(entry) for entry in ElementTree.parse(path).findall("object")}
    except (ValueError, ElementTree.ParseError) as error:
        raise InvalidData(f"{path} is malformed: {error}") from error


def _read_vid(labels: Path, images: Path, track: str, index: int) -> tuple[Image, Box | None, None]:
    return read_image(images / f"{index:06}.JPEG"), _vid_objects(labels / f"{index:06}.xml").get(track), None


def _imagenet_vid(folder: Path) -> Iterator[Video]:
    """Each object of a video's first frame. There is a label file a frame, a million in all, so they are read late."""
    for first in sorted(folder.glob("Annotations/VID/train/*/*/000000.xml")):
        labels = first.parent
        images, length = folder / "Data" / labels.relative_to(folder / "Annotations"), len(list(labels.glob("*.xml")))
        for track in _vid_objects(first):
            yield Video(f"{labels.name}/{track}", length, partial(_read_vid, labels, images, track))


def training_videos(folder: Path) -> list[Video]:
    """Those whose layout starts at this very folder, without the ones that a benchmark holds out."""
    labelled = (_labelled(video) for video in videos_in(folder) if not video.held_out)
    return [*_davis(folder), *_drones(folder), *_imagenet_vid(folder), *labelled]
