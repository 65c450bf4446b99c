"""Choosing between the target and a look-alike, and owning up to a close choice."""

import cv2
import numpy as np
import pytest
import torch
from staging import ORANGE, START, cached_rover, moved, scene

from divtrack_ros import State
from divtrack_ros.config import TrackerSettings
from divtrack_ros.geometry import overlap
from divtrack_ros.images import Picture
from divtrack_ros.scene import place
from divtrack_ros.tracking.candidates import Expectation
from divtrack_ros.tracking.confidence import Habits, Signs
from divtrack_ros.tracking.doubt import Doubt
from divtrack_ros.tracking.networks import Networks
from divtrack_ros.tracking.search import Searcher

DEFAULTS = TrackerSettings(device="cpu")
ALONE = Signs(0.8, 3.0, 3.0, np.ones(1), rival=0.1, contest=0.1, disagreement=0.1, jump=0.05)


def doubt_after(*stretches):
    doubt = Doubt()
    for frames, signs in stretches:
        for _ in range(frames):
            doubt.note_seen(signs, visibility=1.0)
    return doubt


def test_close_choices_give_uncertain_until_time_passes_or_the_first_frame_vouches():
    crossing = (5, ALONE._replace(contest=0.9))
    fresh = doubt_after(crossing, (30, ALONE))
    assert DEFAULTS.lost_confidence < fresh.ceiling(ALONE) < DEFAULTS.tracking_confidence
    assert fresh.ceiling(ALONE._replace(first_presence=8.0)) > DEFAULTS.tracking_confidence
    assert doubt_after(crossing, (451, ALONE)).ceiling(ALONE) == Doubt().ceiling(ALONE) > 0.9


@pytest.mark.parametrize("gap", [75, 100])
def test_a_twin_that_keeps_its_distance_casts_no_doubt(tracker, gap):
    path = [moved(START, 2 * index) for index in range(30)]
    first, *frames = (scene(box, moved(box, gap), colours=(ORANGE, ORANGE)) for box in path)
    tracker.init(first, START)
    results = list(map(tracker.update, frames))
    assert {result.state for result in results} == {State.TRACKING}
    assert overlap([result.box for result in results], path[1:]).min() > 0.7


def test_a_target_that_turns_round_is_not_left_for_a_twin_that_still_looks_like_the_first_frame(tracker):
    twin = moved(START, 85)
    upright, turned = (scene(box, twin, colours=(ORANGE, ORANGE)) for box in (START, None))
    place(turned, cv2.flip(cached_rover(ORANGE), -1), START)
    tracker.init(upright, START)
    boxes = [tracker.update(frame).box for frame in [upright] * 8 + [turned] * 5]
    assert overlap(boxes, START).min() > 0.3


def test_the_first_frame_cannot_vouch_for_what_the_heads_all_but_reject():
    habits, recognised = Habits(ALONE.colours, presence=5.0), ALONE._replace(presence=8.0, first_presence=8.0)
    assert habits.visibility(recognised._replace(score=0.5)) > 0.9
    assert DEFAULTS.lost_confidence < habits.visibility(recognised._replace(score=0.3)) < DEFAULTS.tracking_confidence


@torch.inference_mode()
def test_while_the_choice_is_open_the_first_frame_overrules_a_model_that_learned_a_passer_by():
    searcher = Searcher(Networks(DEFAULTS), DEFAULTS, Picture(scene(START)), START)
    passer_by = moved(START, 85)

    def picture(target):
        image = cv2.circle(scene(target), tuple(map(round, passer_by.centre)), 30, ORANGE, -1)
        return Picture(cv2.circle(image, tuple(map(round, passer_by.centre)), 14, (30, 30, 30), -1))

    for _ in range(3):
        searcher.correct(picture(None), passer_by)
    both = picture(START)
    settled, unsettled = (searcher.look(both, passer_by, Expectation(passer_by, unsettled=n)) for n in (0, 1))
    assert overlap(settled.box, passer_by) > 0.7
    assert settled.look_alikes
    assert overlap(unsettled.box, START) > 0.7
    assert not unsettled.look_alikes
