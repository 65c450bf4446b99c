"""divtrack ablate: the ablations of JONF's section III-C."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from itertools import islice
from typing import Any

from tqdm import tqdm

from divtrack_ros.cli.common import print_table, tracker_settings
from divtrack_ros.evaluation.metrics import Track, accuracy, milliseconds
from divtrack_ros.evaluation.run import run_trackers
from divtrack_ros.evaluation.sequences import find_videos
from divtrack_ros.jonf.siamese import PATCH_WEIGHTS
from divtrack_ros.tracking.tracker import Tracker
from divtrack_ros.training.datasets import find_data
from divtrack_ros.training.recipes import RECIPES, train_part

_VARIANTS: dict[str, dict[str, Any]] = {
    "fusion": {"tracker": "jonf"},
    "fusion, scale search": {"tracker": "jonf", "box_estimator": "scales"},
    "offline alone": {"tracker": "jonf-offline"},
    "online alone": {"tracker": "jonf-online"},
    "online, plain convolution": {"tracker": "jonf-online", "jonf_closed_form": False},
    "online, never updated": {"tracker": "jonf-online", "jonf_update_interval": 0},
    "online, every 5 frames": {"tracker": "jonf-online", "jonf_update_interval": 5},
    "online, every 15 frames": {"tracker": "jonf-online", "jonf_update_interval": 15},
}


def _retrained_variants(options: Namespace) -> dict[str, dict[str, Any]]:
    """The patch weights are part of the network, so each kind is trained, on the same clips and budget."""
    catalogue, variants = find_data(options.data), {}
    for kind in PATCH_WEIGHTS:
        recipe = RECIPES["jonf"].with_options({"patch_weights": kind})
        recipe = replace(recipe, schedule=replace(recipe.schedule, rounds=options.rounds, clips=options.clips))
        train_part("jonf", recipe, catalogue, options.output / kind, print, device_name=options.device or "auto")
        variants[f"offline, patch weights {kind}"] = {
            "tracker": "jonf-offline",
            "weights_folder": options.output / kind,
        }
    return variants


def run(options: Namespace) -> None:
    videos, settings = find_videos(options.folder), tracker_settings(options)
    variants = _VARIANTS | (_retrained_variants(options) if options.data else {})
    trackers = {name: Tracker(**settings | changes) for name, changes in variants.items()}
    results: dict[str, list[Track]] = {name: [] for name in trackers}
    for video in tqdm(videos, unit="video", disable=None):
        frames, truth = islice(video.frames(), options.frames), video.boxes[: options.frames]
        for name, track in run_trackers(trackers, video.name, frames, truth).items():
            results[name].append(track)
    print_table("variant", {name: accuracy(tracks) | {"ms": milliseconds(tracks)} for name, tracks in results.items()})
