"""Pooling, weight files and the fast paths."""

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from staging import START, moved, scene

from divtrack_ros import Tracker
from divtrack_ros.config import TrackerSettings
from divtrack_ros.det.network import DetNetwork
from divtrack_ros.errors import InvalidSetting, MissingWeights
from divtrack_ros.geometry import CENTRED, Window, overlap
from divtrack_ros.images import crop
from divtrack_ros.networks import weights
from divtrack_ros.networks.backbones import load_backbone
from divtrack_ros.networks.box_estimator import BoxEstimator, sample_grid
from divtrack_ros.networks.correlation import correlate
from divtrack_ros.networks.pooling import pool_regions
from divtrack_ros.networks.score_maps import stack_levels
from divtrack_ros.runtime.engine import Engine
from divtrack_ros.tracking.iou_boxes import IouBoxes
from divtrack_ros.tracking.networks import Networks


def test_pooling_is_the_mean_of_dense_bilinear_samples():
    torch.manual_seed(0)
    maps, corners = torch.randn(1, 6, 7, 2), torch.tensor([[-6.0, 9.3, 41.0, 30.2]])
    fine = (torch.arange(300) + 0.5) / 300
    x, y = ((corners[0, axis] + fine * (corners[0, axis + 2] - corners[0, axis]) - 0.5) / 8 for axis in (0, 1))
    grid = torch.stack(torch.meshgrid(x / 3 - 1, y / 2.5 - 1, indexing="xy"), -1)[None]
    dense = torch.nn.functional.grid_sample(maps.permute(0, 3, 1, 2), grid, align_corners=True)
    expected = torch.nn.functional.avg_pool2d(dense, 100).permute(0, 2, 3, 1)
    torch.testing.assert_close(pool_regions(maps, corners, 8, 3), expected, atol=1e-3, rtol=0)
    assert torch.autograd.gradcheck(lambda c: pool_regions(maps.double(), c, 8, 3), corners.double().requires_grad_())


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (0.12, 0), (0.12, 224)], ids=["usual", "shadow", "glare"])
def test_the_8_bit_backbone_agrees_with_float32_at_any_size_and_brightness(gain, offset):
    patch = (scene(START)[150:310, 60:252] * gain + offset).astype(np.uint8)
    backbones = (Engine("cpu", fast=fast).backbone(load_backbone("resnet18")) for fast in (True, False))
    for levels in zip(*(backbone(patch) for backbone in backbones), strict=True):
        inner = (level[0, 2:-2, 2:-2] for level in levels)
        ours, exact = ((level - level.mean((0, 1))).flatten() for level in inner)
        assert torch.cosine_similarity(ours, exact, 0) > (0.96 if gain == 1 else 0.85)


def boxes_along_a_path(tracker):
    tracker.init(scene(START), START)
    return [tracker.update(scene(moved(START, 5 * index, -3 * index))).box for index in range(1, 15)]


@pytest.mark.parametrize("name", ["det", "det-lite", "det-50", "jonf"])
@pytest.mark.parametrize(
    "options",
    [
        {"device": "cpu", "fast": False},
        pytest.param({"device": "cuda"}, marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
    ],
    ids=["plain", "cuda"],
)
def test_every_path_gives_the_same_boxes(name, options):
    usual, other = (boxes_along_a_path(Tracker(name, **chosen)) for chosen in ({"device": "cpu"}, options))
    assert overlap(usual, other).min() > (0.85 if name == "det-lite" else 0.9)  # its 8-bit features are the roughest
    assert overlap(usual[-1], moved(START, 70, -42)) > 0.85


@pytest.mark.parametrize("proposal", [CENTRED.grown(0.75), CENTRED.grown(1.3), moved(CENTRED, 12, -9)])
def test_the_iou_predictor_climbs_toward_the_target(proposal):
    networks = Networks(TrackerSettings(box_estimator="iou", device="cpu"))
    features, _ = networks.extract(crop(scene(START), Window.around(START)))
    found = IouBoxes(networks.iou_predictor, features, CENTRED).estimate(features, proposal)
    assert overlap(found, CENTRED) > overlap(proposal, CENTRED) + 0.05


def test_a_processor_without_bfloat16_gives_the_same_boxes(tracker, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    assert overlap(boxes_along_a_path(tracker), boxes_along_a_path(Tracker(device="cpu"))).min() > 0.95


def test_the_networks_make_no_tensor_on_another_device():
    det, estimator = DetNetwork(12).to("meta"), BoxEstimator(12).eval().to("meta")
    with torch.inference_mode():
        with torch.device("meta"):
            features = tuple(torch.empty(1, side, side, 4) for side in (56, 28, 14))
            boxes, weights_of_samples = torch.empty(1, 1, 4), torch.empty(1, 5, 1)
        refined = det.refinement(stack_levels(features))[None]
        filters = det.initialiser(refined, boxes)
        labels, scores = det.optimiser.labels(boxes[..., :2]), correlate(refined, filters)
        _, scores = next(det.optimiser.descend(filters, refined, labels, weights_of_samples, scores, boxes[:, 0, 2:]))
        embedded = estimator.embed(sample_grid(features, boxes[0]))
        estimate = estimator(*embedded, estimator.remember(*embedded, boxes[0]))
        assert {output.device.type for output in (*det.fusion(scores), *estimate)} == {"meta"}


@pytest.mark.parametrize("device", ["cuda:99", "gpu", "cuda:x", ""])
def test_an_unavailable_device_is_named(device):
    with pytest.raises(InvalidSetting, match=r"device (cuda:99 was asked for|must be auto)"):
        Tracker(device=device)


def test_missing_weights_are_an_error_rather_than_random(tmp_path, monkeypatch):
    with pytest.raises(MissingWeights, match="does not exist"):
        Tracker(weights_folder=str(tmp_path / "typo"))
    monkeypatch.setattr(weights, "SHIPPED", tmp_path)
    with pytest.raises(MissingWeights, match="divtrack train"):
        Tracker()


@pytest.mark.parametrize(
    ("write", "reason"),
    [
        (lambda path: path.write_bytes(b"not tensors"), "not a readable safetensors file"),
        (lambda path: save_file({}, path, {"format_version": "99"}), "format version 99"),
        (lambda path: weights.write_tensors(path, {}, {"options": {"channels": 448}}), "does not hold the weights"),
    ],
)
def test_unusable_weights_are_named(tmp_path, write, reason):
    write(tmp_path / "det.safetensors")
    with pytest.raises(MissingWeights, match=reason):
        Tracker(weights_folder=str(tmp_path))
