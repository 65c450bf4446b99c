"""Choosing the device and the precision that it is fastest in."""

from __future__ import annotations

import torch

from divtrack_ros.errors import InvalidSetting


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = name.partition(":")
    if name != "cpu" and not (kind == "cuda" and (name == kind or index.isdecimal())):
        raise InvalidSetting(f"device must be auto, cpu, cuda or cuda:N, not {name!r}")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise InvalidSetting(
            f"device {name} was asked for, but PyTorch {torch.__version__} sees {torch.cuda.device_count()} GPUs; "
            "use device cpu, or install a CUDA build of PyTorch"
        )
    return torch.device(name)


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 on processors that multiply it natively. Elsewhere it is emulated, and slower than float32."""
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32
