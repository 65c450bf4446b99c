"""An object from a photograph, and the poses that stand in for its motion."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from divtrack_ros.geometry import Box
from divtrack_ros.images import Image
from divtrack_ros.sources import read_image
from divtrack_ros.training.datasets import Still
from divtrack_ros.training.video_sets import box_of_mask

SPRITE_SIZE = 68.0
"""Objects are drawn a little larger than a crop shows them, so that cropping does not blur them."""
_MESH = 17


@dataclass(frozen=True)
class Sprite:
    pixels: Image
    """The whole photograph as BGRA; alpha marks the object."""
    box: Box
    has_outline: bool
    category: str


@dataclass(frozen=True)
class Pose:
    angle: float
    log_aspect: float
    shear: float
    tilt: Image
    """Perspective along x and y."""
    bend: Image
    """A coarse field of displacements, in object sizes."""
    mirrored: bool = False

    @classmethod
    def draw(cls, random: Generator, strength: float) -> Pose:
        angle, log_aspect, shear = random.normal(0, strength * np.array([0.2, 0.17, 0.08]))
        bend = random.normal(0, 0.06 * strength * random.random() ** 0.5, (_MESH, _MESH, 2))
        return cls(angle, log_aspect, shear, random.normal(0, 0.07 * strength, 2), bend)

    def then(self, other: Pose) -> Pose:
        return Pose(
            self.angle + other.angle,
            self.log_aspect + other.log_aspect,
            self.shear + other.shear,
            self.tilt + other.tilt,
            self.bend + other.bend,
            self.mirrored != other.mirrored,
        )


def _rounded_mask(box: Box, width: int, height: int) -> Image:
    """Stands in for an unknown outline: with sharp corners, any rotation would inflate the box."""
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles)], 1)
    points = np.sign(circle) * np.abs(circle) ** 0.75 * (box.width - 1, box.height - 1) / 2 + box.centre - 0.5
    mask = np.zeros((height, width), np.uint8)
    cv2.fillConvexPoly(mask, np.rint(points * 16).astype(np.int32), (255,), shift=4)
    return mask


def _part_of(box: Box, random: Generator) -> Box:
    """People often box only part of a thing, and most often its top."""
    width, height = random.uniform(0.3, 0.8, 2) * (box.width, box.height)
    top = box.top + (box.height - height) * random.random() ** 2
    return Box(box.left + (box.width - width) * random.beta(2, 2), top, width, height)


def load_sprite(still: Still, random: Generator, part: bool = False) -> Sprite | None:
    """None where the label does not describe one compact object."""
    image = read_image(still.image)
    height, width = image.shape[:2]
    outline = still.read_outline(width, height) if still.has_outline else None
    box = box_of_mask(outline) if outline is not None else still.box and still.box.rescaled(width, height)
    if box is None or max(box.width / box.height, box.height / box.width) > 6:
        return None
    if outline is not None and outline[box.pixels()].mean() < 0.2 * 255:
        return None
    if part and box.size > 80:
        box, outline = _part_of(box, random), None
    size = (max(round(width * SPRITE_SIZE / box.size), 8), max(round(height * SPRITE_SIZE / box.size), 8))
    box = box.rescaled(size[0] / width, size[1] / height)
    pixels = cv2.cvtColor(shrink(image, size), cv2.COLOR_BGR2BGRA)
    pixels[..., 3] = _rounded_mask(box, *size) if outline is None else shrink(outline, size)
    return Sprite(pixels, box, outline is not None, still.category)


def shrink(image: Image, size: tuple[int, int]) -> Image:
    """Resize without aliasing. Halving first is much faster than an area filter at an arbitrary ratio."""
    while image.shape[1] >= 1.7 * size[0] and min(image.shape[:2]) >= 4:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return cv2.resize(image, size)


def render(sprite: Sprite, pose: Pose, side: int, zoom: float = 1.0) -> Image:
    """A BGRA square with the posed object near its middle, among its own surroundings."""
    coarse = side // 8
    axis = ((np.arange(coarse, dtype=np.float32) + 0.5) / coarse - 0.5) * (side / SPRITE_SIZE / zoom)
    points = np.dstack(np.meshgrid(axis, axis))
    points = points / np.clip(1 + points @ pose.tilt.astype(np.float32), 0.6, 1.6)[..., None]
    cos, sin, stretch = math.cos(pose.angle), math.sin(pose.angle), math.exp(pose.log_aspect)
    linear = np.array([[cos, -sin], [sin, cos]]) @ [[stretch, pose.shear], [0, 1 / stretch]]
    linear[0] *= -1 if pose.mirrored else 1
    points = points @ linear.T.astype(np.float32)
    mesh = points * 2.5 + _MESH // 2
    points += cv2.remap(pose.bend.astype(np.float32), mesh, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    source = cv2.resize(points * SPRITE_SIZE + (np.array(sprite.box.centre, np.float32) - 0.5), (side, side))
    # Mirroring the photograph would add copies of the object, and stretching its edge would mark where the object ends.
    return cv2.remap(sprite.pixels, source, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_CONSTANT)


def paste(canvas: Image, patch: Image, alpha: Image, x: float, y: float) -> None:
    """Blend `patch`, centred on (x, y), into a canvas with the same channels."""
    left, top = round(x - patch.shape[1] / 2), round(y - patch.shape[0] / 2)
    alpha_box = Box(*cv2.boundingRect(alpha))
    box = alpha_box.shifted(left, top).clipped(*canvas.shape[1::-1])
    if box.width > 0 and box.height > 0:
        inner = box.shifted(-left, -top).pixels()
        weight = alpha[inner] * np.float32(1 / 255)
        canvas[box.pixels()] = cv2.blendLinear(patch[inner], canvas[box.pixels()], weight, 1 - weight)
