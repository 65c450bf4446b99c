"""Preparing an ONNX graph's convolutions to lose less in 8 bits. In floats it computes nearly what it did before."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor
from torch.nn.functional import unfold

_LEVELS = 64  # on each side of zero: the quantiser's grid for 7-bit weights
_LEAST_RANGE = 0.02  # of the widest channel's; a channel that calibration hardly excited may yet be in use
_LEAST_SWING = 1e-4  # of a channel's bias, which is then under 2**28 steps
_SAMPLED_SIDE = 16


class _Convolution:
    def __init__(self, node: Any, stored: dict[str, Any]) -> None:
        self.node, self._stored = node, [stored[name] for name in node.input[1:]]
        self.weight, *bias = (torch.tensor(numpy_helper.to_array(value)) for value in self._stored)
        self.bias = bias[0] if bias else torch.zeros(len(self.weight))
        self.options = {entry.name: onnx.helper.get_attribute_value(entry) for entry in node.attribute}
        self.groups: int = self.options["group"]

    def store(self) -> None:
        for stored, value in zip(self._stored, (self.weight, self.bias), strict=False):
            stored.CopyFrom(numpy_helper.from_array(value.numpy(), stored.name))


def _even_out(producer: _Convolution, consumer: _Convolution, between: Tensor) -> None:
    """All channels share one 8-bit scale, so narrow ones are stretched, and the next layer's weights undo that."""
    ranges = between.abs().amax((0, 2, 3))
    scales = (ranges / ranges.max()).clamp(min=_LEAST_RANGE).sqrt()
    producer.weight /= scales[:, None, None, None]
    producer.bias /= scales
    between /= scales[:, None, None]
    grouped = consumer.weight.unflatten(0, (consumer.groups, -1))
    grouped *= scales.view(consumer.groups, 1, -1, 1, 1)


def _keep_bias_in_range(layer: _Convolution, inputs: Tensor) -> None:
    """A bias is counted in steps of its channel's weights, and a dead channel's are so fine that 32 bits overflow.

    That crashes ONNX Runtime 1.23, the last for Humble's Python. One weight that is too small to matter widens them.
    """
    least = _LEAST_SWING * layer.bias.abs() / inputs.abs().max()
    is_dead = layer.weight.abs().amax((1, 2, 3)) < least
    layer.weight[is_dead, 0, 0, 0] = least[is_dead]


def _round(layer: _Convolution, inputs: Tensor) -> None:
    """Round the weights one by one, and let those that remain make up for each error (Frantar et al., GPTQ)."""
    stride = max(inputs.shape[-1] // _SAMPLED_SIDE, 1)
    patches = unfold(inputs, layer.weight.shape[2:], layer.options["dilations"], layer.options["pads"][:2], stride)
    patches = patches.transpose(0, 1).flatten(1).unflatten(0, (layer.groups, -1))
    mean = patches.mean(2, keepdim=True)
    patches -= mean
    covariance = patches @ patches.mT / patches.shape[2]
    variance = covariance.diagonal(dim1=1, dim2=2)
    variance += 0.05 * variance + 0.01 * variance.mean(1, keepdim=True) + 1e-9
    spread = torch.linalg.cholesky(torch.cholesky_inverse(torch.linalg.cholesky(covariance)), upper=True)

    exact = layer.weight.flatten(1).unflatten(0, (layer.groups, -1))
    step = exact.abs().amax(2, keepdim=True).clamp(min=1e-12) / _LEVELS
    start = (exact / step).mT.contiguous()
    levels, is_largest = start.clone(), start.abs() > _LEVELS - 1e-3
    for index in range(levels.shape[1]):
        # The largest weight stays, because the quantiser takes its grid from it.
        rounded = torch.where(is_largest[:, index], start[:, index], levels[:, index].round().clamp(-_LEVELS, _LEVELS))
        error = (levels[:, index] - rounded) / spread[:, index, index, None]
        levels[:, index:].baddbmm_(spread[:, index, index:, None], error[:, None], alpha=-1)
    layer.bias += ((exact - levels.mT * step) @ mean).flatten()
    layer.weight = (levels.mT * step).reshape(layer.weight.shape)


def _layer_inputs(model: Any, names: list[str], feeds: list[dict[str, Any]]) -> dict[str, Tensor]:
    import onnxruntime

    probed = onnx.ModelProto()
    probed.CopyFrom(model)
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = onnxruntime.InferenceSession(probed.SerializeToString(), providers=["CPUExecutionProvider"])
    runs = zip(*(map(torch.from_numpy, session.run(names, feed)) for feed in feeds), strict=True)
    return dict(zip(names, map(torch.cat, runs), strict=True))


def prepare_convolutions(model: Any, feeds: list[dict[str, Any]]) -> None:
    graph = model.graph
    stored = {value.name: value for value in graph.initializer}
    layers = [_Convolution(node, stored) for node in graph.node if node.op_type == "Conv"]
    inputs = _layer_inputs(model, sorted({layer.node.input[0] for layer in layers}), feeds)
    readers = defaultdict(list, {entry.name: [None] for entry in graph.output})
    for node in graph.node:
        for name in node.input:
            readers[name].append(node)
    by_input = {layer.node.input[0]: layer for layer in layers}
    for layer in layers:
        name = layer.node.output[0]
        if [reader and reader.op_type for reader in readers[name]] == ["Relu"]:
            name = readers[name][0].output[0]
        if name in by_input and len(readers[name]) == 1:
            _even_out(layer, by_input[name], inputs[name])
    for layer in layers:
        _keep_bias_in_range(layer, inputs[layer.node.input[0]])
        _round(layer, inputs[layer.node.input[0]])
        layer.store()
