"""divtrack ablate"""

from __future__ import annotations

import math
import re
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from divtrack_ros.cli.common import print_table, tracker_settings
from divtrack_ros.evaluation.layouts import find_videos
from divtrack_ros.evaluation.metrics import Track, accuracy, milliseconds
from divtrack_ros.evaluation.run import track_videos
from divtrack_ros.tracking.tracker import Tracker
from divtrack_ros.training.ablations import DET_VARIANTS, JONF_VARIANTS, Variant
from divtrack_ros.training.datasets import find_data
from divtrack_ros.training.loop import Shelf
from divtrack_ros.training.recipes import RECIPES
from divtrack_ros.training.run import train_part

Runs = list[list[Track]]
"""A variant's tracks, for each seed."""


def _trained(part: str, variants: dict[str, Variant], options: Namespace) -> Iterator[tuple[str, Path]]:
    """For each seed, every variant sees the same clips."""
    catalogue = find_data(options.data)
    for seed in range(options.seeds):
        shelf: Shelf = {}
        for name, variant in variants.items():
            if variant.options is not None:
                recipe = RECIPES[part].with_options(variant.options)
                schedule = replace(recipe.schedule, rounds=options.rounds, clips=options.clips, seed=seed)
                folder = options.output / part / re.sub(r"\W+", "-", f"{name} seed {seed}")
                recipe, device = replace(recipe, schedule=schedule), options.device or "auto"
                train_part(
                    part, recipe, catalogue, folder, print, device_name=device, workers=options.workers, shelf=shelf
                )
                yield name, folder


def _row(runs: Runs, baseline: Runs) -> dict[str, float]:
    """`gain` is in AUC over the baseline, and `error` its standard error over the videos."""
    own, base = (np.array([[accuracy([t])["auc"] for t in tracks] for tracks in group]) for group in (runs, baseline))
    gains, tracks = own.mean(0) - base.mean(0), [track for run in runs for track in run]
    return accuracy(tracks) | {
        "ms": milliseconds(tracks),
        "gain": gains.mean(),
        "error": gains.std() / math.sqrt(max(len(gains) - 1, 1)),
        "seed_range": float(np.ptp(own.mean(1))),
    }


def run(options: Namespace) -> None:
    videos, settings = find_videos(options.folder), tracker_settings(options)
    part, variants = (settings["tracker"], DET_VARIANTS) if "det" in settings["tracker"] else ("jonf", JONF_VARIANTS)
    entries: list[tuple[str, dict[str, Any]]] = [
        (name, {}) for name, variant in variants.items() if variant.options is None
    ]
    if options.data:
        entries += [(name, {"weights_folder": folder}) for name, folder in _trained(part, variants, options)]
    trackers = {
        str(index): Tracker(**settings | variants[name].settings | weights)
        for index, (name, weights) in enumerate(entries)
    }
    tracks: dict[str, list[Track]] = {key: [] for key in trackers}
    for by_key in track_videos(trackers, videos, options.workers, options.frames):
        for key, track in by_key.items():
            tracks[key].append(track)
    results: dict[str, Runs] = defaultdict(list)
    for (name, _), found in zip(entries, tracks.values(), strict=True):
        results[name].append(found)
    for title, retrained in (("variant", False), ("retrained variant", True)):
        group = {name: runs for name, runs in results.items() if (variants[name].options is not None) == retrained}
        if group:
            print_table(title, {name: _row(runs, next(iter(group.values()))) for name, runs in group.items()})
