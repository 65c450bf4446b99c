"""Frozen ImageNet backbones, cut after their stride-16 stage. Parameter names are timm's."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from divtrack_ros.networks.weights import read_backbone

_MID_GREY = 114
STRIDES = (4, 8, 16)
Features = tuple[Tensor, ...]
"""One map for each of STRIDES, as (batch, rows, columns, channels)."""


@dataclass(frozen=True)
class BackboneSource:
    repository: str
    revision: str
    channels: tuple[int, int, int]


BACKBONES = {
    "resnet18": BackboneSource("timm/resnet18.tv_in1k", "bbd144b3e5565108aad885f145491d11bc6ce807", (64, 128, 256)),
}


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample = nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.bn2(self.conv2(torch.relu(self.bn1(self.conv1(x))))) + self.downsample(x))


class ResNet(nn.Module):
    """Takes (batch, rows, columns, 3) BGR bytes."""

    def __init__(self, channels: tuple[int, int, int]) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(BasicBlock(inputs, outputs, stride), BasicBlock(outputs, outputs, 1))
            for inputs, outputs, stride in zip((64, *channels), channels, (1, 2, 2), strict=False)
        )

    def forward(self, crops: Tensor) -> Features:
        x = (crops.to(self.conv1.weight.dtype) - _MID_GREY).permute(0, 3, 1, 2)
        x = nn.functional.max_pool2d(torch.relu(self.bn1(self.conv1(x))), 3, 2, 1)
        maps = []
        for layer in (self.layer1, self.layer2, self.layer3):
            x = layer(x)
            maps.append(x.permute(0, 2, 3, 1))
        return tuple(maps)


def fold_batch_norms(network: nn.Module) -> None:
    """Merge each batch norm into the convolution declared just before it. The network must be in eval mode."""
    for parent in list(network.modules()):
        children = list(parent.named_children())
        for (conv_name, conv), (norm_name, norm) in zip(children, children[1:], strict=False):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, nn.Identity())


def load_backbone(name: str, weights_folder: str = "") -> nn.Module:
    source = BACKBONES[name]
    network = ResNet(source.channels)
    stored = read_backbone(name, source.repository, source.revision, weights_folder)
    # The first convolution absorbs ImageNet's normalisation and RGB order, so that it can be fed BGR bytes.
    mean, deviation = 255 * torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    kernel = stored["conv1.weight"] / deviation
    stored["bn1.running_mean"] = stored["bn1.running_mean"] + (kernel * (mean - _MID_GREY)).sum((1, 2, 3))
    stored["conv1.weight"] = kernel.flip(1)
    network.load_state_dict({key: stored[key] for key in network.state_dict()})
    fold_batch_norms(network.eval())
    return network.requires_grad_(False)
