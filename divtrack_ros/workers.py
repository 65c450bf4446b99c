"""Spreading independent jobs over the cores, in forked processes that share the loaded networks."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

import torch

Outcome = TypeVar("Outcome")
_job: Callable[[int], Any]
"""Set in each worker."""


def _begin(job: Callable[[int], Any]) -> None:
    global _job
    _job = job
    torch.set_num_threads(1)  # the parent's thread pool does not survive a fork
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _run(index: int) -> Any:
    return _job(index)


def in_workers(job: Callable[[int], Outcome], count: int, workers: int) -> Iterator[Outcome]:
    """job(0), job(1) and so on. With several workers, the job may use one thread and no GPU."""
    if min(workers, count) <= 1:
        yield from map(job, range(count))
        return
    with ProcessPoolExecutor(min(workers, count), multiprocessing.get_context("fork"), _begin, (job,)) as pool:
        try:
            yield from pool.map(_run, range(count))
        except BrokenProcessPool as error:
            raise ChildProcessError("a worker was killed, perhaps for lack of memory; try fewer --workers") from error
