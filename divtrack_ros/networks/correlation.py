"""Correlating filters with a memory of feature maps, as one matrix product and shifted sums.

A convolution with one output channel leaves most of a processor idle; this form does not.
Features are (..., samples, rows, columns, channels) and filters (..., taps, channels). Scores have no channels.
"""

from __future__ import annotations

from functools import reduce
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from divtrack_ros.networks.pooling import pool_regions
from divtrack_ros.networks.score_maps import CELL

FILTER_SIDE = 5
TAPS = FILTER_SIDE**2
_REACH = FILTER_SIDE // 2
_OFFSETS = range(-_REACH, _REACH + 1)


class _ShiftedSum(torch.autograd.Function):
    """(..., taps, samples, rows, columns) to scores. The adjoint of _ShiftedCopies.

    Both shift rows and columns in separate passes, so that the large pass moves whole maps.
    """

    @staticmethod
    def forward(_: Any, products: Tensor) -> Tensor:
        by_row = zip(_OFFSETS, products.unflatten(-4, (FILTER_SIDE, FILTER_SIDE)).unbind(-5), strict=True)
        columns = reduce(Tensor.add_, (pad(part, (0, 0, -offset, offset)) for offset, part in by_row)).float()
        by_column = zip(_OFFSETS, columns.unbind(-4), strict=True)
        return reduce(Tensor.add_, (pad(part, (-offset, offset)) for offset, part in by_column))

    @staticmethod
    def backward(_: Any, *gradients: Tensor) -> Tensor:
        return _shifted_copies(gradients[0])


class _ShiftedCopies(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, scores: Tensor) -> Tensor:
        (rows, columns), copies = scores.shape[-2:], pad(scores, (_REACH,) * 4)
        copies = torch.stack([copies.narrow(-1, _REACH - offset, columns) for offset in _OFFSETS], -4)
        return torch.stack([copies.narrow(-2, _REACH - offset, rows) for offset in _OFFSETS], -5).flatten(-5, -4)

    @staticmethod
    def backward(_: Any, *gradients: Tensor) -> Tensor:
        return _shifted_sum(gradients[0])


def _shifted_sum(products: Tensor) -> Tensor:
    return _ShiftedSum.apply(products)  # type: ignore[no-untyped-call]


def _shifted_copies(scores: Tensor) -> Tensor:
    return _ShiftedCopies.apply(scores)  # type: ignore[no-untyped-call]


def correlate(features: Tensor, filters: Tensor) -> Tensor:
    """x * f, with zero padding. The product is taken in the features' precision; scores are float32."""
    products = filters.to(features.dtype) @ features.flatten(-4, -2).mT
    return _shifted_sum(products.unflatten(-1, features.shape[-4:-1]))


def correlate_transposed(features: Tensor, scores: Tensor) -> Tensor:
    """The gradient of sum(scores x correlate(features, f)) with respect to f."""
    return (_shifted_copies(scores.to(features.dtype)).flatten(-3) @ features.flatten(-4, -2)).float()


def tap_coverage(sides: Tensor) -> Tensor:
    """(..., taps, 1): how much of each tap of a centred filter lies on a target of (..., 2) width and height."""
    tap = (torch.arange(FILTER_SIDE, device=sides.device) - FILTER_SIDE // 2).abs()
    covered = (sides[..., None] / (2 * CELL) - tap + 0.5).clamp(0, 1)
    return (covered[..., 1, :, None] * covered[..., 0, None, :]).flatten(-2)[..., None]


def target_window(features: Tensor, boxes: Tensor) -> Tensor:
    """The target as a filter, one tap a cell and faded outside its box. `boxes` is (samples, 4) centre and size."""
    centres, sides = boxes.split(2, -1)
    reach = FILTER_SIDE * CELL / 2
    pooled = pool_regions(features, torch.cat([centres - reach, centres + reach], -1), CELL, FILTER_SIDE)
    return pooled.float().flatten(1, 2) * tap_coverage(sides)
