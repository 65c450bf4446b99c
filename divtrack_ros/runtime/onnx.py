"""Running a PyTorch module through ONNX Runtime on the CPU. The derived graph is cached on disk."""

from __future__ import annotations

import hashlib
import inspect
import logging
import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from divtrack_ros.files import cache_folder, write_whole

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import
import onnxruntime

onnxruntime.disable_telemetry_events()


class OnnxModule:
    """Called like the module that it was derived from.

    With `calibration` images the module must be fully convolutional: it then runs in 8 bits, on any image size.
    """

    def __init__(
        self,
        module: nn.Module,
        example: tuple[Tensor, ...],
        threads: int,
        calibration: Iterable[Tensor] | None = None,
    ) -> None:
        path = cache_folder() / f"{type(module).__name__}-{_fingerprint(module, example, calibration is None)}.onnx"
        if path.exists():
            graph = path.read_bytes()
        else:
            graph = _derive(module, example, calibration)
            with suppress(OSError):  # a read-only robot derives the graph at every start
                write_whole(path, graph)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # A spinning worker would take a core that the robot needs between frames.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._input_names = [entry.name for entry in self._session.get_inputs()]

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        feed = {name: value.numpy() for name, value in zip(self._input_names, inputs, strict=True)}
        return tuple(torch.from_numpy(output) for output in self._session.run(None, feed))


def _fingerprint(module: nn.Module, example: tuple[Tensor, ...], is_float: bool) -> str:
    """Changes with whatever the graph depends on: weights, input shapes, the networks' code and the runtime."""
    digest = hashlib.sha256(repr(([x.shape for x in example], is_float, onnxruntime.__version__)).encode())
    own_types = {type(part) for part in module.modules() if not type(part).__module__.startswith("torch.")}
    shared = {Path(__file__), *Path(__file__).parent.parent.glob("networks/*.py")}
    for source in sorted(shared | {Path(inspect.getfile(kind)) for kind in own_types}):
        digest.update(source.read_bytes())
    for value in module.state_dict().values():
        digest.update(value.numpy().tobytes())
    return digest.hexdigest()[:16]


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter and the quantiser give advice that is meant for whoever wrote the network."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)


def _derive(module: nn.Module, example: tuple[Tensor, ...], calibration: Iterable[Tensor] | None) -> bytes:
    with _quiet():
        program = torch.onnx.export(module, example, dynamo=True, verbose=False, opset_version=18)
        assert program is not None
        model = program.model_proto
        return bytes(model.SerializeToString()) if calibration is None else _quantise(model, calibration)


def _quantise(model: Any, calibration: Iterable[Tensor]) -> bytes:
    from onnxruntime import quantization

    del model.graph.value_info[:]
    for entry in (*model.graph.input, *model.graph.output):
        for axis in (0, 1, 2):
            entry.type.tensor_type.shape.dim[axis].dim_param = f"{entry.name}_{axis}"
    feeds = ({model.graph.input[0].name: batch.numpy()} for batch in calibration)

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
            per_channel=True,
            reduce_range=True,  # 7-bit weights: without VNNI, x86 sums pairs of 8-bit products into 16 bits
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
        return path.read_bytes()
