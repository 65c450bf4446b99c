"""DET while it tracks (section IV-E): each head's filter, learned from its weighted memory of samples."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from divtrack_ros.config import TrackerSettings
from divtrack_ros.det.memory import SampleWeights
from divtrack_ros.det.network import DetNetwork
from divtrack_ros.det.optimiser import ALL_HEADS, FilterOptimiser, Labels
from divtrack_ros.det.rules import fuse_by_rule
from divtrack_ros.errors import InvalidSetting
from divtrack_ros.geometry import Box
from divtrack_ros.networks.backbones import fold_batch_norms
from divtrack_ros.networks.correlation import TAPS, correlate
from divtrack_ros.networks.score_maps import MAP_SIDE, box_tensor
from divtrack_ros.networks.weights import load_trained
from divtrack_ros.results import Response
from divtrack_ros.runtime.engine import Engine, Runnable

_FIRST_ITERATIONS = 10
_CORRECTION_ITERATIONS = 4
_SAMPLE_INTERVAL = 2
_RESCORE_INTERVAL = 20  # in updates
_LENGTH_STEP = 12


class _ScorePass(nn.Module):
    """One crop's refined features, each head's scores, and all that the CPU reads of them as one vector."""

    def __init__(self, network: DetNetwork) -> None:
        super().__init__()
        self.refinement, self.fusion = network.refinement, network.fusion

    def forward(self, stacked: Tensor, filters: Tensor) -> tuple[Tensor, ...]:
        features = self.refinement(stacked).transpose(0, 1)[:, :, None]
        scores = correlate(features, filters)
        fused, weights = self.fusion(scores)
        return features, scores, torch.cat([weights.flatten(1), fused.flatten(1), scores.flatten(1)], 1)


class _LabelPass(nn.Module):
    """A sample's labels, and for each head whether it holds a hard negative: a strong score on the background."""

    def __init__(self, optimiser: FilterOptimiser) -> None:
        super().__init__()
        self.optimiser = optimiser

    def forward(self, box: Tensor, scores: Tensor) -> tuple[Tensor, ...]:
        labels = self.optimiser.labels(box[:, None, :2])
        rival = (scores * (labels.mask < 0.2)).amax((2, 3, 4))
        return (*labels, rival > 0.5 * scores.amax((2, 3, 4)))


class _DescentPass(nn.Module):
    def __init__(self, optimiser: FilterOptimiser, heads: slice) -> None:
        super().__init__()
        self.optimiser, self._heads = optimiser, heads

    def forward(self, filters: Tensor, weights: Tensor, box: Tensor, *memory: Tensor) -> tuple[Tensor, ...]:
        features, scores, *labels = memory
        return next(
            self.optimiser.descend(filters, features, Labels(*labels), weights, scores, box[:, 2:], self._heads)
        )


class _Descent(NamedTuple):
    heads: slice
    step: Runnable


class Det:
    """The trained network, shared by all targets. `samples` yields the stacked levels of calibration crops."""

    def __init__(self, settings: TrackerSettings, engine: Engine, samples: Callable[[], Iterator[Tensor]]) -> None:
        network = load_trained(DetNetwork, settings.tracker, settings.weights_folder)
        fold_batch_norms(network)
        self.network = network.to(engine.device)
        heads, width, _ = network.initialiser.mapping.shape
        self.names = tuple(f"head {number + 1}" for number in range(heads))
        if settings.det_head > heads:
            raise InvalidSetting(f"det_head is {settings.det_head}, but these weights have {heads} heads")
        self._only_head, self._fusion = settings.det_head, settings.det_fusion
        self.dtype, example = engine.dtype, next(samples())
        self.no_filters = blank = example.new_zeros(1, heads, TAPS, width)
        calibration = ((stack, blank) for stack in samples())
        self.score_pass = _ScorePass(network)
        self.score = engine.compile(self.score_pass, (example, blank), calibration, read_back=True)
        scored = (torch.zeros(1, 4), self.score(example, blank)[1])
        self.label = engine.compile(_LabelPass(network.optimiser), scored, read_back=True)

        def descent(chosen: slice) -> _Descent:
            return _Descent(chosen, engine.capture(_DescentPass(network.optimiser, chosen)))

        self.descent = descent(ALL_HEADS)
        self.turns = [descent(slice(h, h + 1)) for h in range(heads)] if engine.bound_by_arithmetic else [self.descent]
        """The parts of a routine update, which all at once would double a CPU's frame."""

    def start(self, stacked: Tensor, boxes: list[Box], settings: TrackerSettings) -> DetAppearance:
        return DetAppearance(self, stacked, boxes, settings.memory_size)

    def response(self, packed: Tensor) -> Response:
        """From the score pass's last output."""
        values, names = packed.numpy()[0], self.names
        maps = values[len(names) :].reshape(-1, MAP_SIDE, MAP_SIDE)
        fused, parts, weights = maps[0], maps[1:], values[: len(names)]
        if head := self._only_head:
            parts, names = parts[head - 1 : head], names[head - 1 : head]
            fused, weights = fuse_by_rule(parts, "mean")
        elif self._fusion != "learned":
            fused, weights = fuse_by_rule(parts, self._fusion)
        return Response(fused, parts, weights, names)


class Sample(NamedTuple):
    features: Tensor
    scores: Tensor


class DetAppearance:
    """What the heads have learned about one target."""

    def __init__(self, model: Det, stacked: Tensor, boxes: list[Box], capacity: int) -> None:
        self._model = model
        features = torch.cat([model.score(view, model.no_filters)[0] for view in stacked.split(1)], 2).to(model.dtype)
        places = box_tensor(boxes, stacked.device)[None]
        self.filters: Tensor = model.network.initialiser(features, places)
        first = (features, correlate(features, self.filters), *model.network.optimiser.labels(places[..., :2]))
        # Features, their scores under the current filters, and their labels; the sample axis is 2.
        self._memory = [part.new_zeros(*part.shape[:2], capacity, *part.shape[3:]) for part in first]
        self._store(slice(len(boxes)), first)
        self._weights = SampleWeights(len(model.names), capacity, len(boxes))
        self._frames = 0
        self._box = places[:, 0]
        self._optimise(model.descent, _FIRST_ITERATIONS)

    def score(self, stacked: Tensor) -> tuple[Response, Sample, int]:
        if len(stacked) == 1:
            return (*self._score(stacked), 0)
        scored = [self._score(crop) for crop in stacked.split(1)]
        scale = max(range(len(scored)), key=lambda index: scored[index][0].fused.max())
        return (*scored[scale], scale)

    def _score(self, stacked: Tensor) -> tuple[Response, Sample]:
        features, scores, packed = self._model.score(stacked, self.filters)
        return self._model.response(packed), Sample(features, scores)

    def learn(self, sample: Sample, box: Box, settings: TrackerSettings, distracted: bool) -> None:
        """Learn from the latest scored crop. Steps are single and the heads take turns, so that no frame is slow."""
        if not settings.update_interval:
            return
        self._frames += 1
        if distracted or self._frames % _SAMPLE_INTERVAL == 0:
            self._remember(sample, box, settings.learning_rate)
        interval, turns = settings.update_interval, [self._model.descent] if distracted else self._model.turns
        for number, descent in enumerate(turns):
            lessons = self._frames + number * interval // len(turns)
            if distracted or lessons % interval == 0:
                self._optimise(descent, 1, rescore=lessons % (_RESCORE_INTERVAL * interval) == 0)

    def correct(self, sample: Sample, box: Box) -> None:
        """Learn at once from a box that is known to be right."""
        self._remember(sample, box, 0.15)
        self._optimise(self._model.descent, _CORRECTION_ITERATIONS)

    def _remember(self, sample: Sample, box: Box, rate: float) -> None:
        self._box = box_tensor([box], sample.scores.device)
        *labels, hard = self._model.label(self._box, sample.scores)
        slot = self._weights.add(np.where(hard.numpy()[0], 2 * rate, rate).astype(np.float32))
        self._store(slice(slot, slot + 1), (*sample, *labels))

    def _store(self, slots: slice, parts: tuple[Tensor, ...]) -> None:
        for stored, part in zip(self._memory, parts, strict=True):
            stored[:, :, slots] = part

    def _optimise(self, descent: _Descent, iterations: int, rescore: bool = False) -> None:
        if self._model.network.siamese:
            return
        heads, descend = descent
        # An empty slot weighs nothing, and a GPU captures a graph for each length.
        count = _LENGTH_STEP * math.ceil(self._weights.count / _LENGTH_STEP)
        features, scores, *labels = (stored[:, heads, :count] for stored in self._memory)
        filters, weights = self.filters[:, heads], torch.from_numpy(self._weights.values[None, heads, :count])
        if rescore:  # carried scores gather rounding errors
            scores.copy_(correlate(features, filters))
        for _ in range(iterations):
            stepped_filters, stepped_scores = descend(filters, weights, self._box, features, scores, *labels)
            filters.copy_(stepped_filters)
            scores.copy_(stepped_scores)
