"""Running a PyTorch module as a captured CUDA graph: one launch, where a frame is otherwise bound by hundreds."""

from __future__ import annotations

import threading
from typing import NamedTuple

import torch
from torch import Tensor, nn

_WARM_UP_CALLS = 3  # cuDNN and cuBLAS choose kernels and allocate on their first calls, which cannot be captured
_CAPTURING = threading.Lock()  # PyTorch allows one capture at a time in a process


class _Capture(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: tuple[Tensor, ...]


def _fill(buffers: list[Tensor], values: tuple[Tensor, ...]) -> None:
    """What is on the device already is copied in one launch."""
    for on_device in (True, False):
        if pairs := [pair for pair in zip(buffers, values, strict=True) if pair[1].is_cuda == on_device]:
            targets, sources = zip(*pairs, strict=True)
            torch._foreach_copy_(targets, sources, non_blocking=True)


class CapturedModule:
    """Called like the module, with inputs on any device. Each new set of input shapes is captured once."""

    def __init__(self, module: nn.Module, device: torch.device) -> None:
        self._module = module
        self._device = torch.empty(0, device=device).device  # with its index, which PyTorch is slow to look up
        self._captures: dict[tuple[torch.Size, ...], _Capture] = {}
        self._lock = threading.Lock()  # targets on other threads share the graph's buffers

    @torch.inference_mode()
    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        shapes = tuple(value.shape for value in inputs)
        with self._lock, torch.cuda.device(self._device):
            if shapes not in self._captures:
                self._captures[shapes] = self._capture(inputs)
            capture = self._captures[shapes]
            _fill(capture.inputs, inputs)
            capture.graph.replay()
            return tuple(output.clone() for output in capture.outputs)

    def _capture(self, example: tuple[Tensor, ...]) -> _Capture:
        inputs = [value.to(self._device, copy=True) for value in example]
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()  # type: ignore[no-untyped-call]
        with _CAPTURING:
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                for _ in range(_WARM_UP_CALLS):
                    self._module(*inputs)
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                outputs = self._module(*inputs)
        return _Capture(graph, inputs, outputs)
