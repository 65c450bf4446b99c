"""Training examples for a score map: whole search crops of both moments of a clip."""

from __future__ import annotations

import torch
from numpy.random import Generator
from torch import Tensor

from divtrack_ros.geometry import TRAINING_SIDE, Window
from divtrack_ros.networks.score_maps import box_tensor, stack_levels
from divtrack_ros.runtime.engine import Extractor
from divtrack_ros.training.clips import ClipMaker
from divtrack_ros.training.datasets import Catalogue
from divtrack_ros.training.degrade import Camera
from divtrack_ros.training.objective import Example
from divtrack_ros.training.shots import jitter, partly_hidden, shoot

MOMENT = 2
"""Frames to learn a filter on, and as many to test it on."""


class SearchCrops:
    def __init__(self, catalogue: Catalogue, backbone: Extractor, dtype: torch.dtype) -> None:
        self._clips = ClipMaker(catalogue, side=384, crowd=2.2, video_share=0.25)
        self._backbone, self._dtype = backbone, dtype

    def example(self, random: Generator) -> Example:
        clip, camera = self._clips.make(random, (MOMENT, MOMENT)), Camera.draw(random)
        stacks, boxes = [], []
        for frame in clip.frames:
            if random.random() < 0.15:
                frame = partly_hidden(frame, clip, random)
            guess = jitter(frame.box, random, 0, 0.18)
            guess = guess.moved_to(*(guess.centre + random.uniform(-1.1, 1.1, 2) * guess.size))
            window = Window.around(guess, TRAINING_SIDE, TRAINING_SIDE)
            stacks.append(stack_levels(self._backbone(shoot(frame, window, camera, random))))
            boxes.append(window.to_crop(frame.box))
        return {"stacked": torch.cat(stacks).to(self._dtype), "boxes": box_tensor(boxes, stacks[0].device)}


def either_direction(batch: Example) -> tuple[Tensor, Tensor]:
    """The features and boxes, half the time played backwards."""
    stacked, boxes = batch["stacked"], batch["boxes"]
    return (stacked.flip(1), boxes.flip(1)) if torch.rand(()) < 0.5 else (stacked, boxes)
