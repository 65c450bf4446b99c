"""The variants of each paper's ablations: DET's section V-B, and JONF's section III-C."""

from __future__ import annotations

from typing import Any, NamedTuple

from divtrack_ros.jonf.siamese import PATCH_WEIGHTS


class Variant(NamedTuple):
    settings: dict[str, Any]
    options: dict[str, Any] | None = None
    """Of the recipe, where the variant needs its own weights."""


_NO_DIVERSITY = {"model_diversity": 0, "response_diversity": 0}
_SIAMESE = {"siamese": True, "hidden": 0}
DET_VARIANTS = {
    "learned fusion": Variant({}),
    **{f"{rule} fusion": Variant({"det_fusion": rule}) for rule in ("mean", "max", "psr")},
    **{f"head {head} alone": Variant({"det_head": head}) for head in range(1, 6)},
    **{f"trained with {heads} heads": Variant({}, {"heads": heads}) for heads in (5, 1, 3, 7)},
    "linear, 5 heads": Variant({}, {"hidden": 0}),
    "linear, 1 head": Variant({}, {"hidden": 0, "heads": 1}),
    "no model diversity": Variant({}, {"model_diversity": 0}),
    "no response diversity": Variant({}, {"response_diversity": 0}),
    "no diversity": Variant({}, _NO_DIVERSITY),
    "siamese, 1 head": Variant({}, {**_SIAMESE, "heads": 1}),
    "siamese, 5 heads, no diversity": Variant({}, _SIAMESE | _NO_DIVERSITY),
    "siamese, 5 heads": Variant({}, _SIAMESE),
}
JONF_VARIANTS = {
    "fusion": Variant({"tracker": "jonf"}),
    "fusion, scale search": Variant({"tracker": "jonf", "box_estimator": "scales"}),
    "offline alone": Variant({"tracker": "jonf-offline"}),
    "online alone": Variant({"tracker": "jonf-online"}),
    "online, plain convolution": Variant({"tracker": "jonf-online", "jonf_closed_form": False}),
    "online, never updated": Variant({"tracker": "jonf-online", "jonf_update_interval": 0}),
    "online, every 5 frames": Variant({"tracker": "jonf-online", "jonf_update_interval": 5}),
    "online, every 15 frames": Variant({"tracker": "jonf-online", "jonf_update_interval": 15}),
    **{
        f"offline, patch weights {kind}": Variant({"tracker": "jonf-offline"}, {"patch_weights": kind})
        for kind in PATCH_WEIGHTS
    },
}
