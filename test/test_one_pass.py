"""The pass that a GPU runs for a whole frame, checked here on the plain path."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from staging import START, moved, scene

from divtrack_ros import State, Tracker
from divtrack_ros.geometry import CENTRED, overlap
from divtrack_ros.runtime.batching import Batched
from divtrack_ros.runtime.engine import Engine
from divtrack_ros.tracking.peaks import highest_peaks, highest_points


@pytest.fixture(scope="module")
def in_one_pass():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Engine, "bound_by_launches", True)
        return Tracker(device="cpu", fast=False)


def boxes(index):
    leaving = moved(START, 400, 150).grown(0.8) if index < 11 else None
    return moved(START, 4 * index)._replace(width=1.3 * START.width), moved(START, 250, -3 * index).grown(1.4), leaving


def started(loaded):
    trackers = [loaded.spawn() for _ in boxes(0)]
    for tracker, box in zip(trackers, boxes(0), strict=True):
        tracker.init(scene(*boxes(0)), box)
    return trackers


@given(arrays(np.float32, (3, 14, 14), elements=st.floats(-1, 2, width=32, allow_subnormal=False)))
def test_the_device_finds_the_highest_peak_where_the_cpu_does(maps):
    expected = [highest_peaks(scores, CENTRED, 0.2)[0][:2] for scores in maps]
    np.testing.assert_allclose(highest_points(torch.from_numpy(maps)), expected, atol=1e-3)


def test_one_pass_tracks_as_the_separate_networks_do(in_one_pass):
    batched, alone = started(in_one_pass), started(Tracker(device="cpu", fast=False))
    for index in range(1, 15):
        frame = scene(*boxes(index))
        expected, results = [tracker.update(frame) for tracker in alone], Tracker.update_all(batched, frame)
        slack = 1e-5 if index == 1 else 5e-3  # later crops follow the boxes, which magnifies their rounding
        assert overlap([result.box for result in results], [result.box for result in expected]).min() > 1 - slack
        assert [r.confidence for r in results] == pytest.approx([r.confidence for r in expected], abs=slack)
    assert [result.state for result in results] == [State.TRACKING, State.TRACKING, State.LOST]


def test_a_usual_frame_runs_one_network_before_its_result(in_one_pass, monkeypatch):
    tracker, events, outputs = started(in_one_pass)[0], [], Batched._outputs
    monkeypatch.setattr(Batched, "_outputs", lambda *arguments: events.append("network") or outputs(*arguments))
    for index in range(1, 6):
        events.clear()
        tracker.update(scene(boxes(index)[0]), lambda _: events.append("result"))
        assert events[:2] == ["network", "result"]


def test_the_pass_can_be_captured_as_a_graph(monkeypatch):
    """A capture allows no read-back and no tensor from the CPU. The meta device refuses both as well."""
    compiled, compile_ = [], Engine.compile
    monkeypatch.setattr(Engine, "bound_by_launches", True)
    monkeypatch.setattr(Engine, "compile", lambda *a, **options: compiled.append(a[1:3]) or compile_(*a, **options))
    Tracker("det-lite", device="cpu", fast=False)
    monkeypatch.delattr(torch, "tensor")
    for module, example in compiled:
        outputs = module.to("meta")(*(torch.cat([value, value]).to("meta") for value in example))
        assert {(output.device.type, len(output)) for output in outputs} == {("meta", 2)}
    assert any(example[0].dtype == torch.uint8 for _, example in compiled)
