"""JONF while it tracks: the online branch's memory and fine-tuning, beside the fixed offline branch."""

from __future__ import annotations

import copy
import math
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from divtrack_ros.config import TrackerSettings
from divtrack_ros.geometry import Box
from divtrack_ros.jonf.fusion import fuse
from divtrack_ros.jonf.network import JonfNetwork
from divtrack_ros.jonf.ridge import online_loss, online_response, ridge_filter
from divtrack_ros.networks.backbones import fold_batch_norms
from divtrack_ros.networks.score_maps import box_tensor, gaussian_labels
from divtrack_ros.networks.weights import load_trained
from divtrack_ros.results import Response
from divtrack_ros.runtime.engine import Engine

MEMORY_SIZE = 64
_CLOSED_FORM_SAMPLES = 3
_FIRST_STEPS = 28
_UPDATE_STEPS = 16  # the paper's two epochs of the memory
_BATCH = 8
# Real targets change more than training pairs do, and the raw probability would collapse while still on the target.
_OFFLINE_TEMPERATURE = 1.5
_OFFLINE_SHIFT = 1.0
_ANCHORS = 2
_adam = partial(
    adam, lr=1e-3, beta1=0.9, beta2=0.999, eps=1e-8, weight_decay=0, amsgrad=False, maximize=False, fused=True
)


class Jonf:
    """The trained network, shared by all targets."""

    def __init__(self, settings: TrackerSettings, engine: Engine) -> None:
        self.network = load_trained(JonfNetwork, "jonf", settings.weights_folder)
        fold_batch_norms(self.network)
        self.network.to(engine.device).siamese.embedding.to(engine.dtype)
        self.dtype = engine.dtype
        self.branches = tuple(name for name in ("online", "offline") if settings.tracker in ("jonf", f"jonf-{name}"))

    def start(self, stacked: Tensor, boxes: list[Box], settings: TrackerSettings) -> JonfAppearance:
        return JonfAppearance(self, stacked.to(self.dtype), box_tensor(boxes, stacked.device), settings)


class OnlineBranch:
    """Psi of Eq. 3 for one target, and the first-in first-out memory that it is fine-tuned on."""

    @torch.inference_mode(False)
    def __init__(self, network: JonfNetwork, stacked: Tensor, boxes: Tensor, closed_form: bool) -> None:
        # The first frame's samples also stay behind the memory's end, so that one copy gathers a batch.
        self._samples = stacked.new_empty(MEMORY_SIZE + len(stacked), *stacked.shape[1:])
        self._labels = boxes.new_empty(self._samples.shape[:3])
        self._samples[MEMORY_SIZE:], self._labels[MEMORY_SIZE:] = stacked, gaussian_labels(boxes[:, :2].clone())
        self._batch = torch.empty_like(self._samples[:_BATCH])  # fresh memory costs as much as the step's arithmetic
        self._stored = self.steps_owed = 0
        self._random = np.random.default_rng(0)
        for sample, box in zip(stacked, boxes, strict=True):
            self.remember(sample, box)
        self._adapting = copy.deepcopy(network.adapting)
        features, self._statistics = self._adapting(self._samples[MEMORY_SIZE:])
        few = slice(_CLOSED_FORM_SAMPLES)
        self._filter = ridge_filter(features[few], self._labels[few], network.ridge(_CLOSED_FORM_SAMPLES))
        if not closed_form:
            self._filter.zero_()
        self._learned = [value.requires_grad_() for value in (self._filter, *self._adapting.parameters())]
        self._means, self._squares = ([torch.zeros_like(value) for value in self._learned] for _ in range(2))
        self._steps = [boxes.new_zeros(()) for _ in self._learned]
        self.fine_tune(_FIRST_STEPS)

    def respond(self, stacked: Tensor) -> Tensor:
        return online_response(self._adapting(stacked, self._statistics)[0], self._filter)

    def remember(self, sample: Tensor, box: Tensor) -> None:
        slot = self._stored % MEMORY_SIZE
        self._samples[slot], self._labels[slot] = sample, gaussian_labels(box[:2].clone())
        self._stored += 1

    @torch.inference_mode(False)
    @torch.enable_grad()
    def fine_tune(self, steps: int) -> None:
        """Adam on Eq. 4. Each batch has some of the first frame, which alone is certain but leaves the memory."""
        for _ in range(steps):
            recent = self._random.choice(min(self._stored, MEMORY_SIZE), _BATCH - _ANCHORS, replace=False)
            first = MEMORY_SIZE + self._random.choice(len(self._samples) - MEMORY_SIZE, _ANCHORS, replace=False)
            slots = torch.tensor([*recent, *first], device=self._samples.device)
            samples, labels = torch.index_select(self._samples, 0, slots, out=self._batch), self._labels[slots]
            online_loss(self.respond(samples), labels, labels.new_tensor(1 / _BATCH)).backward()
            self._step()

    @torch.no_grad()
    def _step(self) -> None:
        """The class Adam would import PyTorch's compiler, which takes a second and 80 MB."""
        gradients = [value.grad for value in self._learned if value.grad is not None]
        _adam(self._learned, gradients, self._means, self._squares, [], self._steps)
        for value in self._learned:
            value.grad = None


class JonfAppearance:
    def __init__(self, model: Jonf, stacked: Tensor, boxes: Tensor, settings: TrackerSettings) -> None:
        self._model, self._siamese = model, model.network.siamese
        self._frames = 0
        self._online = self._kernel = None
        if "online" in model.branches:
            self._online = OnlineBranch(model.network, stacked, boxes, settings.jonf_closed_form)
        if "offline" in model.branches:
            self._kernel = self._siamese.template(self._siamese.embed(stacked[:1]), boxes[:1])

    def score(self, stacked: Tensor) -> tuple[Response, Tensor, int]:
        stacked, maps = stacked.to(self._model.dtype), []
        if self._online is not None:
            maps.append(self._online.respond(stacked))
        if self._kernel is not None:
            logits = self._siamese.logits(self._siamese.embed(stacked)[None], self._kernel)[0]
            maps.append((logits / _OFFLINE_TEMPERATURE + _OFFLINE_SHIFT).sigmoid())
        fused, beta, scale = fuse(maps[0], maps[-1])
        weights = np.array([beta, 1 - beta] if len(maps) == 2 else [1], np.float32)
        parts = torch.stack(maps)[:, scale].cpu().numpy()
        return Response(fused.cpu().numpy(), parts, weights, self._model.branches), stacked[scale], scale

    def learn(self, sample: Tensor, box: Box, settings: TrackerSettings, distracted: bool) -> None:
        """An update's steps are spread over the frames until the next, so that no frame is slow."""
        online, interval = self._online, settings.jonf_update_interval
        if online is None or not interval:
            return
        online.remember(sample, box_tensor([box], sample.device)[0])
        self._frames += 1
        if self._frames % interval == 0:
            online.steps_owed = _UPDATE_STEPS
        steps = min(online.steps_owed, math.ceil(_UPDATE_STEPS / interval))
        online.steps_owed -= steps
        online.fine_tune(steps)

    def correct(self, sample: Tensor, box: Box) -> None:
        if self._online is not None:
            for _ in range(_BATCH):
                self._online.remember(sample, box_tensor([box], sample.device)[0])
            self._online.fine_tune(_UPDATE_STEPS)
