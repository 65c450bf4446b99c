"""Short labelled clips, from real footage or staged from photographs.

A clip has two moments far apart in time, and each moment has a few frames close together.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import cv2
import numpy as np
from numpy.random import Generator

from divtrack_ros.errors import InvalidData
from divtrack_ros.geometry import TARGET_SIZE, Box, Window
from divtrack_ros.images import Image, crop
from divtrack_ros.sources import read_image
from divtrack_ros.training.datasets import Catalogue, Still
from divtrack_ros.training.degrade import recolour, shade
from divtrack_ros.training.sprites import SPRITE_SIZE, Pose, Sprite, load_sprite, paste, render
from divtrack_ros.training.video_sets import box_of_mask

_PATCH_SIDE = 176
_ATTEMPTS = 200
_MANY_VIDEOS = 1000
Item = TypeVar("Item")


@dataclass(frozen=True)
class Frame:
    image: Image
    box: Box
    mask: Image | None
    empty: Image | None = None
    """The same view without the target, where it was pasted in."""


@dataclass(frozen=True)
class Clip:
    frames: list[Frame]
    props: list[Sprite]
    """Other objects, to put in front of the target."""
    same_object: bool = True


def pick(items: Sequence[Item], random: Generator) -> Item:
    return items[int(random.integers(len(items)))]


def add_sprite(canvas: Image, sprite: Sprite, pose: Pose, x: float, y: float, zoom: float, random: Generator) -> None:
    patch = render(sprite, pose, 8 * round(_PATCH_SIDE * zoom / 8), zoom)
    paste(canvas, recolour(patch[..., :3], random, 0.8), cv2.extractChannel(patch, 3), x, y)


def _twin(sprite: Sprite, random: Generator) -> Sprite:
    """A look-alike: the same shape in other colours."""
    pixels = sprite.pixels.copy()
    pixels[..., :3] = recolour(pixels[..., random.permutation(3)], random, 1.5)
    return replace(sprite, pixels=pixels)


class ClipMaker:
    """`side` is the width of staged frames; `crowd` is how far from the target, in its sizes, other objects go."""

    def __init__(self, catalogue: Catalogue, side: int, crowd: float, video_share: float) -> None:
        self._catalogue, self._side, self._crowd = catalogue, side, crowd
        if len(catalogue.videos) >= _MANY_VIDEOS:  # staged clips only make up for a lack of real ones
            video_share = 0.7
        available = [catalogue.videos, catalogue.outlined, catalogue.stills]
        shares = np.array([video_share, 0.4 * (1 - video_share), 0.6 * (1 - video_share)]) * list(map(bool, available))
        if not shares.any():
            raise InvalidData("the training data has no tight boxes, which the box estimator needs")
        self._shares = shares / shares.sum()

    def make(self, random: Generator, lengths: tuple[int, int], strangers: float = 0.0) -> Clip:
        """With probability `strangers`, a photographed object's second moment shows another of its category."""
        for _ in range(_ATTEMPTS):
            props = [self._sprite(self._catalogue.outlined, random)] if self._catalogue.outlined else []
            kind = random.choice(3, p=self._shares)
            same_object = True
            if kind == 0:
                frames = list(self._filmed(random, lengths))
            elif kind == 1:
                target = self._sprite(self._catalogue.outlined, random)
                props.append(_twin(target, random))
                frames = list(self._collage(random, lengths, target, props))
            else:
                first, second = self._subjects(random, strangers)
                frames, same_object = list(self._in_place(random, lengths, (first, second))), first is second
            if len(frames) == sum(lengths):
                return Clip(frames, props, same_object)
        raise InvalidData("the training data has too few frames with a visible object")

    def _sprite(self, stills: Sequence[Still], random: Generator, part: bool = False) -> Sprite:
        for _ in range(_ATTEMPTS):
            if sprite := load_sprite(pick(stills, random), random, part):
                return sprite
        raise InvalidData("the training data has too few usable objects")

    def _subjects(self, random: Generator, strangers: float) -> tuple[Sprite, Sprite]:
        catalogue = self._catalogue
        stills = (catalogue.boxed if random.random() < 0.6 else catalogue.outlined) or catalogue.stills
        part = random.random() < 0.15
        first = self._sprite(stills, random, part)
        if first.category and not part and random.random() < strangers:
            return first, load_sprite(pick(catalogue.by_category[first.category], random), random) or first
        return first, first

    def _filmed(self, random: Generator, lengths: tuple[int, int]) -> Iterator[Frame]:
        video, mirrored = pick(self._catalogue.videos, random), random.random() < 0.5
        start = int(random.integers(video.length))
        for length in lengths:
            moment = random.integers(max(start - 100, 0), min(start + 100, video.length))
            for index in (moment + random.integers(-6, 7, length)).clip(0, video.length - 1):
                image, box, mask = video.read(int(index))
                if box is None:
                    return
                window = Window.around(box.grown(TARGET_SIZE / SPRITE_SIZE), self._side, self._side)
                image, box, mask = (
                    crop(image, window),
                    window.to_crop(box),
                    None if mask is None else crop(mask, window),
                )
                if mirrored:
                    image, mask = cv2.flip(image, 1), None if mask is None else cv2.flip(mask, 1)
                    box = box._replace(left=self._side - box.left - box.width)
                yield Frame(image, box, mask)

    def _scenery(self, random: Generator) -> Image:
        return read_image(pick(self._catalogue.stills, random).image)

    @staticmethod
    def _views(random: Generator) -> tuple[Image, Image]:
        """Of the scenery, one for each moment. Often the target has only moved a little across the same view."""
        first = random.random(3)
        return first, first if random.random() < 0.6 else random.random(3)

    def _backdrop(self, scenery: Image, view: Image, random: Generator) -> Image:
        """`view` holds three numbers from 0 to 1 that choose a part of the photograph."""
        rows, columns = scenery.shape[:2]
        extent = min(rows, columns) * (0.4 + 0.5 * view[0])
        drift = random.normal(0, 0.25 * SPRITE_SIZE / self._side * extent, 2)
        left, top = (0.1 + 0.8 * view[1:]) * (columns - extent, rows - extent) + drift
        return crop(scenery, Window(left, top, extent / self._side, self._side, self._side))

    @staticmethod
    def _poses(random: Generator, base: Pose, length: int, strength: float) -> list[Pose]:
        moment = base.then(Pose.draw(random, strength))
        moment = replace(moment, mirrored=base.mirrored != (random.random() < 0.15))
        return [moment.then(Pose.draw(random, 0.35 * strength)) for _ in range(length)]

    def _collage(
        self, random: Generator, lengths: tuple[int, int], target: Sprite, props: list[Sprite]
    ) -> Iterator[Frame]:
        """A cut-out object among look-alikes, on scenery that changes."""
        scenery = self._scenery(random)
        base = replace(Pose.draw(random, 0.8), mirrored=random.random() < 0.5)
        # A target in shadow has less to match than the scenery behind it.
        light = random.uniform(0.15, 0.6) if random.random() < 0.15 else 1.0
        tumbling, middle = random.random() < 0.08, self._side / 2
        for length, view in zip(lengths, self._views(random), strict=True):
            others = [
                (pick(props, random), random.uniform(0, 2 * math.pi), random.uniform(0.6, self._crowd))
                for _ in range(random.integers(round(2 * self._crowd) + 1))
            ]
            turned = replace(base, angle=random.uniform(-math.pi, math.pi)) if tumbling else base
            for pose in self._poses(random, turned, length, random.uniform(0.4, 1.6)):
                canvas = self._backdrop(scenery, view, random)
                for sprite, direction, distance in others:
                    offset = distance * np.array([math.cos(direction), math.sin(direction)]) + random.normal(0, 0.2, 2)
                    x, y = middle + offset * (target.box.width + SPRITE_SIZE, target.box.height + SPRITE_SIZE) / 2
                    add_sprite(canvas, sprite, base.then(Pose.draw(random, 1)), x, y, random.uniform(0.7, 1.2), random)
                patch = render(target, pose, _PATCH_SIDE)
                alpha, mask = cv2.extractChannel(patch, 3), np.zeros(canvas.shape[:2], np.uint8)
                pixels, empty = cv2.convertScaleAbs(recolour(patch[..., :3], random, 0.6), alpha=light), canvas.copy()
                paste(canvas, shade(pixels, random) if random.random() < 0.3 else pixels, alpha, middle, middle)
                paste(mask, np.full_like(alpha, 255), alpha, middle, middle)
                if box := box_of_mask(mask):
                    yield Frame(canvas, box, mask, empty)

    def _in_place(
        self, random: Generator, lengths: tuple[int, int], subjects: tuple[Sprite, Sprite]
    ) -> Iterator[Frame]:
        """An object in its own photograph, warped. Its surroundings are often swapped, so they cannot be matched."""
        scenery, middle = self._scenery(random), self._side / 2
        base = replace(Pose.draw(random, 0.2), mirrored=random.random() < 0.5)
        for length, sprite, view in zip(lengths, subjects, self._views(random), strict=True):
            swapped = random.random() < 0.4
            strength = random.uniform(0.3, 1.4) if sprite.has_outline else random.uniform(0.2, 0.9)
            for pose in self._poses(random, base, length, strength):
                warped = render(sprite, pose, self._side)
                mask = cv2.extractChannel(warped, 3)
                box = box_of_mask(mask)
                if box is None:
                    return
                pixels = cv2.cvtColor(warped, cv2.COLOR_BGRA2BGR)
                keep = cv2.compare(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), 0, cv2.CMP_GT) | mask  # type: ignore[call-overload]
                if swapped:
                    keep &= mask if sprite.has_outline else self._halo(box, random)
                canvas = self._backdrop(scenery, view, random)
                paste(canvas, pixels, cv2.blur(cv2.erode(keep, None), (3, 3)), middle, middle)  # type: ignore[call-overload]
                yield Frame(canvas, box, mask if sprite.has_outline else None)

    def _halo(self, box: Box, random: Generator) -> Image:
        """A soft region around the box, uneven so that its edge does not give the box away."""
        margins = random.uniform(0.02, 0.5, 4) * (-box.width, -box.height, box.width, box.height)
        halo = np.zeros((self._side, self._side), np.uint8)
        halo[Box.from_corners(*(box.corners + margins)).pixels()] = 255
        return cv2.blur(halo, (11, 11))
