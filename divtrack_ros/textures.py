"""Generated pictures with the statistics of photographs, for the demo scene and for calibrating 8-bit networks."""

from __future__ import annotations

import cv2
import numpy as np

from divtrack_ros.images import Image


def fallen_leaves(random: np.random.Generator, width: int, height: int, saturation: float = 0.5) -> Image:
    """Overlapping shapes whose sizes follow a power law, as the objects in a photograph do."""
    image = np.full((height, width, 3), 128, np.uint8)
    for radius in np.sort(3 / np.sqrt(random.uniform(0.001, 1, width * height // 120)))[::-1]:
        colour = (1 - saturation) * random.uniform(0, 255) + saturation * random.uniform(0, 255, 3)
        centre = (random.uniform(0, width), random.uniform(0, height))
        shape = (centre, (2 * radius, radius * random.uniform(0.3, 2)), random.uniform(0, 180))
        if random.random() < 0.5:
            cv2.ellipse(image, shape, colour.tolist(), -1, cv2.LINE_AA)
        else:
            cv2.fillConvexPoly(image, cv2.boxPoints(shape).astype(np.int32), colour.tolist(), cv2.LINE_AA)
    return image
