"""Several targets' networks as one batch. The plain path batches as a GPU does, so a CPU can check it."""

from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from staging import START, moved, scene

from divtrack_ros import State, Tracker, images
from divtrack_ros.errors import NotStarted
from divtrack_ros.geometry import overlap
from divtrack_ros.runtime.batching import Batched, together


def doubler(batches):
    def double(values):
        batches.append(tuple(values.shape))
        return (2 * values,)

    return Batched(double, read_back=True)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(1, 2)), max_size=9))
def test_each_task_gets_its_own_answers_however_many_calls_it_makes(plans):
    network = doubler([])

    def task(number, calls, width):
        value = torch.full((1, width), number)
        for _ in range(calls):
            (value,) = network(value)
        return value.tolist()

    outcomes = together([partial(task, number, *plan) for number, plan in enumerate(plans)])
    assert outcomes == [[[number * 2**calls] * width] for number, (calls, width) in enumerate(plans)]


def test_like_calls_share_one_batch_of_a_power_of_two():
    network = doubler(batches := [])
    together([partial(network, torch.ones(1, width)) for width in (3, 3, 7, 3)])
    assert batches == [(4, 3), (1, 7)]


def test_a_failed_batch_is_raised_in_its_own_tasks_only():
    def task(network):
        try:
            return network(torch.ones(1))[0].item()
        except IndexError:
            return "failed"

    broken, sound = Batched(lambda values: (values[9],)), doubler([])
    assert together([partial(task, network) for network in (broken, sound, broken)]) == ["failed", 2, "failed"]
    assert not torch.is_inference_mode_enabled()


@pytest.mark.parametrize("name", ["det", "jonf"])
@pytest.mark.parametrize(
    "options",
    [
        {"device": "cpu", "fast": False},
        pytest.param({"device": "cuda"}, marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
    ],
    ids=["plain", "cuda"],
)
def test_every_path_tracks_targets_together_as_it_does_alone(name, options):
    def boxes(index):
        leaving = moved(START, 400, 150) if index < 7 else None  # only this one then searches
        return moved(START, 4 * index), moved(START, 250, -3 * index).grown(1.4), leaving

    loaded = Tracker(name, **options)
    alone, batched = ([loaded.spawn() for _ in range(3)] for _ in range(2))
    for tracker, box in zip(alone + batched, boxes(0) * 2, strict=True):
        tracker.init(scene(*boxes(0)), box)
    for frame in (scene(*boxes(index)) for index in range(1, 12)):
        expected, results = [tracker.update(frame) for tracker in alone], Tracker.update_all(batched, frame)
        assert [result.state for result in results] == [result.state for result in expected]
        assert overlap([result.box for result in results], [result.box for result in expected]).min() > 0.98
    assert [result.state for result in results] == [State.TRACKING, State.TRACKING, State.LOST]


def test_no_target_is_updated_if_one_has_not_started(tracker):
    twin = tracker.spawn()
    for each in (tracker, twin):
        each.init(scene(START), START)
    with pytest.raises(NotStarted):
        Tracker.update_all([tracker, tracker.spawn()], scene(None))
    assert tracker.update(scene(START)) == twin.update(scene(START))


def test_targets_share_one_look_at_the_frames_exposure(tracker, monkeypatch):
    trackers, exposure, calls = [tracker, tracker.spawn()], images._exposure, []
    for each in trackers:
        each.init(scene(START), START)
    monkeypatch.setattr(images, "_exposure", lambda image: calls.append(image) or exposure(image))
    assert [result.state for result in Tracker.update_all(trackers, scene(START))] == [State.TRACKING] * 2
    assert len(calls) == 1
