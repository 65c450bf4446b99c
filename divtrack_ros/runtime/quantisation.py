"""Turning the convolutions of an ONNX graph into 8-bit ones."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from torch import Tensor

from divtrack_ros.geometry import CROP_SIDE, TRAINING_SIDE
from divtrack_ros.images import Image
from divtrack_ros.textures import fallen_leaves

_SIDE = TRAINING_SIDE  # training and tracking cut the same pictures, and so round alike
Calibration = Iterable[tuple[Tensor, ...]]
"""Inputs that show the range of every layer. They are read only if the graph is not in the cache."""


def calibration_crops(side: int = CROP_SIDE) -> Iterator[Image]:
    random = np.random.default_rng(0)
    for saturation in np.linspace(0, 0.8, 6):
        # At this contrast and these magnifications every layer's range is close to its range on photographs.
        leaves = cv2.convertScaleAbs(fallen_leaves(random, _SIDE, _SIDE, saturation), alpha=0.75, beta=32)
        for part in (_SIDE, _SIDE // 2, _SIDE // 4):
            crop = cv2.resize(leaves[:part, :part], (_SIDE, _SIDE))[:side, :side].copy()
            crop[0, 0], crop[-1, -1] = 0, 255  # or shadows and highlights would fall outside the input's range
            yield crop


def _convolutions_and_their_tails(graph: Any) -> list[str]:
    """Arithmetic on coordinates and probabilities must stay in floats."""
    names, outputs = [], set[str]()
    readers = Counter([name for node in graph.node for name in node.input] + [entry.name for entry in graph.output])
    for node in graph.node:
        follows = node.op_type in ("Add", "Relu", "MaxPool") and not outputs.isdisjoint(node.input)
        # The quantiser drops a ReLU and clips its input instead, which it cannot do if something else reads that.
        if node.op_type == "Conv" or follows and (node.op_type != "Relu" or readers[node.input[0]] == 1):
            names.append(node.name)
            outputs.update(node.output)
    return names


def _feed_bytes_as_they_are(graph: Any) -> None:
    """A backbone makes floats of its input and centres them, only to have them rounded back to the same bytes."""
    from onnx import TensorProto
    from onnx.numpy_helper import to_array

    takes_bytes = graph.input[0].type.tensor_type.elem_type == TensorProto.UINT8
    if not takes_bytes or [node.op_type for node in graph.node[:4]] != ["Cast", "Sub", "Transpose", "QuantizeLinear"]:
        return
    cast, centre, transpose, rounding = graph.node[:4]
    constants = {tensor.name: to_array(tensor) for tensor in graph.initializer}
    if [constants[name] for name in rounding.input[1:]] == [1, constants[centre.input[1]]]:
        transpose.input[0], transpose.output[0] = cast.input[0], rounding.output[0]
        for node in (cast, centre, rounding):
            graph.node.remove(node)


def quantise(model: Any, calibration: Calibration) -> bytes:
    import onnx
    from onnxruntime import quantization

    from divtrack_ros.runtime.rounding import prepare_convolutions

    names = [entry.name for entry in model.graph.input]
    samples = [{name: value.numpy() for name, value in zip(names, inputs, strict=True)} for inputs in calibration]
    prepare_convolutions(model, samples)
    feeds = iter(samples)

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, Any] | None:
            return next(feeds, None)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        quantization.quantize_static(
            model,
            path,
            Reader(),
            quant_format=quantization.QuantFormat.QOperator,
            op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"],
            nodes_to_quantize=_convolutions_and_their_tails(model.graph),
            per_channel=True,
            reduce_range=True,  # 7-bit weights: without VNNI, x86 sums pairs of 8-bit products into 16 bits
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
        quantised = onnx.load(path)
    _feed_bytes_as_they_are(quantised.graph)
    return quantised.SerializeToString()
