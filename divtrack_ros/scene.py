"""A generated scene with exact labels, for the demo, the benchmarks and the tests."""

from __future__ import annotations

import math
from collections.abc import Iterator

import cv2
import numpy as np

from divtrack_ros.geometry import Box
from divtrack_ros.images import Image
from divtrack_ros.textures import fallen_leaves

WIDTH, HEIGHT = 640, 480
LOOP_FRAMES = 360
_SPRITE = 200


def rover(colour: tuple[int, int, int] = (30, 110, 245)) -> Image:
    """A small robot as BGRA, filling its square."""
    sprite = np.zeros((_SPRITE, _SPRITE, 4), np.uint8)
    body, dark, light = (*colour, 255), (35, 30, 30, 255), (245, 245, 245, 255)
    cv2.rectangle(sprite, (92, 60), (108, 100), dark, -1)
    cv2.rectangle(sprite, (45, 0), (155, 66), body, -1)
    cv2.rectangle(sprite, (8, 88), (192, 160), body, -1)
    for x in (76, 124):
        cv2.circle(sprite, (x, 32), 20, light, -1, cv2.LINE_AA)
        cv2.circle(sprite, (x, 34), 9, dark, -1, cv2.LINE_AA)
    for x in range(55, 150, 22):
        cv2.rectangle(sprite, (x, 100), (x + 8, 130), light, -1)
    for x in (36, 163):
        cv2.circle(sprite, (x, 163), 36, dark, -1, cv2.LINE_AA)
        cv2.circle(sprite, (x, 163), 14, light, -1, cv2.LINE_AA)
    return sprite


def ground(width: int = WIDTH, height: int = HEIGHT, seed: int = 1) -> Image:
    leaves = fallen_leaves(np.random.default_rng(seed), width // 2, height // 2, saturation=0.25)
    return cv2.resize(cv2.convertScaleAbs(leaves, alpha=0.6, beta=50), (width, height), interpolation=cv2.INTER_CUBIC)


def place(image: Image, sprite: Image, box: Box) -> None:
    """Draw a BGRA sprite so that it fills the box, to a fraction of a pixel."""
    rows, columns = box.clipped(*image.shape[1::-1]).pixels()
    region = image[rows, columns]
    if region.size:
        small = cv2.resize(sprite, (math.ceil(box.width), math.ceil(box.height)), interpolation=cv2.INTER_AREA)
        x_scale, y_scale = box.width / small.shape[1], box.height / small.shape[0]
        warp = np.array([[x_scale, 0, box.left - columns.start], [0, y_scale, box.top - rows.start]])
        drawn = cv2.warpAffine(small, warp, region.shape[1::-1])
        region[:] = np.minimum(drawn[..., :3] + region * (1 - drawn[..., 3:] / 255), 255)


def demo_box(index: int) -> Box:
    phase = 2 * math.pi * index / LOOP_FRAMES
    size = 72 + 16 * math.sin(2 * phase)
    return Box.around(310 - 210 * math.cos(phase), 250 + 110 * math.sin(phase), size, size)


def demo_frames(count: int = LOOP_FRAMES) -> Iterator[Image]:
    """A rover drives a loop past a look-alike, and is hidden for a while behind a crate. Its box is `demo_box`."""
    backdrop, target, other = ground(), rover(), rover((200, 140, 40))
    for index in range(count):
        frame = backdrop.copy()
        phase = 2 * math.pi * index / LOOP_FRAMES
        place(frame, other, Box.around(330 + 200 * math.cos(phase), 330 + 20 * math.sin(3 * phase), 70, 70))
        place(frame, target, demo_box(index))
        cv2.rectangle(frame, (235, 70), (395, 215), (70, 105, 140), -1)
        for y in range(70, 216, 29):
            cv2.line(frame, (235, y), (395, y), (45, 70, 100), 2)
        yield frame
