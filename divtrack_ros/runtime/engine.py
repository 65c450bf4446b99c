"""The one place that decides how a network is executed."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from divtrack_ros.geometry import TRAINING_SIDE
from divtrack_ros.images import Image
from divtrack_ros.runtime.batching import Batched
from divtrack_ros.runtime.cuda import CapturedModule
from divtrack_ros.runtime.devices import choose_device, fast_dtype
from divtrack_ros.runtime.onnx import OnnxModule
from divtrack_ros.runtime.quantisation import Calibration, calibration_crops

Runnable = Callable[..., tuple[Tensor, ...]]
"""Takes tensors that are on the CPU or the device, and returns tensors on the device."""
Extractor = Callable[[Image], tuple[Tensor, ...]]


def as_batch(crop: Image) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(crop)[None])


class Engine:
    """`fast` picks the quickest precision and runtime for the device; without it everything is float32 PyTorch."""

    def __init__(self, device: str = "auto", threads: int = 1, fast: bool = True) -> None:
        self.device = choose_device(device)
        self.threads = threads
        self.fast = fast
        self.dtype = fast_dtype(self.device) if fast else torch.float32
        self._uses_onnx = fast and self.device.type == "cpu"
        self.claim_threads()

    @property
    def bound_by_launches(self) -> bool:
        """Whether starting a network and waiting for it cost more than a little needless work in it."""
        return self.fast and self.device.type == "cuda"

    @property
    def bound_by_arithmetic(self) -> bool:
        """Whether less work makes a frame shorter. The plain path takes no short cuts."""
        return self._uses_onnx

    def claim_threads(self) -> None:
        """PyTorch's count belongs to the calling thread, so every thread that tracks must call this."""
        if torch.get_num_threads() != self.threads:
            torch.set_num_threads(self.threads)
        cv2.setNumThreads(self.threads)

    def backbone(self, network: nn.Module) -> Extractor:
        """A function from a BGR crop of any size to the network's float32 outputs."""
        run: Runnable
        if self._uses_onnx:
            example = torch.zeros(1, TRAINING_SIDE, TRAINING_SIDE, 3, dtype=torch.uint8)
            calibration = ((as_batch(crop),) for crop in calibration_crops(TRAINING_SIDE))
            run = OnnxModule(network.eval(), (example,), self.threads, calibration, any_size=True)
        else:
            dtype = torch.float16 if self.fast else torch.float32
            run = self.capture(network.to(dtype=dtype, memory_format=torch.channels_last))  # type: ignore[call-overload]
        return lambda crop: run(as_batch(crop))

    def compile(
        self,
        module: nn.Module,
        example: tuple[Tensor, ...],
        calibration: Calibration | None = None,
        read_back: bool = False,
    ) -> Runnable:
        """For inputs shaped like `example`. With `calibration`, a CPU runs the convolutions in 8 bits.

        With `read_back`, the last output comes on the CPU.
        """
        if self._uses_onnx:
            return OnnxModule(module.eval(), example, self.threads, calibration)
        run = self.capture(module, read_back)
        run(*example)  # so that no frame waits for the capture
        return run

    def capture(self, module: nn.Module, read_back: bool = False) -> Runnable:
        """For a module that stays in PyTorch, and is called with few different shapes."""
        module.eval().to(self.device)
        if self._uses_onnx:  # a CPU gains nothing by batches, and the first target would wait for the last
            return module
        if self.fast:
            return Batched(CapturedModule(module, self.device), read_back)
        return Batched(lambda *inputs: module(*(value.to(self.device) for value in inputs)), read_back)
