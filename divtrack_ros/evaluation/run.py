"""One pass of several trackers over the same frames."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping

import numpy as np

from divtrack_ros.evaluation.metrics import Array, Track
from divtrack_ros.evaluation.peers import AnyTracker
from divtrack_ros.images import Image


def run_trackers(
    trackers: Mapping[str, AnyTracker], name: str, frames: Iterable[Image], truth: Array
) -> dict[str, Track]:
    """Trackers take turns on each frame, so that a machine whose speed wanders treats them alike."""
    rows: dict[str, list[tuple[float, ...]]] = {key: [] for key in trackers}
    for index, frame in enumerate(frames):
        for key, tracker in trackers.items():
            started = time.perf_counter()
            result = tracker.update(frame) if index else tracker.init(frame, truth[0])
            seconds = time.perf_counter() - started
            rows[key].append((*(result.box if index else truth[0]), result.confidence, result.state, seconds))
    tables = {key: np.array(values) for key, values in rows.items()}
    return {
        key: Track(name, truth, table[:, :4], table[:, 4], table[:, 5].astype(np.int64), table[1:, 6], table[0, 6])
        for key, table in tables.items()
    }
