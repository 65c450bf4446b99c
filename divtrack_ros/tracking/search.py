"""Finding the best candidate for a target in one search crop."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import torch

from divtrack_ros.config import TrackerSettings
from divtrack_ros.det.online import DetAppearance
from divtrack_ros.geometry import Box, Window
from divtrack_ros.images import Image, Picture
from divtrack_ros.networks.backbones import Features
from divtrack_ros.results import Response
from divtrack_ros.tracking.backdrop import Backdrop
from divtrack_ros.tracking.candidates import Candidate, Expectation, Point
from divtrack_ros.tracking.coasting import SURE_VISIBILITY, Coast
from divtrack_ros.tracking.confidence import Habits, Signs, colour_histogram
from divtrack_ros.tracking.first_frame import first_views
from divtrack_ros.tracking.iou_boxes import IouBoxes
from divtrack_ros.tracking.mosaic import Mosaic
from divtrack_ros.tracking.networks import Networks
from divtrack_ros.tracking.overruling import choose
from divtrack_ros.tracking.peaks import highest_peaks
from divtrack_ros.tracking.references import Guess, Measurement, References

_SCALES = {"corners": (1.0,), "iou": (1.0,), "scales": (1.0, 1 / 1.12, 1.12)}
_LOOK_ALIKE_SCORE = 0.2
_CLEAR_RIVAL = 0.9


@dataclass(frozen=True)
class Sighting:
    box: Box
    signs: Signs
    visibility: float
    look_alikes: tuple[Point, ...]
    """Where other things that resemble the target are."""
    window: Window
    features: Features
    response: Response
    sample: Any


def _spread(values: list[float]) -> float:
    mean = sum(values) / len(values)
    return math.sqrt(sum((value - mean) ** 2 for value in values) / len(values))


class Searcher:
    """All that is known of how one target looks."""

    def __init__(self, networks: Networks, settings: TrackerSettings, picture: Picture, box: Box) -> None:
        self._networks, self._scales = networks, _SCALES[settings.box_estimator]
        self._coast: Coast | None = None
        stacks = []
        boxes: list[Box] = []
        for view, view_box in first_views(picture, box):
            features, stacked = networks.extract(view)
            if not boxes:
                self._references = References(networks.boxes, features, view_box)
                predictor = networks.iou_predictor
                self._iou_boxes = None if predictor is None else IouBoxes(predictor, features, view_box)
                presence = self._references.measure(features, view_box).presence
                self._habits = Habits(colour_histogram(view, view_box), presence)
            stacks.append(stacked)
            boxes.append(view_box)
        self._appearance = networks.appearance.start(torch.cat(stacks), boxes, settings)

    def look(self, picture: Picture, place: Box, expected: Expectation, backdrop: Backdrop | None = None) -> Sighting:
        """Search around `place`, for a target of its size. With a backdrop, only close by."""
        places = [place.grown(scale) for scale in self._scales]
        crops = [picture.crop(Window.around(scaled)) for scaled in places]
        index, features, response, sample, guess = self._score(crops, Window.around(place).to_crop(place), backdrop)
        window = Window.around(places[index])
        shape = window.to_crop(places[index])
        peaks = highest_peaks(response.fused, shape, _LOOK_ALIKE_SCORE)
        candidates = sorted((Candidate.at(peak, window, expected) for peak in peaks), key=lambda each: -each.worth)
        best, other = candidates[:2]
        coasted = measured = self._coast and self._coast.carried_to(best, other, window)

        def measure(candidate: Candidate) -> Measurement:
            return self._references.measure(features, shape.moved_to(candidate.peak.x, candidate.peak.y), guess)

        if not measured:
            best, other, measured = choose(best, other, expected, measure)
        box = shape.moved_to(best.peak.x, best.peak.y)
        if self._iou_boxes is not None:
            box = self._iou_boxes.estimate(features, box)
        elif len(places) == 1:
            box = measured.box

        peak_score, (row, column) = max(best.peak.score, 1e-3), best.peak.cell
        signs = Signs(
            score=best.score,
            presence=measured.presence,
            first_presence=measured.first_presence,
            colours=colour_histogram(crops[index], box),
            rival=max(each.peak.score for each in candidates if each is not best) / peak_score,
            contest=other.worth / best.worth,
            disagreement=_spread(response.parts[:, row, column].tolist()) / peak_score,
            jump=best.jump,
        )
        # Marks are only given while the target stands out, or one wrong choice would mark the target itself.
        look_alikes = tuple(
            each.point
            for each in candidates
            if each is not best
            and each.peak.score > _LOOK_ALIKE_SCORE
            and (each.is_look_alike or not expected.unsettled and each.peak.score < _CLEAR_RIVAL * peak_score)
        )
        visibility = self._habits.visibility(signs)
        last_glance = backdrop is not None and backdrop.glances == 1  # the whole look that follows is slow enough
        stride = max(self._networks.stride, 2 if last_glance else 1)
        coast = self._coast if self._coast and coasted else Coast(best, window, measured, stride)
        self._coast = coast.spent() if visibility > SURE_VISIBILITY and not expected.lost else None
        found = window.to_image(box)
        return Sighting(found, signs, visibility, look_alikes, window, features, response, sample)

    def _score(
        self, crops: list[Image], shape: Box, backdrop: Backdrop | None
    ) -> tuple[int, Features, Response, Any, Guess | None]:
        """The best crop's index, and what the networks make of that crop."""
        if self._networks.one_pass and isinstance(self._appearance, DetAppearance):
            return 0, *self._networks.one_pass(crops[0], shape, self._appearance.filters, self._references.both)
        extracted, stacks = zip(*(self._networks.extract(crop, backdrop, shape) for crop in crops), strict=True)
        response, sample, index = self._appearance.score(torch.cat(stacks) if stacks[1:] else stacks[0])
        return index, extracted[index], response, sample, None

    def screen(self, picture: Picture, mosaic: Mosaic, places: list[Box]) -> list[float]:
        """A rough score for each place."""
        response, _, _ = self._appearance.score(self._networks.extract(mosaic.crop(picture, places))[1])
        return mosaic.ratings(response.fused)

    def learn(self, seen: Sighting, box: Box, settings: TrackerSettings) -> None:
        self._appearance.learn(seen.sample, seen.window.to_crop(box), settings, distracted=seen.signs.rival > 0.5)

    def note(self, seen: Sighting, box: Box) -> None:
        """The part of learning that is cheap enough for every trusted frame."""
        self._references.renew(seen.features, seen.window.to_crop(box), seen.signs.first_presence)
        self._habits.learn(seen.signs)

    def stop_coasting(self) -> None:
        self._coast = None

    def correct(self, picture: Picture, box: Box) -> None:
        self.stop_coasting()
        window = Window.around(box)
        features, stacked = self._networks.extract(picture.crop(window))
        self._references.replace_later(features, window.to_crop(box))
        _, sample, _ = self._appearance.score(stacked)
        self._appearance.correct(sample, window.to_crop(box))
