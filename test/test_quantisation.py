"""The 8-bit graphs against the modules that they are derived from."""

import onnx
import pytest
import torch
from torch import nn

from divtrack_ros.networks.backbones import Backbone
from divtrack_ros.runtime import quantisation, rounding
from divtrack_ros.runtime.onnx import OnnxModule


class Layers(nn.Sequential):
    def forward(self, values):
        return (super().forward(values),)


class TwiceRead(nn.Conv2d):
    def forward(self, values):
        values = super().forward(values)
        return values, values.relu()


def errors(module, cache, monkeypatch):
    """Of each output, as a share of its size, on an input that calibration did not see."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    unseen, *seen = torch.randn(13, 1, 8, 16, 16, generator=torch.Generator().manual_seed(0)).clamp(-2, 2)
    compiled = OnnxModule(module.eval().requires_grad_(False), (unseen,), 1, [(values,) for values in seen])
    return [float((a - b).norm() / b.norm()) for a, b in zip(compiled(unseen), module(unseen), strict=True)]


@pytest.mark.parametrize("groups", [1, 16])
def test_channels_of_unequal_range_lose_far_less_than_with_plain_rounding(groups, tmp_path, monkeypatch):
    torch.manual_seed(0)
    first, second = nn.Conv2d(8, 16, 1, bias=False), nn.Conv2d(16, 16, 3, padding=1, groups=groups)
    ranges = torch.logspace(-1.5, 0, 16)
    first.weight.data *= ranges.view(-1, 1, 1, 1)
    second.weight.data /= ranges.view(groups, -1, 1, 1)
    module = Layers(first, nn.ReLU(), second)
    (careful,) = errors(module, tmp_path / "careful", monkeypatch)
    monkeypatch.setattr(rounding, "prepare_convolutions", lambda *_: None)
    (plain,) = errors(module, tmp_path / "plain", monkeypatch)
    assert careful < min(0.04, plain / 2)


def test_a_relu_survives_when_its_input_is_also_used(tmp_path, monkeypatch):
    torch.manual_seed(0)
    assert max(errors(TwiceRead(8, 16, 1), tmp_path, monkeypatch)) < 0.04


def test_a_dead_channel_keeps_its_bias_well_within_32_bits(tmp_path, monkeypatch):
    torch.manual_seed(0)
    layer = nn.Conv2d(8, 2, 3)
    layer.weight.data[0] *= 1e-9
    layer.bias.data[0] = 0.5
    assert max(errors(Layers(layer), tmp_path, monkeypatch)) < 0.04
    stored = map(onnx.numpy_helper.to_array, onnx.load(next(tmp_path.rglob("*.onnx"))).graph.initializer)
    assert 2**20 < max(abs(values).max() for values in stored if values.dtype == "int32") < 2**28


def test_feeding_bytes_as_they_are_changes_nothing(tmp_path, monkeypatch):
    def derived(cache):
        monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
        outputs = OnnxModule(backbone, (crops[0],), 1, [(crop,) for crop in crops])(crops[1])
        return outputs, {node.op_type for node in onnx.load(next(cache.rglob("*.onnx"))).graph.node}

    torch.manual_seed(0)
    backbone = Backbone(Layers(nn.Conv2d(3, 8, 3, padding=1), nn.ReLU())).eval().requires_grad_(False)
    crops = torch.randint(256, (3, 1, 32, 32, 3), dtype=torch.uint8)
    direct, operators = derived(tmp_path / "direct")
    monkeypatch.setattr(quantisation, "_feed_bytes_as_they_are", lambda _: None)
    indirect, more_operators = derived(tmp_path / "indirect")
    assert more_operators - operators == {"Cast", "Sub", "QuantizeLinear"}
    torch.testing.assert_close(direct, indirect, rtol=0, atol=0)
