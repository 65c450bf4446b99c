"""Running several targets' network calls as one batch, while each target's logic stays a plain function.

Each job is a greenlet that pauses when it calls a `Batched` network. Once all have paused, like calls run together.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import torch
from greenlet import getcurrent, greenlet
from torch import Tensor

Tensors = tuple[Tensor, ...]
Outcome = TypeVar("Outcome")


class _Job(greenlet):
    pass


class Batched:
    """A network whose inputs and outputs all start with a batch axis of one.

    With `read_back`, its last output comes on the CPU, in one transfer for the whole batch.
    """

    def __init__(self, run: Callable[..., Tensors], read_back: bool = False) -> None:
        self._run, self._read_back = run, read_back

    def __call__(self, *inputs: Tensor) -> Tensors:
        job = getcurrent()
        if isinstance(job, _Job) and job.parent is not None:
            outputs: Tensors = job.parent.switch(self, inputs)
            return outputs
        return self._outputs(inputs)

    def _outputs(self, inputs: Sequence[Tensor]) -> Tensors:
        *kept, last = self._run(*inputs)
        return (*kept, last.cpu() if self._read_back else last)

    def run_all(self, calls: list[Tensors]) -> list[Tensors]:
        # A GPU captures a graph for each batch size, so only powers of two occur.
        padded = calls + calls[-1:] * (2 ** (len(calls) - 1).bit_length() - len(calls))
        outputs = self._outputs([torch.cat(parts) for parts in zip(*padded, strict=True)])
        return list(zip(*(output[: len(calls)].split(1) for output in outputs), strict=True))


@torch.inference_mode()  # the jobs leave this mode out of order, which is harmless only inside it
def together(tasks: Sequence[Callable[[], Outcome]]) -> list[Outcome]:
    """Each task's outcome. A task that calls no `Batched` network runs to its end before the next one starts."""
    if len(tasks) == 1:
        return [tasks[0]()]
    jobs = [_Job(task) for task in tasks]
    outcomes: dict[_Job, Outcome] = {}
    turns: dict[_Job, Callable[[], Any]] = {job: job.switch for job in jobs}
    while turns:
        waiting: dict[tuple[Batched, tuple[torch.Size, ...]], dict[_Job, Tensors]] = defaultdict(dict)
        for job, resume in turns.items():
            reply = resume()
            if job.dead:
                outcomes[job] = reply
            else:
                network, inputs = reply
                waiting[network, tuple(value.shape for value in inputs)][job] = inputs
        turns = {}
        for (network, _), calls in waiting.items():
            try:
                answers = zip(calls, network.run_all(list(calls.values())), strict=True)
                turns |= {job: partial(job.switch, outputs) for job, outputs in answers}
            except Exception as error:  # each job handles it as if it had made the call alone
                turns |= {job: partial(job.throw, error) for job in calls}
    return [outcomes[job] for job in jobs]
