"""The one place that decides how a network is executed."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from divtrack_ros.geometry import CROP_SIDE
from divtrack_ros.runtime.devices import choose_device, fast_dtype
from divtrack_ros.runtime.onnx import OnnxModule
from divtrack_ros.textures import fallen_leaves

Runnable = Callable[..., tuple[Tensor, ...]]


def _calibration_crops() -> Iterator[Tensor]:
    random = np.random.default_rng(0)
    for saturation in np.linspace(0, 0.8, 6):
        # At this contrast and these magnifications every layer's range is close to its range on photographs.
        leaves = cv2.convertScaleAbs(fallen_leaves(random, CROP_SIDE, CROP_SIDE, saturation), alpha=0.75, beta=32)
        for side in (CROP_SIDE, CROP_SIDE // 2, CROP_SIDE // 4):
            yield torch.from_numpy(cv2.resize(leaves[:side, :side], (CROP_SIDE, CROP_SIDE)))[None]


class Engine:
    """`fast` picks the quickest precision and runtime for the device; without it everything is float32 PyTorch."""

    def __init__(self, device: str = "auto", threads: int = 1, fast: bool = True) -> None:
        self.device = choose_device(device)
        self.threads = threads
        self.fast = fast
        self.dtype = fast_dtype(self.device) if fast else torch.float32
        self._uses_onnx = fast and self.device.type == "cpu"
        self.claim_threads()

    def claim_threads(self) -> None:
        """PyTorch's count belongs to the calling thread, so every thread that tracks must call this."""
        if torch.get_num_threads() != self.threads:
            torch.set_num_threads(self.threads)
        cv2.setNumThreads(self.threads)

    def backbone(self, network: nn.Module) -> Runnable:
        """A function from BGR crops on the CPU to float32 feature maps on the device."""
        if self._uses_onnx:
            example = torch.zeros(1, CROP_SIDE, CROP_SIDE, 3, dtype=torch.uint8)
            return OnnxModule(network, (example,), self.threads, _calibration_crops())
        dtype = torch.float16 if self.fast else torch.float32
        network.to(device=self.device, dtype=dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return lambda crops: tuple(level.float() for level in network(crops.to(self.device)))

    def compile(self, module: nn.Module, example: tuple[Tensor, ...]) -> Runnable:
        """A function that computes the module, for inputs shaped like `example`."""
        return OnnxModule(module.eval(), example, self.threads) if self._uses_onnx else module.eval().to(self.device)
