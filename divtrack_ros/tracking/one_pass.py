"""A usual DET frame as one network: one upload, one launch and one read-back, which is what a GPU's time goes on.

The CPU still chooses the peak. But it nearly always chooses the highest, so the box there is estimated in advance.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from divtrack_ros.det.online import Det, Sample
from divtrack_ros.geometry import CENTRED, CROP_SIDE, Box
from divtrack_ros.images import Image
from divtrack_ros.networks.backbones import Features
from divtrack_ros.networks.box_estimator import CONTEXT, Reference
from divtrack_ros.networks.score_maps import MAP_SIDE, stack_levels
from divtrack_ros.results import Response
from divtrack_ros.runtime.engine import Engine
from divtrack_ros.tracking.corner_boxes import ESTIMATE_LENGTH, CornerBoxes, read_estimate
from divtrack_ros.tracking.peaks import highest_points
from divtrack_ros.tracking.references import Guess

_SIDES_BYTES = 8
_GUESS_LENGTH = 2 + 2 * ESTIMATE_LENGTH


def _upload(crop: Image, shape: Box) -> Tensor:
    sides = np.array(shape[2:], np.float32)
    return torch.from_numpy(np.concatenate([sides.view(np.uint8), crop.ravel()])[None])


class _FramePass(nn.Module):
    def __init__(self, backbone: nn.Module, det: Det, boxes: CornerBoxes) -> None:
        super().__init__()
        self.backbone, self.score = backbone, det.score_pass
        self.embed, self.estimate = boxes.embed_pass, boxes.estimate_pass
        self._heads = len(det.names)

    def forward(self, upload: Tensor, filters: Tensor, *references: Tensor) -> tuple[Tensor, ...]:
        """`references` are the fields of two, which are matched as one batch."""
        reach = CONTEXT / 2 * upload[:, :_SIDES_BYTES].view(torch.float32)
        features = self.backbone(upload[:, _SIDES_BYTES:].unflatten(1, (CROP_SIDE, CROP_SIDE, 3)))
        refined, scores, maps = self.score(stack_levels(features), filters)
        point = highest_points(maps[:, self._heads :].unflatten(1, (-1, MAP_SIDE, MAP_SIDE))[:, 0])
        embedding = self.embed(torch.cat([point - reach, point + reach], 1), *features)
        first, later = references[: len(Reference._fields)], references[len(Reference._fields) :]
        (estimates,) = self.estimate(*map(torch.cat, zip((*embedding, *first), (*embedding, *later), strict=True)))
        return *features, refined, scores, torch.cat([maps, point, *estimates.chunk(2)], 1)


class OnePass:
    """`backbone` is already in the engine's precision, and `features` are those of any crop."""

    def __init__(self, engine: Engine, backbone: nn.Module, det: Det, boxes: CornerBoxes, features: Features) -> None:
        self._det, reference = det, boxes.reference(features, CENTRED)
        blank = np.zeros((CROP_SIDE, CROP_SIDE, 3), np.uint8)
        example = (_upload(blank, CENTRED), det.no_filters, *reference, *reference)
        self._run = engine.compile(_FramePass(backbone, det, boxes), example, read_back=True)

    def __call__(
        self, crop: Image, shape: Box, filters: Tensor, references: tuple[Reference, Reference]
    ) -> tuple[Features, Response, Sample, Guess]:
        *features, refined, scores, packed = self._run(_upload(crop, shape), filters, *references[0], *references[1])
        x, y, *estimates = packed[0, -_GUESS_LENGTH:].tolist()
        proposal = shape.moved_to(x, y)
        both = (estimates[:ESTIMATE_LENGTH], estimates[ESTIMATE_LENGTH:])
        guess = Guess(proposal, [read_estimate(values, proposal) for values in both])
        return tuple(features), self._det.response(packed[:, :-_GUESS_LENGTH]), Sample(refined, scores), guess
