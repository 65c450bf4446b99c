"""What light and cameras do to a picture."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from divtrack_ros.images import Image


def recolour(image: Image, random: Generator, strength: float) -> Image:
    """Random exposure, contrast, tint and saturation."""
    contrast, saturation = np.exp(random.normal(0, strength * np.array([0.2, 0.25])))
    gains = np.exp(random.normal(0, 0.22 * strength) + random.normal(0, 0.06 * strength, (3, 1)))
    mix = saturation * np.eye(3) + (1 - saturation) / 3
    return cv2.transform(image, gains * np.hstack([contrast * mix, np.full((3, 1), 110 * (1 - contrast))]))


def shade(image: Image, random: Generator) -> Image:
    """Patches of light and shadow."""
    cells = random.integers(3, 9)
    light = (128 * np.exp(random.normal(0, 0.3, (cells, cells, 1)))).clip(0, 255).astype(np.uint8).repeat(3, 2)
    return cv2.multiply(image, cv2.resize(light, image.shape[1::-1]), scale=1 / 128)


def harsh_light(random: Generator) -> Callable[[Image], Image]:
    """A lamp goes on or off, the target steps into shade, or a coloured spotlight finds it."""
    gains = np.exp(random.uniform(-1.5, 0.7) + random.normal(0, 0.3 * random.random(), 3))
    haze = random.uniform(0, 0.5, 3) * (random.random() < 0.25)
    levels = np.linspace(0, 1, 256)[:, None, None] ** math.exp(random.normal(0, 0.35))
    table = (255 * (haze + (1 - haze) * gains * levels)).clip(0, 255).astype(np.uint8)
    return lambda image: cv2.LUT(shade(image, random) if random.random() < 0.4 else image, table)


def _motion_blur(image: Image, random: Generator) -> Image:
    reach, angle = int(random.integers(1, 6)), random.uniform(0, math.pi)
    x, y = round(reach * math.cos(angle)), round(reach * math.sin(angle))
    kernel = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32)
    cv2.line(kernel, (reach - x, reach - y), (reach + x, reach + y), (1,))
    return cv2.filter2D(image, -1, kernel / kernel.sum())


@dataclass(frozen=True)
class Camera:
    """The faults that all frames of a clip share."""

    resolution_loss: float
    jpeg_quality: int
    grey: bool
    contrast: float

    @classmethod
    def draw(cls, random: Generator) -> Camera:
        return cls(
            resolution_loss=math.exp(random.uniform(0, math.log(5))) if random.random() < 0.5 else 1.0,
            jpeg_quality=int(random.integers(35, 90)) if random.random() < 0.5 else 100,
            grey=random.random() < 0.12,
            contrast=random.uniform(0.35, 1) if random.random() < 0.25 else 1.0,
        )

    def capture(self, image: Image, random: Generator) -> Image:
        rows, columns = image.shape[:2]
        if random.random() < 0.15:
            image = _motion_blur(image, random)
        loss = self.resolution_loss * math.exp(random.normal(0, 0.25))
        if loss > 1.2:
            image = cv2.GaussianBlur(image, (0, 0), 0.4 * loss)
            image = cv2.resize(image, (round(columns / loss), round(rows / loss)))
        if self.contrast < 1:
            image = cv2.convertScaleAbs(image, alpha=self.contrast, beta=80 * (1 - self.contrast))
        if self.grey:
            image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        if self.jpeg_quality < 100:
            encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, self.jpeg_quality])[1]
            image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
        return cv2.resize(image, (columns, rows))
