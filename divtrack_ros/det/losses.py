"""DET's offline losses (Eq. 5 to 9 and 11)."""

from __future__ import annotations

import torch
from torch import Tensor

BACKGROUND_THRESHOLD = 0.05
"""T of Eq. 7: where the label is lower, the cell is background."""


def classification_loss(scores: Tensor, labels: Tensor) -> Tensor:
    """Eq. 5 and 11: least squares on the target, and a hinge on the background."""
    return torch.where(labels < BACKGROUND_THRESHOLD, scores.relu(), scores - labels).square().mean()


def _mean_pairwise_cosine(vectors: Tensor) -> Tensor:
    """Over the pairs of different heads in (..., heads, length)."""
    heads = vectors.shape[-2]
    units = vectors * (vectors.square().sum(-1, keepdim=True) + 1e-8).rsqrt()
    others = 1 - torch.eye(heads, device=vectors.device)
    return ((units @ units.mT).abs() * others).sum((-2, -1)).mean() / max(heads * heads - heads, 1)


def model_diversity_loss(filters: Tensor) -> Tensor:
    """Eq. 6, for (batch, heads, taps, channels) filters."""
    return _mean_pairwise_cosine(filters.flatten(-2))


def response_diversity_loss(responses: Tensor, labels: Tensor) -> Tensor:
    """Eq. 7 to 9, for (batch, heads, samples, rows, columns) responses and labels that broadcast to them."""
    background = (responses * (labels < BACKGROUND_THRESHOLD)).relu()
    return _mean_pairwise_cosine(background.flatten(-2).transpose(1, 2))
