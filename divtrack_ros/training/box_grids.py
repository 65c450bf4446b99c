"""Training examples for a box estimator: the grid over a rough proposal, in both moments of a clip."""

from __future__ import annotations

import math
from dataclasses import replace

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from divtrack_ros.geometry import TARGET_SIZE, Box, Window
from divtrack_ros.images import crop
from divtrack_ros.networks.box_estimator import CONTEXT, GRID, sample_grid, to_grid
from divtrack_ros.runtime.engine import Extractor
from divtrack_ros.training.clips import ClipMaker, Frame
from divtrack_ros.training.datasets import Catalogue
from divtrack_ros.training.degrade import Camera, harsh_light
from divtrack_ros.training.objective import Example
from divtrack_ros.training.shots import jitter, partly_hidden, shoot, without_target

# Frames 0 and 1 are one moment, 2 and 3 the other; frame 4 is frame 3 with the target gone.
OTHER_MOMENT = [2, 2, 0, 0, 0]
SAME_MOMENT = [1, 0, 3, 2, 2]
PRESENT = 4
_RELIT_SHARE = 0.25


def corner_overlap(first: Tensor, second: Tensor) -> Tensor:
    """Intersection over union of (..., 4) corners."""
    shared = (first[..., 2:].minimum(second[..., 2:]) - first[..., :2].maximum(second[..., :2])).relu().prod(-1)
    areas = sum((corners[..., 2:] - corners[..., :2]).relu().prod(-1) for corners in (first, second))
    return shared / (areas - shared + 1e-6)


class BoxGrids:
    def __init__(self, catalogue: Catalogue, backbone: Extractor, dtype: torch.dtype) -> None:
        self._backbone, self._dtype = backbone, dtype
        tight = Catalogue(catalogue.stills, [video for video in catalogue.videos if not video.loose])
        self._clips = ClipMaker(tight, side=256, crowd=1.3, video_share=0.18)

    def example(self, random: Generator, with_absence: bool = True) -> Example:
        clip, camera = self._clips.make(random, (2, 2), strangers=0.4), Camera.draw(random)
        frames = [*clip.frames, without_target(clip.frames[3], clip, random)] if with_absence else clip.frames
        for index in (1, 3):  # frames 0 and 2 also serve as first frames, which a user draws on a visible target
            if random.random() < 0.35:
                frames[index] = partly_hidden(frames[index], clip, random)
        if random.random() < _RELIT_SHARE:
            light, relit = harsh_light(random), (range(2), range(2, 5))[random.integers(2)]
            frames = [replace(f, image=light(f.image)) if index in relit else f for index, f in enumerate(frames)]
        views = [self._view(frame, camera, random) for frame in frames]
        example = {name: torch.stack([view[name] for view in views]) for name in views[0]}
        return example | {"same_object": torch.tensor(clip.same_object)}

    def _view(self, frame: Frame, camera: Camera, random: Generator) -> Example:
        # A crop centred on the truth lets the network read the box off the crop's border.
        proposal = jitter(frame.box, random, *random.uniform(0.3, 1.5) * np.array([0.11, 0.14]))
        region = proposal.grown(CONTEXT)
        anchor = jitter(proposal, random, 0.04, 0.06)
        columns, rows = (16 * math.ceil(side * TARGET_SIZE / anchor.size / 16 + 1) for side in region[2:])
        window = Window.around(anchor, columns, rows)
        features = self._backbone(shoot(frame, window, camera, random))
        grid = sample_grid(features, torch.tensor([window.to_crop(region).corners]).to(features[0]))[0]
        return {
            "grid": grid.to(self._dtype),
            "corners": torch.tensor(to_grid(frame.box, proposal), dtype=torch.float32),
            "silhouette": self._silhouette(frame, window, window.to_crop(region)),
        }

    @staticmethod
    def _silhouette(frame: Frame, window: Window, region: Box) -> Tensor:
        """The mask on the grid, or -1 where the data has none."""
        if frame.mask is None:
            return torch.full((GRID * GRID,), -1.0)
        mask = cv2.resize(crop(frame.mask, window)[region.pixels()], (4 * GRID, 4 * GRID))
        return torch.from_numpy(cv2.resize(mask, (GRID, GRID), interpolation=cv2.INTER_AREA)).flatten() / 255
