"""The training loop.

Work is done in rounds. A round makes fresh clips, runs the frozen backbone on them once, and takes several passes over
the features. Its random numbers depend only on the seed and its number, so a run resumes exactly from any round.
"""

from __future__ import annotations

import copy
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load, save
from torch import nn
from torch.utils.data import default_collate

from divtrack_ros.errors import InvalidSetting
from divtrack_ros.networks.weights import read_tensors, write_tensors
from divtrack_ros.training import processes
from divtrack_ros.training.objective import Example, Objective
from divtrack_ros.workers import in_workers

_WARM_UP_STEPS = 200
_DECAY_SHARE = 0.4
_AVERAGE_RATE = 0.004
Shelf = dict[int, list[Example]]
"""Each round's examples, kept for other runs with the same data and seed."""


@dataclass(frozen=True)
class Schedule:
    rounds: int
    clips: int
    """New clips in each round."""
    passes: int = 3
    batch: int = 8
    seed: int = 0
    rate: float = 1.0
    """Scales the objective's learning rates."""
    drop_every: int = 0
    """Rounds between drops of the rate to a fifth; 0 lets it fall evenly at the end instead."""

    @property
    def steps_per_round(self) -> int:
        return self.passes * -(-self.clips // self.batch)

    def rate_factor(self, step: int) -> float:
        """Warm up, hold, then fall to zero. Until the fall begins, a run can be lengthened without loss."""
        remaining = 1 - step / (self.rounds * self.steps_per_round)
        fall = 0.2 ** (step // self.steps_per_round // self.drop_every) if self.drop_every else remaining / _DECAY_SHARE
        return self.rate * min((step + 1) / _WARM_UP_STEPS, 1.0, fall)


class Trainer:
    def __init__(
        self,
        objective: Objective,
        schedule: Schedule,
        device: torch.device,
        workers: int = 0,
        shelf: Shelf | None = None,
    ) -> None:
        self._shelf = shelf
        self._objective, self._schedule, self._device, self._workers = objective, schedule, device, workers
        self._network = objective.network.to(device).train()
        self.average: nn.Module = copy.deepcopy(self._network).requires_grad_(False)
        """A running mean of the weights: what is validated and shipped."""
        self._optimiser = torch.optim.AdamW(objective.parameter_groups(), betas=(0.9, 0.99), fused=True)
        self._peak_rates = [group["lr"] for group in self._optimiser.param_groups]
        self.rounds_done = 0

    def run_round(self) -> dict[str, float]:
        """Returns each loss term's mean over the first pass, when the clips were still unseen."""
        schedule = self._schedule
        torch.manual_seed(schedule.seed * 1_000_003 + self.rounds_done + processes.rank() * 7_000_003)
        shelf = {} if self._shelf is None else self._shelf
        torch.empty((), dtype=torch.int64).random_()  # the shipped weights' batches follow this draw
        if self.rounds_done not in shelf:
            shelf[self.rounds_done] = self._examples()
        examples = shelf[self.rounds_done]
        step, terms = self.rounds_done * schedule.steps_per_round, defaultdict(list)
        for number in range(schedule.passes):
            for indices in torch.randperm(len(examples)).split(schedule.batch):
                losses = self._step(default_collate([examples[index] for index in indices]), step)
                step += 1
                for name, value in losses.items() if number == 0 else ():
                    terms[name].append(value.detach())
        self.rounds_done += 1
        return {name: float(torch.stack(values).mean()) for name, values in terms.items()}

    def _examples(self) -> list[Example]:
        schedule, first = self._schedule, processes.rank() * self._schedule.clips

        def make(index: int) -> bytes:
            """As tensors they would travel through /dev/shm, which in a container is too small."""
            example = self._objective.example(np.random.default_rng([schedule.seed, self.rounds_done, first + index]))
            return save({name: value.contiguous() for name, value in example.items()})

        made = map(load, in_workers(make, schedule.clips, self._workers))
        return [{name: value.to(self._device) for name, value in example.items()} for example in made]

    def _step(self, batch: Example, step: int) -> Example:
        for group, peak in zip(self._optimiser.param_groups, self._peak_rates, strict=True):
            group["lr"] = peak * self._schedule.rate_factor(step)
        losses = self._objective.losses(batch)
        self._optimiser.zero_grad()
        torch.autograd.backward(list(losses.values()))
        gradients = [value.grad for value in self._network.parameters() if value.grad is not None]
        statistics = [value for name, value in self._network.named_buffers() if ".running_" in name]  # batch norms'
        processes.average(gradients + statistics)
        nn.utils.clip_grad_norm_(self._network.parameters(), 3.0, error_if_nonfinite=True)
        self._optimiser.step()
        for mean, value in zip(self.average.state_dict().values(), self._network.state_dict().values(), strict=True):
            if mean.is_floating_point():
                mean.lerp_(value, max(_AVERAGE_RATE, 4 / (step + 4)))
        return losses

    def save(self, path: Path, options: dict[str, object]) -> None:
        tensors = {f"network/{name}": value for name, value in self._network.state_dict().items()}
        tensors |= {f"average/{name}": value for name, value in self.average.state_dict().items()}
        for index, state in self._optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser{index}/{name}": value for name, value in state.items()}
        write_tensors(path, tensors, {"rounds_done": self.rounds_done, "recipe": asdict(self._schedule) | options})

    def resume(self, path: Path, options: dict[str, object]) -> None:
        tensors, details = read_tensors(path)
        stored = asdict(Schedule(0, 0)) | details["recipe"]  # an older checkpoint lacks the newer options
        for name, value in (asdict(self._schedule) | options).items():
            if name != "rounds" and (used := stored.get(name, type(value)())) != value:
                raise InvalidSetting(
                    f"{path} was trained with {name} {used}, not {value}; repeat that, or choose another output folder"
                )
        groups: dict[str, Example] = defaultdict(dict)
        for key, tensor in tensors.items():
            group, name = key.split("/")
            groups[group][name] = tensor
        self._network.load_state_dict(groups.pop("network"))
        self.average.load_state_dict(groups.pop("average"))
        state = {int(group.removeprefix("optimiser")): values for group, values in groups.items()}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state})
        # The fused optimiser assumes that a moment has its parameter's memory layout, which the file does not keep.
        for parameter, moments in self._optimiser.state.items():
            for name in ("exp_avg", "exp_avg_sq"):
                moments[name] = torch.empty_like(parameter).copy_(moments[name])
        self.rounds_done = details["rounds_done"]
