"""Cutting training crops from clips, the way tracking cuts them: around a guess, never around the truth."""

from __future__ import annotations

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from divtrack_ros.geometry import Box, Window
from divtrack_ros.images import Image, crop
from divtrack_ros.training.clips import Clip, Frame, add_sprite, pick
from divtrack_ros.training.degrade import Camera, recolour, shade
from divtrack_ros.training.sprites import Pose, paste


def jitter(box: Box, random: Generator, shift: float, stretch: float) -> Box:
    """Deviations: `shift` of the centre in box sides, `stretch` of the logarithm of size and of shape."""
    x, y = box.centre + random.normal(0, shift, 2) * (box.width + box.size, box.height + box.size) / 2
    size, shape = random.normal(0, stretch, 2) * (1, 0.8)
    return Box.around(x, y, box.width * math.exp(size + shape), box.height * math.exp(size - shape))


def partly_hidden(frame: Frame, clip: Clip, random: Generator) -> Frame:
    """Something passes in front of the target. The box still covers the whole target."""
    image, direction = frame.image.copy(), random.uniform(0, 2 * math.pi)
    offset = random.uniform(0.35, 0.8) * np.array([math.cos(direction), math.sin(direction)])
    x, y = frame.box.centre + offset * (frame.box.width, frame.box.height)
    if clip.props and random.random() < 0.7:
        add_sprite(image, pick(clip.props, random), Pose.draw(random, 2), x, y, random.uniform(0.5, 1.1), random)
    else:
        _cover(image, Box.around(x, y, *random.uniform(0.2, 1.0, 2) * frame.box.size), random)
    return replace(frame, image=image)


def without_target(frame: Frame, clip: Clip, random: Generator) -> Frame:
    """The target is gone; the returned box is where a tracker would be looking."""
    image, box = frame.image.copy(), frame.box
    if frame.empty is not None:
        image = frame.empty.copy()
    elif random.random() < 0.6:
        direction = random.uniform(0, 2 * math.pi)
        step = np.array([math.cos(direction), math.sin(direction)])
        box = box.moved_to(*(box.centre + random.uniform(1.2, 1.5) * step / abs(step).max() * (box.width, box.height)))
    else:
        _cover(image, box.grown(random.uniform(1.1, 2.0)), random)
    if clip.props and random.random() < 0.4:
        add_sprite(image, pick(clip.props, random), Pose.draw(random, 2), *box.centre, 1.0, random)
    return Frame(image, box, None)


def _cover(image: Image, region: Box, random: Generator) -> None:
    """Hide a region behind a magnified corner of the same picture."""
    rows, columns = image.shape[:2]
    width, height = math.ceil(region.width), math.ceil(region.height)
    scale = random.uniform(0.1, 0.3) * min(rows, columns) / max(width, height)
    left, top = random.integers(2, size=2) * (columns - scale * width, rows - scale * height)
    patch = crop(image, Window(left, top, scale, width, height))
    softness = 1 + int(random.uniform(0, 0.25) * min(width, height))
    alpha = cv2.blur(np.full((height, width), 255, np.uint8), (softness, softness), borderType=cv2.BORDER_CONSTANT)
    paste(image, patch, alpha, *region.centre)


def shoot(frame: Frame, window: Window, camera: Camera, random: Generator) -> Image:
    image = recolour(crop(frame.image, window), random, random.uniform(0.2, 1.2))
    return camera.capture(shade(image, random) if random.random() < 0.15 else image, random)
