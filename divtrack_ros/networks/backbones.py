"""Frozen ImageNet backbones, cut after their stride-16 stage."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from divtrack_ros.networks.mobilenet import MobileNet
from divtrack_ros.networks.resnet import BasicBlock, Bottleneck, ResNet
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
    build: Callable[[], ResNet | MobileNet]


def _resnet(
    name: str, revision: str, block: type[nn.Module], depths: tuple[int, ...], channels: tuple[int, int, int]
) -> BackboneSource:
    return BackboneSource(f"timm/{name}.tv_in1k", revision, channels, partial(ResNet, block, depths, channels))


BACKBONES = {
    "resnet18": _resnet("resnet18", "bbd144b3e5565108aad885f145491d11bc6ce807", BasicBlock, (2, 2, 2), (64, 128, 256)),
    "resnet50": _resnet(
        "resnet50", "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa", Bottleneck, (3, 4, 6), (256, 512, 1024)
    ),
    "mobilenetv4": BackboneSource(
        "timm/mobilenetv4_conv_small.e2400_r224_in1k",
        "331fb803779522b685cf942e15f914fb6741c1eb",
        (32, 64, 384),
        MobileNet,
    ),
}


class Backbone(nn.Module):
    """Takes (batch, rows, columns, 3) BGR bytes."""

    def __init__(self, trunk: nn.Module) -> None:
        super().__init__()
        self.trunk = trunk

    def forward(self, crops: Tensor) -> Features:
        x = (crops.to(next(self.parameters()).dtype) - _MID_GREY).permute(0, 3, 1, 2)
        return tuple(level.permute(0, 2, 3, 1).float() for level in self.trunk(x))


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
    trunk = source.build()
    stored = read_backbone(name, source.repository, source.revision, weights_folder)
    # The first convolution absorbs ImageNet's normalisation and RGB order, so that it can be fed bytes.
    conv, norm = trunk.stem_names
    mean, deviation = 255 * torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    kernel = stored[f"{conv}.weight"] / deviation
    stored[f"{norm}.running_mean"] = stored[f"{norm}.running_mean"] + (kernel * (mean - _MID_GREY)).sum((1, 2, 3))
    stored[f"{conv}.weight"] = kernel.flip(1)
    trunk.load_state_dict({key: stored[key] for key in trunk.state_dict()})
    fold_batch_norms(trunk.eval())
    return Backbone(trunk).requires_grad_(False)
