"""The fusion scheme (section II-C). The paper gives no values for its constants, so these are this project's."""

from __future__ import annotations

import torch
from torch import Tensor

ONLINE_WEIGHTS = (0.8, 0.85, 0.9, 0.95)
"""Beta 1, from a to b."""
MARGIN_WEIGHT = 1.0
BALANCE_WEIGHT = 0.5
PEAK_POWER = 0.2
TEMPERATURE = 0.1
"""The margin takes logarithms, so a softmax at this temperature first makes each map a distribution."""


def confidence_margin(responses: Tensor) -> Tensor:
    """M of Eq. 8, for (..., rows, columns). Lower is closer to a single peak."""
    shares = (responses.flatten(-2) / TEMPERATURE).softmax(-1)
    peak = shares.amax(-1)
    return peak**PEAK_POWER * (torch.xlogy(peak, peak) - torch.xlogy(shares, shares).sum(-1))


def fuse(online: Tensor, offline: Tensor) -> tuple[Tensor, float, int]:
    """Algorithm 1 for (scales, rows, columns) maps, all at once: the best map, its beta 1 and its scale."""
    beta = torch.tensor(ONLINE_WEIGHTS, device=online.device)[:, None]
    candidates = torch.lerp(offline, online, beta[..., None, None])
    cost = MARGIN_WEIGHT * confidence_margin(candidates) + BALANCE_WEIGHT * (beta**2 + (1 - beta) ** 2)
    choice, scale = divmod(int(cost.argmin()), len(online))
    return candidates[choice, scale], ONLINE_WEIGHTS[choice], scale
