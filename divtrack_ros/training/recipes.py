"""The recipes of the shipped weights, and the plans that vary them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from torch import nn

from divtrack_ros.config import TRACKERS, Spec, TrackerSettings, unknown_name
from divtrack_ros.det.network import DetNetwork
from divtrack_ros.jonf.network import JonfNetwork
from divtrack_ros.networks.box_estimator import BoxEstimator
from divtrack_ros.networks.iou_predictor import IouPredictor
from divtrack_ros.training.box_objective import BoxObjective
from divtrack_ros.training.det_objective import DetObjective
from divtrack_ros.training.iou_objective import IouObjective
from divtrack_ros.training.jonf_objective import JonfObjective
from divtrack_ros.training.loop import Schedule
from divtrack_ros.training.objective import Objective

_OPTION_LIMITS: dict[type, tuple[float, float]] = {int: (1, 1024), float: (0, 1000)}


@dataclass(frozen=True)
class Recipe:
    tracker: str
    """The tracker whose backbone this part reads, and that validates it."""
    network: Callable[..., nn.Module]
    objective: Callable[..., Objective]
    schedule: Schedule
    network_options: dict[str, Any] = field(default_factory=dict)
    objective_options: dict[str, Any] = field(default_factory=dict)
    start_from: str = ""
    """A trained part whose weights this one starts with."""
    settings: dict[str, Any] = field(default_factory=dict)
    """What makes the tracker use this part."""

    def with_options(self, values: dict[str, Any]) -> Recipe:
        known = self.network_options | self.objective_options
        for name in values.keys() - known.keys():
            raise unknown_name("option of this part", name, known)

        def changed(defaults: dict[str, Any]) -> dict[str, Any]:
            limits = {name: _OPTION_LIMITS.get(type(value)) for name, value in defaults.items()} | {"hidden": (0, 1024)}
            specs = {name: Spec(value, "", limits[name]) for name, value in defaults.items()}
            return {name: spec.checked(name, values.get(name, spec.default)) for name, spec in specs.items()}

        return replace(
            self, network_options=changed(self.network_options), objective_options=changed(self.objective_options)
        )


def _det(tracker: str, width: int, schedule: Schedule) -> Recipe:
    network_options = {"heads": 5, "width": width, "hidden": 32, "siamese": False}
    losses = {"model_diversity": 1.0, "response_diversity": 1.0}
    return Recipe(tracker, DetNetwork, DetObjective, schedule, network_options, losses)


RECIPES = {
    "mobilenetv4-box": Recipe("det-lite", BoxEstimator, BoxObjective, Schedule(rounds=24, clips=2048)),
    "det-lite": _det("det-lite", 32, Schedule(rounds=12, clips=1024)),
    "resnet18-box": Recipe(
        "det", BoxEstimator, BoxObjective, Schedule(rounds=22, clips=2048, seed=1), start_from="mobilenetv4-box"
    ),
    "det": _det("det", 64, Schedule(rounds=10, clips=512, passes=2)),
    "resnet50-box": Recipe(
        "det-50", BoxEstimator, BoxObjective, Schedule(rounds=16, clips=1024, seed=2), start_from="resnet18-box"
    ),
    "det-50": _det("det-50", 64, Schedule(rounds=12, clips=512, passes=2)),
    "resnet18-iou": Recipe(
        "det", IouPredictor, IouObjective, Schedule(rounds=10, clips=1024), settings={"box_estimator": "iou"}
    ),
    "jonf": Recipe(
        "jonf", JonfNetwork, JonfObjective, Schedule(rounds=8, clips=1024), {"width": 64, "patch_weights": "tied"}
    ),
}
_FINE_TUNING = Schedule(rounds=4, clips=512, passes=2, rate=0.1)
# DET's section V-A, with DiMP's epoch and batch: 50 epochs of 26,000 clips, each seen once.
_PAPER = Schedule(rounds=50 * 26, clips=1000, passes=1, batch=26, drop_every=15 * 26)


def parts_of(tracker: str | None) -> list[str]:
    """The parts that a tracker uses by default; without a tracker, all."""
    if tracker is None:
        return list(RECIPES)
    name = TrackerSettings(tracker).tracker
    return [f"{TRACKERS[name]}-box", "jonf" if name.startswith("jonf") else name]


def recipe_of(part: str, plan: str = "shipped") -> Recipe:
    if part not in RECIPES:
        raise unknown_name("part", part, RECIPES)
    recipe = RECIPES[part]
    return {
        "shipped": recipe,
        "fine-tune": replace(recipe, schedule=_FINE_TUNING, start_from=part),
        "paper": replace(recipe, schedule=_PAPER),
    }[plan]
