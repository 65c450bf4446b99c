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


class CapturedModule:
    """Called like the module, with inputs on any device. Each new set of input shapes is captured once."""

    def __init__(self, module: nn.Module, device: torch.device) -> None:
        self._module, self._device = module, device
        self._captures: dict[tuple[torch.Size, ...], _Capture] = {}
        self._lock = threading.Lock()  # targets on other threads share the graph's buffers

    @torch.inference_mode()
    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        shapes = tuple(value.shape for value in inputs)
        with self._lock, torch.cuda.device(self._device):
            if shapes not in self._captures:
                self._captures[shapes] = self._capture(inputs)
            capture = self._captures[shapes]
            for buffer, value in zip(capture.inputs, inputs, strict=True):
                buffer.copy_(value, non_blocking=True)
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
