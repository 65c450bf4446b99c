"""The learned filter optimiser (Eq. 1 to 4), for all heads at once. Training unrolls it; tracking runs it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from divtrack_ros.networks.correlation import correlate, correlate_transposed, tap_coverage
from divtrack_ros.networks.score_maps import LABEL_SIGMA, MAP_SIDE, distances

ALL_HEADS = slice(None)
_KNOTS = 100
_KNOT_SPACING = 0.1


class Labels(NamedTuple):
    """y, m and v of Eq. 2, each (batch, heads, samples, rows, columns)."""

    label: Tensor
    mask: Tensor
    weight: Tensor


class FilterOptimiser(nn.Module):
    def __init__(self, heads: int) -> None:
        super().__init__()
        distance = torch.arange(_KNOTS) * _KNOT_SPACING
        label = torch.exp(-0.5 * (distance / LABEL_SIGMA) ** 2)
        curves = torch.stack([label - label.min(), 3 * torch.tanh(2 - distance), torch.ones(_KNOTS)], 1)
        self.curves = nn.Parameter(curves[:, :, None].repeat(1, 1, heads))
        self.regulariser = nn.Parameter(torch.full((heads, 1, 1), 0.1))
        self.log_step = nn.Parameter(torch.full((heads, 1, 1), math.log(0.9)))
        self.context_logit = nn.Parameter(torch.full((heads, 1, 1), -2.5))

    def labels(self, centres: Tensor, side: int = MAP_SIDE) -> Labels:
        """Each head's piecewise linear functions of the distance to `centres`: (batch, samples, 2) crop pixels."""
        knot = (distances(centres, side) / _KNOT_SPACING).clamp(max=_KNOTS - 1.001)
        table = self.curves.flatten(1)
        below, above = (nn.functional.embedding(knot.long() + step, table) for step in (0, 1))
        values = below.lerp(above, knot.frac()[..., None]).unflatten(-1, (3, -1))
        label, mask, weight = values.permute(4, 0, 5, 1, 2, 3).contiguous()
        return Labels(label, mask.sigmoid(), weight)

    @property
    def decay(self) -> Tensor:
        """Lambda squared of Eq. 1."""
        return self.regulariser.square().clamp(min=1e-6)

    def descend(
        self,
        filters: Tensor,
        features: Tensor,
        labels: Labels,
        sample_weights: Tensor,
        scores: Tensor,
        sides: Tensor,
        heads: slice = ALL_HEADS,
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Steepest descent on Eq. 1, without end: yields the filters and their scores after each step.

        `sample_weights` is (batch, heads, samples) and sums to one over samples. `scores` is
        correlate(features, filters); being linear in the filters, it is carried along rather than recomputed.
        `sides` is the target's (batch, 2) width and height. Taps beside the target learn more slowly, or the filter
        of a thin target would hold on to the scenery that it is leaving. The tensors may hold only some `heads`.
        """
        weight = labels.weight.square() * sample_weights[..., None, None]
        decay, step_factor = self.decay[heads], self.log_step[heads].exp()
        focus = tap_coverage(sides)[:, None].maximum(self.context_logit[heads].sigmoid())
        while True:
            slope = torch.where(scores > 0, 1.0, labels.mask)
            weighted_slope = weight * slope
            gradient = (
                correlate_transposed(features, weighted_slope * (slope * scores - labels.label)) + decay * filters
            )
            direction = focus * gradient
            change = correlate(features, direction)
            curvature = (weighted_slope * slope * change.square()).sum((-3, -2, -1))[..., None, None]
            curvature = curvature + decay * direction.square().sum((-2, -1), keepdim=True)
            step = step_factor * (gradient * direction).sum((-2, -1), keepdim=True) / curvature.clamp(min=1e-8)  # Eq. 4
            filters = filters - step * direction  # Eq. 3
            scores = scores - step[..., None] * change
            yield filters, scores
