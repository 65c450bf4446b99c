"""Trials made from labelled videos, in which the target disappears and comes back somewhere else."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from divtrack_ros.evaluation.metrics import ON_TARGET, Array, Track
from divtrack_ros.evaluation.sequences import LabelledVideo
from divtrack_ros.geometry import Box, Window
from divtrack_ros.images import Image, crop
from divtrack_ros.results import State

BEFORE, GONE, AFTER = 20, 20, 20
RECOVERY_LIMIT = 15
_PAN_FRAMES = 8


@dataclass(frozen=True)
class Trial:
    name: str
    kind: str
    frames: list[Image]
    truth: Array


def _painted_out(frame: Image, box: Box, _: Image) -> Image:
    """The target is replaced by a smooth continuation of its surroundings."""
    region = box.grown(2.2).clipped(*frame.shape[1::-1])
    result, small = frame.copy(), cv2.resize(frame[region.pixels()], (48, 48), interpolation=cv2.INTER_AREA)
    hole = box.grown(1.3)
    mask = np.zeros((48, 48), np.uint8)
    inner = hole.shifted(-region.left, -region.top)
    mask[inner.rescaled(48 / region.width, 48 / region.height).pixels()] = 1
    filled = frame.copy()
    filled[region.pixels()] = cv2.resize(
        cv2.inpaint(small, mask, 3, cv2.INPAINT_TELEA), frame[region.pixels()].shape[1::-1]
    )
    result[hole.pixels()] = filled[hole.pixels()]
    return result


def _covered(frame: Image, box: Box, other: Image) -> Image:
    """A piece of another video stands in front of the target."""
    result, hole = frame.copy(), box.grown(1.4).pixels()
    piece = Box.around(other.shape[1] / 2, other.shape[0] / 2, other.shape[1] / 3, other.shape[0] / 3)
    result[hole] = cv2.resize(other[piece.pixels()], result[hole].shape[1::-1])
    return result


def _cut_away(frame: Image, _: Box, other: Image) -> Image:
    return cv2.resize(other, frame.shape[1::-1])


_HIDERS: dict[str, Callable[[Image, Box, Image], Image]] = {
    "covered": _covered,
    "painted out": _painted_out,
    "cut away": _cut_away,
}
KINDS = (*_HIDERS, "panned away")


def _shifted(frame: Image, box: Box, x: float, y: float) -> tuple[Image, Box]:
    window = Window(-round(x), -round(y), 1, frame.shape[1], frame.shape[0])
    return crop(frame, window), window.to_crop(box)


def _visible_part(box: Box, width: int, height: int) -> Box:
    visible = box.clipped(width, height)
    return visible if min(visible.width, visible.height) > 0 else Box(*[np.nan] * 4)


def make_trial(name: str, kind: str, frames: Sequence[Image], boxes: Array, other: Image) -> Trial:
    """From BEFORE + GONE + AFTER frames in which the target is always visible. `other` is a frame of another video."""
    height, width = frames[0].shape[:2]
    random = np.random.default_rng(zlib.crc32(f"{name} {kind}".encode()))
    back = Box(*boxes[BEFORE + GONE])
    # Of a few places that leave the target whole, take the one furthest from where it vanished.
    corners = (0.05 + 0.9 * random.random((4, 2))) * (max(width - back.width, 0), max(height - back.height, 0))
    return_shift = corners[np.hypot(*(corners - boxes[BEFORE, :2]).T).argmax()] - back[:2]
    leftward = back.centre[0] < width / 2
    shown, truth = [], []
    for index, (frame, values) in enumerate(zip(frames, boxes, strict=True)):
        box = Box(*values)
        if index >= BEFORE + GONE:
            frame, box = _shifted(frame, box, *return_shift)
        elif index >= BEFORE and kind in _HIDERS:
            frame, box = _HIDERS[kind](frame, box, other), Box(0, 0, 0, 0)
        elif index >= BEFORE:
            whole_way = -(box.left + 1.3 * box.width) if leftward else width - box.left + 0.3 * box.width
            frame, box = _shifted(frame, box, whole_way * min((index - BEFORE + 1) / _PAN_FRAMES, 1), 0)
        shown.append(frame)
        truth.append(_visible_part(box, width, height))
    return Trial(name, kind, shown, np.array(truth))


def trials_of(videos: Sequence[LabelledVideo], index: int) -> Iterator[Trial]:
    """One trial of each kind from the start of one of the videos, if it is long enough."""
    video, length = videos[index], BEFORE + GONE + AFTER
    boxes = video.boxes[:length]
    if len(boxes) < length or np.isnan(boxes).any():
        return
    frames = list(islice(video.frames(), length))
    # Neighbours by name often show the same scene.
    other = next(videos[(index + len(videos) // 2) % len(videos)].frames())
    for kind in KINDS if len(videos) > 1 else ("painted out", "panned away"):
        yield make_trial(video.name, kind, frames, boxes, other)


def recovery(tracks: Sequence[Track]) -> dict[str, float]:
    """The percentage of trials back to TRACKING on the target within the limit, and the median delay of those."""
    found = np.array([(track.states == State.TRACKING) & (track.overlaps > ON_TARGET) for track in tracks])
    found = found[:, BEFORE + GONE : BEFORE + GONE + RECOVERY_LIMIT]
    delays = found.argmax(1)[found.any(1)] + 1
    return {
        "recovered": 100 * len(delays) / len(tracks),
        "frames_to_recover": float(np.median(delays)) if len(delays) else float("nan"),
    }
