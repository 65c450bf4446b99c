"""DET while it tracks (section IV-E): each head's filter, learned from its weighted memory of samples."""

from __future__ import annotations

from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from divtrack_ros.config import TrackerSettings
from divtrack_ros.det.memory import SampleWeights
from divtrack_ros.det.network import DetNetwork
from divtrack_ros.det.optimiser import Labels
from divtrack_ros.geometry import Box
from divtrack_ros.networks.correlation import correlate
from divtrack_ros.networks.score_maps import box_tensor
from divtrack_ros.networks.weights import load_trained
from divtrack_ros.results import Response
from divtrack_ros.runtime.engine import Engine

_FIRST_ITERATIONS = 10
_CORRECTION_ITERATIONS = 4
_SAMPLE_INTERVAL = 2
_RESCORE_INTERVAL = 50


class Det:
    """The trained network, shared by all targets."""

    first_views = 12

    def __init__(self, settings: TrackerSettings, engine: Engine) -> None:
        self.network = load_trained(DetNetwork, settings.tracker, settings.weights_folder).to(engine.device)
        self.network.refinement.to(dtype=engine.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._dtype = engine.dtype
        self.names = tuple(f"head {number + 1}" for number in range(self.network.refinement.heads))

    def refine(self, stacked: Tensor) -> Tensor:
        features: Tensor = self.network.refinement(stacked.to(self._dtype))
        return features[None]

    def start(self, stacked: Tensor, boxes: list[Box], settings: TrackerSettings) -> DetAppearance:
        return DetAppearance(self, stacked, boxes, settings.memory_size)


class Sample(NamedTuple):
    features: Tensor
    scores: Tensor


class DetAppearance:
    """What the heads have learned about one target."""

    def __init__(self, model: Det, stacked: Tensor, boxes: list[Box], capacity: int) -> None:
        self._model, self._optimiser = model, model.network.optimiser
        features = model.refine(stacked)
        places = box_tensor(boxes, stacked.device)[None]
        self._filters: Tensor = model.network.initialiser(features, places)
        first = (features, correlate(features, self._filters), *self._optimiser.labels(places[..., :2]))
        # Features, their scores under the current filters, and their labels; the sample axis is 2.
        self._memory = [part.new_zeros(*part.shape[:2], capacity, *part.shape[3:]) for part in first]
        self._store(slice(len(boxes)), first)
        self._weights = SampleWeights(len(model.names), capacity, len(boxes))
        self._frames = self._updates = 0
        self._sides = places[:, 0, 2:]
        self._optimise(_FIRST_ITERATIONS)

    def score(self, stacked: Tensor) -> tuple[Response, Sample, int]:
        features = self._model.refine(stacked)
        scores = correlate(features, self._filters)
        fused, weights = (part[0].cpu().numpy() for part in self._model.network.fusion(scores))
        scale = int(fused.max((1, 2)).argmax())
        sample = Sample(features[:, :, scale, None], scores[:, :, scale, None])
        response = Response(fused[scale], scores[0, :, scale].cpu().numpy(), weights[:, scale], self._model.names)
        return response, sample, scale

    def learn(self, sample: Sample, box: Box, settings: TrackerSettings, distracted: bool) -> None:
        """Learn from the latest scored crop. Steps are single and frequent, so that no frame is slow."""
        if not settings.update_interval:
            return
        self._frames += 1
        if distracted or self._frames % _SAMPLE_INTERVAL == 0:
            self._remember(sample, box, settings.learning_rate)
        if distracted or self._frames % settings.update_interval == 0:
            self._optimise(1)

    def correct(self, sample: Sample, box: Box) -> None:
        """Learn at once from a box that is known to be right."""
        self._remember(sample, box, 0.15)
        self._optimise(_CORRECTION_ITERATIONS)

    def _remember(self, sample: Sample, box: Box, rate: float) -> None:
        centre, self._sides = box_tensor([box], sample.scores.device).split(2, 1)
        labels = self._optimiser.labels(centre[None])
        # Each head gives a hard negative of its own, a strong score on the background, twice the weight.
        rival = (sample.scores * (labels.mask < 0.2)).amax((0, 2, 3, 4))
        hard = (rival > 0.5 * sample.scores.amax((0, 2, 3, 4))).cpu().numpy()
        slot = self._weights.add(np.where(hard, 2 * rate, rate).astype(np.float32))
        self._store(slice(slot, slot + 1), (*sample, *labels))

    def _store(self, slots: slice, parts: tuple[Tensor, ...]) -> None:
        for stored, part in zip(self._memory, parts, strict=True):
            stored[:, :, slots] = part

    def _optimise(self, iterations: int) -> None:
        count = self._weights.count
        features, scores, *labels = (stored[:, :, :count] for stored in self._memory)
        self._updates += 1
        if self._updates % _RESCORE_INTERVAL == 0:  # carried scores gather rounding errors
            scores.copy_(correlate(features, self._filters))
        weights = torch.from_numpy(self._weights.values[None, :, :count]).to(scores.device)
        steps = self._optimiser.descend(self._filters, features, Labels(*labels), weights, scores, self._sides)
        self._filters, new_scores = next(islice(steps, iterations - 1, None))
        scores.copy_(new_scores)
