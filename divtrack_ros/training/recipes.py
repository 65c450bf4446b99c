"""The recipes of the shipped weights, and running them."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from divtrack_ros.config import Spec, unknown_name
from divtrack_ros.det.network import DetNetwork
from divtrack_ros.jonf.network import JonfNetwork
from divtrack_ros.networks.backbones import BACKBONES, load_backbone
from divtrack_ros.networks.box_estimator import BoxEstimator
from divtrack_ros.networks.weights import write_tensors
from divtrack_ros.runtime.devices import choose_device, fast_dtype
from divtrack_ros.runtime.engine import Engine
from divtrack_ros.training.box_objective import BoxObjective
from divtrack_ros.training.datasets import Catalogue
from divtrack_ros.training.det_objective import DetObjective
from divtrack_ros.training.jonf_objective import JonfObjective
from divtrack_ros.training.loop import Schedule, Trainer
from divtrack_ros.training.objective import Objective

_OPTION_LIMITS: dict[type, tuple[float, float]] = {int: (1, 1024), float: (0, 1000)}


@dataclass(frozen=True)
class Recipe:
    tracker: str
    """The tracker that validates this part."""
    backbone: str
    network: Callable[..., nn.Module]
    objective: Callable[..., Objective]
    schedule: Schedule
    network_options: dict[str, Any] = field(default_factory=dict)
    objective_options: dict[str, Any] = field(default_factory=dict)

    def with_options(self, values: dict[str, Any]) -> Recipe:
        known = self.network_options | self.objective_options
        for name in values.keys() - known.keys():
            raise unknown_name("option of this part", name, known)

        def changed(defaults: dict[str, Any]) -> dict[str, Any]:
            specs = {name: Spec(value, "", _OPTION_LIMITS.get(type(value))) for name, value in defaults.items()}
            return {name: spec.checked(name, values.get(name, spec.default)) for name, spec in specs.items()}

        return replace(
            self, network_options=changed(self.network_options), objective_options=changed(self.objective_options)
        )


RECIPES = {
    "resnet18-box": Recipe("det", "resnet18", BoxEstimator, BoxObjective, Schedule(rounds=30, clips=2048)),
    "det": Recipe(
        "det",
        "resnet18",
        DetNetwork,
        DetObjective,
        Schedule(rounds=12, clips=1024),
        {"heads": 5, "width": 64},
        {"model_diversity": 1.0, "response_diversity": 1.0},
    ),
    "mobilenetv4-box": Recipe("det-lite", "mobilenetv4", BoxEstimator, BoxObjective, Schedule(rounds=24, clips=2048)),
    "det-lite": Recipe(
        "det-lite",
        "mobilenetv4",
        DetNetwork,
        DetObjective,
        Schedule(rounds=12, clips=1024),
        {"heads": 5, "width": 32},
        {"model_diversity": 1.0, "response_diversity": 1.0},
    ),
    "jonf": Recipe(
        "jonf",
        "resnet18",
        JonfNetwork,
        JonfObjective,
        Schedule(rounds=8, clips=1024),
        {"width": 64, "patch_weights": "tied"},
    ),
}


def train_part(
    part: str,
    recipe: Recipe,
    catalogue: Catalogue,
    output: Path,
    report: Callable[[str], None],
    after_round: Callable[[int], None] = lambda _: None,
    device_name: str = "auto",
    threads: int = 1,
    workers: int = 0,
) -> None:
    """Train, or go on training, one part. After every round `output` holds usable weights and a checkpoint."""
    device = choose_device(device_name)
    # Features come from the 8-bit backbone that robots run, on the CPU, so that forked workers can make them.
    backbone = Engine("cpu", 1 if workers else threads).backbone(load_backbone(recipe.backbone), any_size=True)
    options = {"channels": sum(BACKBONES[recipe.backbone].channels), **recipe.network_options}
    torch.manual_seed(recipe.schedule.seed)
    network = recipe.network(**options).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    objective = recipe.objective(network, catalogue, backbone, fast_dtype(device), **recipe.objective_options)
    trainer = Trainer(objective, recipe.schedule, device, workers)
    checkpoint = output / "checkpoints" / f"{part}.safetensors"
    if checkpoint.exists():
        trainer.resume(checkpoint, options | recipe.objective_options)
        report(f"{part}: resuming after round {trainer.rounds_done}")
    while trainer.rounds_done < recipe.schedule.rounds:
        torch.set_num_threads(threads)
        started = time.monotonic()
        losses = trainer.run_round()
        details = {"options": options, "schedule": asdict(recipe.schedule), "rounds_done": trainer.rounds_done}
        write_tensors(output / f"{part}.safetensors", trainer.average.state_dict(), details)
        trainer.save(checkpoint, options | recipe.objective_options)
        minutes_left = (time.monotonic() - started) * (recipe.schedule.rounds - trainer.rounds_done) / 60
        terms = "  ".join(f"{name} {value:.4f}" for name, value in losses.items())
        report(f"{part}: round {trainer.rounds_done}/{recipe.schedule.rounds}  {terms}  ({minutes_left:.0f} min left)")
        after_round(trainer.rounds_done)
