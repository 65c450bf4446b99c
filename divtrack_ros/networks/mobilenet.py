"""MobileNetV4-Conv-S (Qin et al.) to its stride-16 stage. Parameter names are timm's.

It ends on the last block's 384 expanded channels. The 96 that follow differ 35-fold in scale, and suit no linear head.
"""

from __future__ import annotations

from collections import OrderedDict

import torch
from torch import Tensor, nn


def _layer(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1, relu: bool = True) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(OrderedDict(conv=conv, bn=nn.BatchNorm2d(outputs), act=nn.ReLU() if relu else nn.Identity()))


class PlainBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.bn1(self.conv(x)))


class InvertedBottleneck(nn.Module):
    """`start` and `middle` are the sides of its two depthwise kernels. A part that is given 0 is left out."""

    def __init__(self, inputs: int, width: int, outputs: int, start: int, middle: int, stride: int = 1) -> None:
        super().__init__()
        self.dw_start = _layer(inputs, inputs, start, groups=inputs, relu=False) if start else nn.Identity()
        self.pw_exp = _layer(inputs, width, 1)
        self.dw_mid = _layer(width, width, middle, stride, width) if middle else nn.Identity()
        self.pw_proj = _layer(width, outputs, 1, relu=False) if outputs else nn.Identity()
        self._residual = inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        change: Tensor = self.pw_proj(self.dw_mid(self.pw_exp(self.dw_start(x))))
        return x + change if self._residual else change


class MobileNet(nn.Module):
    stem_names = ("conv_stem", "bn1")

    def __init__(self) -> None:
        super().__init__()
        self.conv_stem = nn.Conv2d(3, 32, 3, 2, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(32)
        stages = (
            (PlainBlock(32, 32, 3, 2), PlainBlock(32, 32, 1, 1)),
            (PlainBlock(32, 96, 3, 2), PlainBlock(96, 64, 1, 1)),
            (
                InvertedBottleneck(64, 192, 96, 5, 5, 2),
                *(InvertedBottleneck(96, 192, 96, 0, 3) for _ in range(4)),
                InvertedBottleneck(96, 384, 0, 3, 0),
            ),
        )
        self.blocks = nn.ModuleList(nn.Sequential(*stage) for stage in stages)

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = [torch.relu(self.bn1(self.conv_stem(x)))]
        for stage in self.blocks:
            maps.append(stage(maps[-1]))
        return maps[1:]
