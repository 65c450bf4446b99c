"""Running a PyTorch module through ONNX Runtime on the CPU. The derived graph is cached on disk."""

from __future__ import annotations

import hashlib
import inspect
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch
from torch import Tensor, nn

from divtrack_ros.files import cache_folder, write_whole
from divtrack_ros.runtime.quantisation import Calibration, quantise

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import
import onnxruntime

onnxruntime.disable_telemetry_events()
# One arena for all graphs: they run one after another, and each would keep its own peak.
onnxruntime.create_and_register_allocator(
    onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    ),
    onnxruntime.OrtArenaCfg({}),
)


class OnnxModule:
    """Called like the module that it was derived from.

    With `calibration` its convolutions run in 8 bits. A fully convolutional module can take images of `any_size`.
    """

    def __init__(
        self,
        module: nn.Module,
        example: tuple[Tensor, ...],
        threads: int,
        calibration: Calibration | None = None,
        any_size: bool = False,
    ) -> None:
        form = ([value.shape for value in example], calibration is None, any_size)
        path = cache_folder() / f"{type(module).__name__}-{_fingerprint(module, form)}.onnx"
        graph: Path | bytes = path  # a session keeps a copy of bytes that it is given
        if not path.exists():
            graph = _derive(module, example, calibration, any_size)
            with suppress(OSError):  # a read-only robot derives the graph at every start
                write_whole(path, graph)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # A spinning worker would take a core that the robot needs between frames.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.enable_mem_pattern = False  # it would set aside a second block for a graph's second run
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._input_names = [entry.name for entry in self._session.get_inputs()]

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        feed = {name: value.numpy() for name, value in zip(self._input_names, inputs, strict=True)}
        return tuple(torch.from_numpy(output) for output in self._session.run(None, feed))


def _fingerprint(module: nn.Module, form: object) -> str:
    """Changes with whatever the graph depends on: weights, input shapes, the networks' code and the runtime."""
    digest = hashlib.sha256(repr((form, onnxruntime.__version__)).encode())
    own_types = {type(part) for part in module.modules() if not type(part).__module__.startswith("torch.")}
    package = Path(__file__).parent.parent
    shared = {*package.glob("runtime/*.py"), *package.glob("networks/*.py")}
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


def _derive(module: nn.Module, example: tuple[Tensor, ...], calibration: Calibration | None, any_size: bool) -> bytes:
    with _quiet():
        # The quantiser needs constants folded, which PyTorch 2.6 does only when asked.
        program = torch.onnx.export(module, example, dynamo=True, optimize=True, verbose=False, opset_version=18)
        assert program is not None
        model = program.model_proto
        if any_size:
            del model.graph.value_info[:]
            for entry in (*model.graph.input, *model.graph.output):
                for axis in (0, 1, 2):
                    entry.type.tensor_type.shape.dim[axis].dim_param = f"{entry.name}_{axis}"
        return bytes(model.SerializeToString()) if calibration is None else quantise(model, calibration)
