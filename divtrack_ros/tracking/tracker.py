"""The public tracker."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from functools import partial

import torch

from divtrack_ros.config import TrackerSettings
from divtrack_ros.errors import NotStarted
from divtrack_ros.geometry import checked_box
from divtrack_ros.images import Image, Picture
from divtrack_ros.results import Result, State
from divtrack_ros.runtime.batching import together
from divtrack_ros.tracking.networks import Networks
from divtrack_ros.tracking.target import Target


class Tracker:
    """Follows one target. Keywords are the tracker settings of docs/parameters.md.

    Images are grey, BGR or BGRA arrays of uint8 or uint16; boxes are left, top, width, height in their pixels.
    A call that raises a DivtrackError leaves the tracker as it was.
    """

    def __init__(self, tracker: str = "det", **settings: object) -> None:
        self.settings = TrackerSettings().changed({"tracker": tracker, **settings})
        self._networks = Networks(self.settings)
        self._target: Target | None = None

    @property
    def device(self) -> str:
        return str(self._networks.engine.device)

    def spawn(self) -> Tracker:
        """A tracker for another target. It shares the loaded networks, and may run on another thread."""
        other = copy.copy(self)
        other._target = None
        return other

    @torch.inference_mode()
    def init(self, image: Image, box: Iterable[float]) -> Result:
        """Start afresh on the part of `box` that is inside the image."""
        picture = self._prepare(image)
        visible = checked_box(box, picture.width, picture.height)
        self._target = Target(self._networks, self.settings, picture, visible)
        return Result(visible, 1.0, State.TRACKING)

    @torch.inference_mode()
    def update(self, image: Image | Picture, on_result: Callable[[Result], None] = lambda _: None) -> Result:
        """Find the target in the next frame, which may have another resolution.

        `on_result` gets the result before the tracker learns from the frame, which can take some milliseconds.
        """
        return self._started().update(self._prepare(image), self.settings, on_result)

    @staticmethod
    def update_all(trackers: Iterable[Tracker], image: Image) -> list[Result]:
        """Each tracker's result. On a GPU, trackers that were spawned from one run their networks as a batch."""
        picture = Picture(image)
        updates = [partial(t._started().update, t._prepare(picture), t.settings, lambda _: None) for t in trackers]
        return together(updates)

    @torch.inference_mode()
    def correct(self, image: Image, box: Iterable[float]) -> Result:
        """Say where the target really is, keeping what has been learned about it."""
        picture = self._prepare(image)
        visible = checked_box(box, picture.width, picture.height)
        self._started().correct(picture, visible)
        return Result(visible, 1.0, State.TRACKING)

    def _started(self) -> Target:
        if self._target is None:
            raise NotStarted("there is no target yet: call init(image, box) first")
        return self._target

    def _prepare(self, image: Image | Picture) -> Picture:
        self._networks.engine.claim_threads()
        return image if isinstance(image, Picture) else Picture(image)
