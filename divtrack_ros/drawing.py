"""Pictures of what the tracker sees, and writing them to a video."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from divtrack_ros.errors import InvalidData
from divtrack_ros.images import Image, Picture
from divtrack_ros.results import Response, Result, State

_COLOURS = {State.TRACKING: (80, 220, 60), State.UNCERTAIN: (0, 190, 255), State.LOST: (70, 70, 255)}
_TILE = 128
_CAPTION = 20


def _write(image: Image, text: str, x: int, y: int, colour: tuple[int, int, int], scale: float) -> None:
    (width, height), drop = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    x, y = max(min(x, image.shape[1] - width - 4), 0), max(y, height + drop + 2)
    cv2.rectangle(image, (x, y - height - drop - 2), (x + width + 4, y), (0, 0, 0), -1)
    cv2.putText(image, text, (x + 2, y - drop), cv2.FONT_HERSHEY_SIMPLEX, scale, colour, 1, cv2.LINE_AA)


def draw_results(image: Image, results: Iterable[tuple[str, Result]]) -> Image:
    """A BGR copy of the image with each named target's box, state and confidence."""
    canvas = Picture(image).whole().copy()
    scale = max(canvas.shape[1] / 1280, 0.45)
    for name, result in results:
        left, top, right, bottom = map(round, result.box.corners)
        colour = _COLOURS[result.state]
        cv2.rectangle(
            canvas, (left, top), (right, bottom), colour, 1 if result.state is State.LOST else round(4 * scale)
        )
        _write(canvas, f"{name} {result.state.name} {result.confidence:.2f}", left, top - 3, colour, scale)
    return canvas


def draw_response(response: Response) -> Image:
    """Each head's or branch's map with its weight, then the fused map, on one colour scale from 0 to 1."""
    captions = [f"{name}: {weight:.2f}" for name, weight in zip(response.names, response.weights, strict=True)]
    tiles = []
    for scores, caption in zip([*response.parts, response.fused], [*captions, "fused"], strict=True):
        levels = (cv2.resize(scores, (_TILE, _TILE)).clip(0, 1) * 255).astype(np.uint8)
        tile = np.pad(cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS), ((_CAPTION, 0), (1, 1), (0, 0)))
        _write(tile, caption, 0, _CAPTION - 2, (255, 255, 255), 0.45)
        tiles.append(tile)
    return np.hstack(tiles)


class VideoOutput:
    """An MP4 file that takes its size from the first frame."""

    def __init__(self, path: Path, rate: float) -> None:
        self._path, self._rate = path, rate
        self._writer: cv2.VideoWriter | None = None
        self._size = (0, 0)

    def open(self, image: Image) -> cv2.VideoWriter:
        if self._writer is None:
            self._size = (image.shape[1] // 2 * 2, image.shape[0] // 2 * 2)
            codec = cv2.VideoWriter.fourcc(*"mp4v")
            self._writer = cv2.VideoWriter(str(self._path.resolve()), cv2.CAP_FFMPEG, codec, self._rate, self._size)
            if not self._writer.isOpened():
                raise InvalidData(f"cannot write a video to {self._path}; it needs a writable folder and .mp4 or .avi")
        return self._writer

    def write(self, image: Image) -> None:
        self.open(image).write(image if image.shape[1::-1] == self._size else cv2.resize(image, self._size))

    def close(self) -> None:
        if self._writer is not None:
            self._writer.release()
