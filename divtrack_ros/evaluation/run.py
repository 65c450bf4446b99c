"""One pass of several trackers over the same frames."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice

import cv2
import numpy as np
from tqdm import tqdm

from divtrack_ros.evaluation.metrics import Array, Track
from divtrack_ros.evaluation.peers import AnyTracker
from divtrack_ros.evaluation.replays import replay
from divtrack_ros.evaluation.sequences import LabelledVideo
from divtrack_ros.evaluation.trials import trials_of
from divtrack_ros.images import Image
from divtrack_ros.tracking.tracker import Tracker
from divtrack_ros.workers import in_workers


def _usable_workers(trackers: Mapping[str, AnyTracker], wanted: int) -> int:
    """A GPU and a pool of threads cannot be used from a forked process."""
    on_gpu = any(isinstance(tracker, Tracker) and tracker.device != "cpu" for tracker in trackers.values())
    return 1 if on_gpu or cv2.getNumThreads() > 1 else wanted  # ours and the peers set it to `threads`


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


def track_videos(
    trackers: Mapping[str, AnyTracker],
    videos: Sequence[LabelledVideo],
    workers: int,
    frames: int | None = None,
    replay_number: int = 0,
) -> Iterable[dict[str, Track]]:
    """For each video, every tracker's track. `frames` cuts the videos short."""

    def track(index: int) -> dict[str, Track]:
        images, truth = replay(videos[index], replay_number)
        return run_trackers(trackers, videos[index].name, islice(images, frames), truth[:frames])

    usable = _usable_workers(trackers, workers)
    return tqdm(in_workers(track, len(videos), usable), total=len(videos), unit="video", disable=None)


def track_trials(
    trackers: Mapping[str, AnyTracker], videos: Sequence[LabelledVideo], workers: int
) -> Iterator[dict[str, Track]]:
    """For each trial, every tracker's track, named after the trial's kind."""

    def track(index: int) -> list[dict[str, Track]]:
        return [run_trackers(trackers, trial.kind, trial.frames, trial.truth) for trial in trials_of(videos, index)]

    usable = _usable_workers(trackers, workers)
    progress = tqdm(in_workers(track, len(videos), usable), "trials", len(videos), unit="video", disable=None)
    return chain.from_iterable(progress)
