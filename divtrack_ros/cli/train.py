"""divtrack train"""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from functools import partial

from divtrack_ros.cli.common import assignments
from divtrack_ros.errors import InvalidData
from divtrack_ros.evaluation.layouts import find_videos
from divtrack_ros.evaluation.metrics import accuracy
from divtrack_ros.evaluation.run import track_videos
from divtrack_ros.evaluation.sequences import LabelledVideo
from divtrack_ros.tracking.tracker import Tracker
from divtrack_ros.training import processes
from divtrack_ros.training.datasets import find_data
from divtrack_ros.training.recipes import Recipe, parts_of, recipe_of
from divtrack_ros.training.run import train_part

_report = partial(print, flush=True)


def _recipe(part: str, options: Namespace) -> Recipe:
    changes = {name: value for name in ("rounds", "clips", "seed") if (value := getattr(options, name)) is not None}
    recipe = recipe_of(part, options.plan).with_options(assignments(options.set))
    return replace(recipe, schedule=replace(recipe.schedule, **changes))


def _validate(options: Namespace, recipe: Recipe, videos: list[LabelledVideo], rounds_done: int) -> None:
    """A model is judged by tracking with it: a lower loss has been known to track far worse."""
    if videos and (rounds_done % options.validate_every == 0 or rounds_done == recipe.schedule.rounds):
        settings = {"weights_folder": options.output, "device": options.device or "auto", **recipe.settings}
        tracker = Tracker(recipe.tracker, **settings)
        scores = accuracy([found[""] for found in track_videos({"": tracker}, videos, options.workers)])
        _report(f"validation: {recipe.tracker} has AUC {scores['auc']:.1f}, {scores['off_target']:.1f}% off target")


def run(options: Namespace) -> None:
    recipes = {part: _recipe(part, options) for part in options.parts or parts_of(options.tracker)}
    videos = find_videos(options.validate) if options.validate else []
    for root in options.data:
        if any(video.footage.is_relative_to(root.resolve()) for video in videos):
            raise InvalidData(f"the validation videos are inside the training data {root}")
    catalogue = find_data(options.data)
    _report(f"{len(catalogue.outlined)} outlined objects, {len(catalogue.boxed)} boxed, {len(catalogue.videos)} videos")
    with processes.joined(options.device or "auto") as device:
        for part, recipe in recipes.items():
            validate, threads = partial(_validate, options, recipe, videos), options.threads or 1
            train_part(part, recipe, catalogue, options.output, _report, validate, device, threads, options.workers)
    _report(f"Track with these weights by setting weights_folder to {options.output}")
