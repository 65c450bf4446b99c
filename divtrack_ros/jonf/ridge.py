"""The online branch's layers (section II-A): feature adaptation, and ridge regression as a layer."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from divtrack_ros.networks.correlation import FILTER_SIDE, TAPS, correlate, correlate_transposed

Statistics = tuple[Tensor, Tensor]


class AdaptingLayer(nn.Module):
    """Omega 1: a 1x1 convolution, batch norm and ReLU. The batch is one target's first samples."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(width, channels)))
        self.gain = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, stacked: Tensor, statistics: Statistics | None = None) -> tuple[Tensor, Statistics]:
        """(..., samples, rows, columns, channels) features, and the mean and scale that normalised them."""
        x = nn.functional.linear(stacked, self.weight.to(stacked.dtype))
        if statistics is None:
            axes = (-4, -3, -2)
            mean = x.float().mean(axes, keepdim=True)
            statistics = mean, (x.float().square().mean(axes, keepdim=True) - mean.square() + 1e-5).rsqrt()
        # Scaled so that a filter's window has about unit length.
        shrink = 1 / math.sqrt(TAPS * len(self.gain))
        slope = statistics[1] * self.gain * shrink
        return torch.addcmul(
            (self.bias * shrink - statistics[0] * slope).to(x.dtype), x, slope.to(x.dtype)
        ).relu(), statistics


def _window_products(features: Tensor) -> Tensor:
    """X X^T for the matrix X of all sliding windows, from the products of single cells, summed along diagonals."""
    cells = features.flatten(-4, -2)
    products = (cells @ cells.mT).unflatten(-1, features.shape[-4:-1]).unflatten(-4, features.shape[-4:-1])
    for axis in (-1, -2):
        total, length = products.clone(), products.shape[axis]
        for shift in range(1, FILTER_SIDE // 2 + 1):
            for target, source in ((0, shift), (shift, 0)):
                part = products.narrow(axis, source, length - shift).narrow(axis - 3, source, length - shift)
                total.narrow(axis, target, length - shift).narrow(axis - 3, target, length - shift).add_(part)
        products = total
    return products.flatten(-3).flatten(-4, -2)


def ridge_filter(features: Tensor, labels: Tensor, ridge: Tensor) -> Tensor:
    """Omega 2 of Eq. 2, differentiable in everything.

    In the dual form X^T (X X^T + lambda E)^-1 Y, which is the same filter and much cheaper with few samples.
    """
    features = features.float()
    gram = _window_products(features)
    gram = gram + ridge * torch.eye(gram.shape[-1], device=gram.device)
    dual = torch.linalg.solve(gram, labels.flatten(-3)[..., None])
    return correlate_transposed(features, dual.reshape(labels.shape))


def online_response(features: Tensor, filters: Tensor) -> Tensor:
    """The outer half of Eq. 3. Its activation makes a negative score on the background nearly free."""
    return nn.functional.leaky_relu(correlate(features, filters), 0.05)


def online_loss(responses: Tensor, labels: Tensor, sample_weights: Tensor) -> Tensor:
    """Eq. 4."""
    return (sample_weights * (responses - labels).square().sum((-2, -1))).sum()
