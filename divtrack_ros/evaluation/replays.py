"""Slightly changed copies of a video. Which videos a tracker loses is partly chance, and replays average that out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import cv2
import numpy as np

from divtrack_ros.evaluation.metrics import Array, Track, accuracy
from divtrack_ros.evaluation.sequences import LabelledVideo
from divtrack_ros.images import Image


def replay(video: LabelledVideo, number: int) -> tuple[Iterator[Image], Array]:
    """Frames and labels. Zero is the video itself; odd numbers are mirrored, and each pair starts one label later."""
    starts = [0, *1 + np.flatnonzero(~np.isnan(video.boxes[1:-1, 0]))]
    start = int(starts[number // 2 % len(starts)])
    frames, truth = islice(video.frames(), start, None), video.boxes[start:].copy()
    if number % 2 == 0:
        return frames, truth
    width = next(video.frames()).shape[1]
    truth[:, 0] = width - truth[:, 0] - truth[:, 2]
    return (cv2.flip(frame, 1) for frame in frames), truth


def compare_replays(replays: Mapping[str, Sequence[Sequence[Track]]]) -> dict[str, dict[str, float]]:
    """From each tracker's tracks, replay by replay: its means, and its gain over the first with a standard error."""
    scores = {name: [accuracy(tracks) for tracks in passes] for name, passes in replays.items()}
    aucs = {name: np.array([score["auc"] for score in passes]) for name, passes in scores.items()}
    gains = {name: auc - next(iter(aucs.values())) for name, auc in aucs.items()}
    return {
        name: {
            "auc": aucs[name].mean(),
            "deviation": aucs[name].std(ddof=1),
            "gain": gain.mean(),
            "gain_error": gain.std(ddof=1) / len(gain) ** 0.5,
            "off_target": float(np.mean([score["off_target"] for score in scores[name]])),
        }
        for name, gain in gains.items()
    }
