"""Running a recipe."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import torch
from torch import nn

from divtrack_ros.config import TRACKERS
from divtrack_ros.errors import InvalidSetting
from divtrack_ros.networks.backbones import BACKBONES, load_backbone
from divtrack_ros.networks.weights import read_tensors, trained_file, write_tensors
from divtrack_ros.runtime.devices import choose_device, fast_dtype
from divtrack_ros.runtime.engine import Engine
from divtrack_ros.training import processes
from divtrack_ros.training.datasets import Catalogue
from divtrack_ros.training.loop import Shelf, Trainer
from divtrack_ros.training.recipes import Recipe


def _inherit(network: nn.Module, path: Path, whole: bool) -> None:
    """Start from trained weights. Those of another backbone fit in all but the first layer."""
    own, stored = network.state_dict(), read_tensors(path)[0]
    fitting = {name: value for name, value in stored.items() if name in own and value.shape == own[name].shape}
    if whole and len(fitting) != len(own):
        raise InvalidSetting(f"{path} has another shape than this recipe's options give, so it cannot be fine-tuned")
    network.load_state_dict(fitting, strict=False)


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
    shelf: Shelf | None = None,
) -> None:
    """Train, or go on training, one part. After every round `output` holds usable weights and a checkpoint."""
    device, backbone_name = choose_device(device_name), TRACKERS[recipe.tracker]
    output.mkdir(parents=True, exist_ok=True)
    # Features come from the 8-bit backbone that robots run, on the CPU, so that forked workers can make them.
    backbone = Engine("cpu", 1 if workers > 1 else threads).backbone(load_backbone(backbone_name))
    options = {"channels": sum(BACKBONES[backbone_name].channels), **recipe.network_options}
    torch.manual_seed(recipe.schedule.seed)
    network = recipe.network(**options).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    checkpoint = output / "checkpoints" / f"{part}.safetensors"
    if recipe.start_from and not checkpoint.exists():
        _inherit(network, trained_file(recipe.start_from, str(output)), whole=recipe.start_from == part)
    objective = recipe.objective(network, catalogue, backbone, fast_dtype(device), **recipe.objective_options)
    trainer = Trainer(objective, recipe.schedule, device, workers, shelf)
    if checkpoint.exists():
        trainer.resume(checkpoint, options | recipe.objective_options)
        report(f"{part}: resuming after round {trainer.rounds_done}")
    if not processes.all_agree(trainer.rounds_done):
        raise InvalidSetting(f"the processes see different checkpoints: {output} must be a folder that they share")
    while trainer.rounds_done < recipe.schedule.rounds:
        torch.set_num_threads(threads)
        started = time.monotonic()
        losses = trainer.run_round()
        if processes.rank():
            continue
        details = {"options": options, "schedule": asdict(recipe.schedule), "rounds_done": trainer.rounds_done}
        write_tensors(output / f"{part}.safetensors", trainer.average.state_dict(), details)
        trainer.save(checkpoint, options | recipe.objective_options)
        minutes_left = (time.monotonic() - started) * (recipe.schedule.rounds - trainer.rounds_done) / 60
        terms = "  ".join(f"{name} {value:.4f}" for name, value in losses.items())
        report(f"{part}: round {trainer.rounds_done}/{recipe.schedule.rounds}  {terms}  ({minutes_left:.0f} min left)")
        after_round(trainer.rounds_done)
    processes.all_agree(0)  # the next part may start from the file that the first process has just written
