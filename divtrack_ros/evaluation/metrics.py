"""Accuracy and honesty of a track, as the benchmarks define them. Frames without the target count only for honesty."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from divtrack_ros.geometry import overlap
from divtrack_ros.results import State

Array = NDArray[np.float64]
OVERLAP_THRESHOLDS = np.linspace(0, 1, 21)
PIXEL_THRESHOLDS = np.arange(51.0)
NORMALISED_THRESHOLDS = np.linspace(0, 0.5, 51)
OFF_TARGET = 0.1
ON_TARGET = 1 / 3
"""The overlap above which a box counts as on the target: what confidence is the probability of."""


@dataclass(frozen=True)
class Track:
    """One pass over a video. The first frame's box is the given one."""

    name: str
    truth: Array
    boxes: Array
    confidences: Array
    states: NDArray[np.int64]
    seconds: Array
    """Of each update, without reading the frame."""
    start_seconds: float = 0.0

    @cached_property
    def present(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.truth[:, 0])

    @cached_property
    def overlaps(self) -> Array:
        """Zero where the target is absent."""
        return np.nan_to_num(overlap(self.boxes, self.truth))

    @property
    def _centre_errors(self) -> Array:
        boxes, truth = self.boxes[self.present], self.truth[self.present]
        return boxes[:, :2] + boxes[:, 2:] / 2 - truth[:, :2] - truth[:, 2:] / 2

    def success_curve(self) -> Array:
        return np.asarray((self.overlaps[self.present, None] > OVERLAP_THRESHOLDS).mean(0))

    def precision_curve(self) -> Array:
        return np.asarray((np.hypot(*self._centre_errors.T)[:, None] <= PIXEL_THRESHOLDS).mean(0))

    def normalised_precision_curve(self) -> Array:
        errors = self._centre_errors / self.truth[self.present, 2:]
        return np.asarray((np.hypot(*errors.T)[:, None] <= NORMALISED_THRESHOLDS).mean(0))


def _percent(values: Sequence[float] | NDArray[np.floating | np.bool_]) -> float:
    return 100 * float(np.mean(values)) if len(values) else float("nan")


def accuracy(tracks: Sequence[Track]) -> dict[str, float]:
    """Percentages. AO and SR pool all frames but the first, as GOT-10k does; the others are means over videos."""
    pooled = np.concatenate([track.overlaps[1:][track.present[1:]] for track in tracks])
    return {
        "auc": _percent([track.success_curve().mean() for track in tracks]),
        "precision": _percent([track.precision_curve()[20] for track in tracks]),
        "normalised_precision": _percent([track.normalised_precision_curve()[20] for track in tracks]),
        "ao": _percent(pooled),
        "sr50": _percent(pooled > 0.5),
        "sr75": _percent(pooled > 0.75),
        "off_target": _percent([(track.overlaps[track.present] < OFF_TARGET).mean() for track in tracks]),
    }


def reliability(tracks: Sequence[Track], bins: int = 10) -> tuple[Array, Array, Array]:
    """For each occupied confidence bin: its mean confidence, its share of boxes on target, and its share of frames."""
    confidences = np.concatenate([track.confidences[1:] for track in tracks])
    on_target = np.concatenate([track.overlaps[1:] > ON_TARGET for track in tracks])
    index = np.minimum((confidences * bins).astype(int), bins - 1)
    counts = np.bincount(index, minlength=bins)
    claimed, actual = (np.bincount(index, values, bins)[counts > 0] for values in (confidences, on_target))
    counts = counts[counts > 0]
    return claimed / counts, actual / counts, counts / len(confidences)


def honesty(tracks: Sequence[Track]) -> dict[str, float]:
    """Percentages over all frames but the first."""
    overlaps, present, tracking = (
        np.concatenate(columns)
        for columns in zip(
            *((t.overlaps[1:], t.present[1:], t.states[1:] == State.TRACKING) for t in tracks), strict=True
        )
    )
    claimed, actual, shares = reliability(tracks)
    return {
        "tracking_when_right": _percent(tracking[overlaps > 0.5]),
        "tracking_when_absent": _percent(tracking[~present]),
        "off_target_when_tracking": _percent(overlaps[tracking] < OFF_TARGET),
        "calibration_error": 100 * float(shares @ np.abs(claimed - actual)),
    }


def milliseconds(tracks: Sequence[Track]) -> float:
    seconds = np.concatenate([track.seconds for track in tracks])
    return 1000 * float(seconds.mean()) if len(seconds) else float("nan")
