"""Label files, metrics and trials."""

import types

import numpy as np
import pytest
from staging import START, moved, scene, write_sequence

from divtrack_ros.errors import InvalidData
from divtrack_ros.evaluation import trials
from divtrack_ros.evaluation.labels import parse_box, read_boxes
from divtrack_ros.evaluation.layouts import find_videos
from divtrack_ros.evaluation.metrics import Track, accuracy, honesty
from divtrack_ros.evaluation.replays import compare_replays, replay
from divtrack_ros.geometry import Box

CLEAN = [[10, 20.5, 30, 40], [np.nan] * 4, [11, 21, 31, 41]]


def track(truth, boxes, confidences=None, states=None):
    count = len(truth)
    confidences, states = np.array(confidences or [1.0] * count), np.array(states or [2] * count)
    return Track("", np.array(truth, float), np.array(boxes, float), confidences, states, np.zeros(count - 1))


@pytest.mark.parametrize(
    "text",
    [
        "10,20.5,30,40\nNaN,NaN,NaN,NaN\n11,21,31,41\n",
        "\ufeff10\t20.5\t30\t40\r\nnan\tnan\tnan\tnan\r\n\r\n11\t21\t31\t41",
        "Run 3 of 2024\n\nX;Y;W;H\n10;20,5;30;40\n0;0;0;0\n11;21;31;41;\n;;;\n",
        "  10  20,5 30 40\n# hidden\nNA NA NA NA\n11 21 31 41\n",
        '"10","20,5","30","40"\nNaN\n[11, 21, 31, 41]\n',
        "frame,Height,Width,Top,Left,note\n0,40,30,20.5,10,start\n1,,,,,gone\n2,41,31,21,11,\n",
        "xmin,ymin,xmax,ymax\npx,px,-,-\n10,20.5,40,60.5\nnan,nan,nan,nan\n11,21,42,62\n",
    ],
)
def test_labels_as_people_save_them_read_alike(tmp_path, text):
    (tmp_path / "labels.txt").write_bytes(text.encode())
    np.testing.assert_array_equal(read_boxes(tmp_path / "labels.txt"), CLEAN)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"1,2,3,4\n1,2,3\n", "line 2.*3 fields"),
        (b"0,1,2,3,4\n", "line 1.*5 fields"),
        (b"1,2,x,4\n", "line 1.*not a number"),
        (b"#DIV/0!,2,3,4\n1,2,3,4\n", "line 1.*not a number"),
        (b"title\n", "no boxes"),
        ("1,2,3,4".encode("utf-16"), "UTF-8"),
    ],
)
def test_unclear_labels_are_refused_by_line(tmp_path, content, reason):
    (tmp_path / "labels.txt").write_bytes(content)
    with pytest.raises(InvalidData, match=reason):
        read_boxes(tmp_path / "labels.txt")


@pytest.mark.parametrize("text", ["1,2.5,3,4", "1 2.5 3 4", "(1, 2.5, 3, 4)", "1;2,5;3;4"])
def test_a_typed_box(text):
    assert parse_box(text) == (1, 2.5, 3, 4)


def test_labels_must_match_the_frames(tmp_path):
    write_sequence(tmp_path / "clip", length=4)
    (tmp_path / "clip" / "groundtruth_rect.txt").write_text("1,2,30,40\n" * 3)
    with pytest.raises(InvalidData, match="4 frames but 3 labels"):
        list(find_videos(tmp_path)[0].frames())


def test_metrics_equal_the_got10k_toolkits():
    pytest.importorskip("got10k")
    from got10k.experiments import ExperimentGOT10k, ExperimentOTB
    from got10k.utils.metrics import center_error, rect_iou

    random = np.random.default_rng(0)
    truths = [random.uniform(20, 90, (length, 4)) for length in (50, 120)]
    tracks = [track(truth, truth + random.normal(0, 9, truth.shape).clip(-19, None)) for truth in truths]
    ours, bins = accuracy(tracks), types.SimpleNamespace(nbins_iou=21, nbins_ce=51)
    curves = [
        ExperimentOTB._calc_curves(bins, rect_iou(t.boxes, t.truth), center_error(t.boxes, t.truth)) for t in tracks
    ]
    pooled = np.concatenate([rect_iou(t.boxes[1:], t.truth[1:]) for t in tracks])
    ao, sr, *_ = ExperimentGOT10k._evaluate(bins, pooled, np.ones(1))
    expected = [
        np.mean([success for success, _ in curves]),
        np.mean([precision[20] for _, precision in curves]),
        ao,
        sr,
    ]
    assert [ours[name] / 100 for name in ("auc", "precision", "ao", "sr50")] == pytest.approx(expected)


def test_metrics_of_a_worked_example():
    box, near, far = (0, 0, 100, 10), (15, 0, 100, 10), (0, 3, 100, 1)
    example = track(
        [box, box, box, [np.nan] * 4, [np.nan] * 4],
        [box, near, (0, 30, 9, 9), far, far],
        [1, 0.9, 0.9, 0.9, 0],
        [2, 2, 2, 2, 0],
    )
    assert accuracy([example])["normalised_precision"] == pytest.approx(200 / 3)
    assert accuracy([example])["off_target"] == pytest.approx(100 / 3)
    assert honesty([example]) == pytest.approx(
        {
            "tracking_when_right": 100,
            "tracking_when_absent": 50,
            "off_target_when_tracking": 200 / 3,
            "calibration_error": 75 * (0.9 - 1 / 3),
        }
    )


@pytest.mark.parametrize("kind", trials.KINDS)
def test_a_trial_hides_the_target_and_labels_its_return(kind):
    boxes = [moved(START, index) for index in range(trials.BEFORE + trials.GONE + trials.AFTER)]
    trial = trials.make_trial("clip", kind, [scene(box) for box in boxes], np.array(boxes), scene())
    hidden = trials.BEFORE + trials.GONE - 1
    orange = [np.argwhere((frame[..., 2] > 230) & (frame[..., 0] < 50)) for frame in trial.frames]
    assert len(orange[hidden]) == 0
    assert np.isnan(trial.truth[hidden]).all()
    left, top, width, height = trial.truth[hidden + 1]
    assert orange[hidden + 1].mean(0) == pytest.approx((top + height / 2, left + width / 2), abs=8)
    assert np.hypot(left - START.left, top - START.top) > 100


@pytest.mark.parametrize(("number", "start"), [(0, 0), (1, 0), (2, 2), (5, 3), (6, 0)])
def test_a_replay_starts_on_a_label_and_its_labels_stay_on_the_target(number, start, tmp_path):
    write_sequence(tmp_path / "clip", length=5)
    (video,) = find_videos(tmp_path)
    video.boxes[1] = np.nan
    frames, truth = replay(video, number)
    frames, originals = list(frames), list(video.frames())
    assert len(frames) == len(truth) == 5 - start
    target = originals[start][Box(*video.boxes[start]).pixels()]
    np.testing.assert_array_equal(frames[0][Box(*truth[0]).pixels()], target[:, ::-1] if number % 2 else target)


def test_replays_are_compared_pair_by_pair():
    found, missed = (track([START] * 2, [box] * 2) for box in (START, moved(START, 200)))
    rows = compare_replays({"a": [[found], [missed]], "same": [[found], [missed]], "steady": [[found], [found]]})
    best = accuracy([found])["auc"]
    assert (rows["same"]["gain"], rows["same"]["gain_error"], rows["same"]["off_target"]) == (0, 0, 50)
    assert [rows["steady"][key] for key in ("auc", "deviation", "gain", "gain_error")] == pytest.approx(
        [best, 0, best / 2, best / 2]
    )
