"""Benchmarks in their published layouts, their servers' files, and vot-toolkit's protocol."""

import subprocess
import sys
import zipfile

import cv2
import numpy as np
import pytest
from staging import START, moved, scene

from divtrack_ros.cli.main import main
from divtrack_ros.errors import InvalidData
from divtrack_ros.evaluation.layouts import find_videos
from divtrack_ros.geometry import overlap
from divtrack_ros.training.datasets import find_data

BOXES = [moved(START, 6 * index) for index in range(12)]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def images(folder, count=4, name="{:04}.jpg"):
    folder.mkdir(parents=True)
    for index in range(count):
        cv2.imwrite(str(folder / name.format(index)), scene(BOXES[index]))


def labels(path, boxes=BOXES[:4]):
    write(path, "".join(",".join(map(str, box)) + "\n" for box in boxes))


def shows_its_boxes(video):
    pairs = zip(video.frames(), video.boxes, strict=True)
    return all(cv2.absdiff(frame, scene(START._make(box))).max() < 150 for frame, box in pairs)


def test_otb_with_two_targets_and_with_unlabelled_frames(tmp_path):
    images(tmp_path / "Jogging/img")
    labels(tmp_path / "Jogging/groundtruth_rect.1.txt", [])
    labels(tmp_path / "Jogging/groundtruth_rect.2.txt")
    (tmp_path / "David/img").mkdir(parents=True)
    for number in range(1, 771):
        cv2.imwrite(str(tmp_path / f"David/img/{number:04}.png"), np.full((8, 8), number // 300, np.uint8))
    labels(tmp_path / "David/groundtruth_rect.txt", [START] * 471)
    david, jogging = find_videos(tmp_path)
    assert [frame.max() for frame in david.frames()] == [1] * 300 + [2] * 171
    assert jogging.name == "Jogging.2"
    assert shows_its_boxes(jogging)


def test_uav123_cuts_its_videos_where_its_list_says(tmp_path):
    images(tmp_path / "data_seq/UAV123/car1", 10)
    labels(tmp_path / "anno/UAV123/car1_2.txt", BOXES[5:8])
    with pytest.raises(InvalidData, match=r"configSeqs\.m is needed"):
        find_videos(tmp_path)
    entry = r"struct('name','car1_2','path','.\data_seq\UAV123\car1\','startFrame',6,'endFrame',8,'nz',6),..."
    write(tmp_path / "configSeqs.m", entry)
    assert shows_its_boxes(*find_videos(tmp_path))


def test_nfs_thins_its_240_hz_labels(tmp_path):
    images(tmp_path / "ball/30/ball")
    rows = [f'0 {" ".join(map(str, BOXES[frame // 8].corners))} {frame} 0 0 1 "ball"' for frame in range(33)]
    write(tmp_path / "ball/30/ball.txt", "\n".join(rows))
    assert shows_its_boxes(*find_videos(tmp_path))


def test_no_benchmarks_test_videos_are_trained_on(tmp_path):
    for name in ("cat/cat-1", "cat/cat-2"):
        images(tmp_path / "lasot" / name / "img")
        labels(tmp_path / "lasot" / name / "groundtruth.txt")
    write(tmp_path / "lasot/testing_set.txt", "cat-1\n")
    for name in ("train/GOT-10k_Train_000001", "val/GOT-10k_Val_000001"):
        images(tmp_path / "got" / name)
        labels(tmp_path / "got" / name / "groundtruth.txt")
    for chunk, name, boxes in (("TRAIN_0", "a_0", BOXES[:4]), ("TEST", "b_0", BOXES[:1])):
        images(tmp_path / "net" / chunk / "frames" / name, name="{}.jpg")
        labels(tmp_path / "net" / chunk / "anno" / f"{name}.txt", boxes)
    assert {video.name for video in find_data([tmp_path]).videos} == {"cat-2", "GOT-10k_Train_000001", "a_0"}
    assert [video.name for video in find_videos(tmp_path / "lasot")] == ["cat-1"]


def test_imagenet_vid_follows_each_track(tmp_path):
    images(tmp_path / "Data/VID/train/a/clip", name="{:06}.JPEG")
    for index, box in enumerate(BOXES[:4]):
        left, top, right, bottom = box.corners
        corners = f"<xmin>{left + 1}</xmin><ymin>{top + 1}</ymin><xmax>{right}</xmax><ymax>{bottom}</ymax>"
        entry = f"<object><trackid>3</trackid><bndbox>{corners}</bndbox></object>" * (index != 1)
        write(tmp_path / f"Annotations/VID/train/a/clip/{index:06}.xml", f"<annotation>{entry}</annotation>")
    (video,) = find_data([tmp_path]).videos
    assert [video.read(index)[1] for index in range(video.length)] == [BOXES[0], None, *BOXES[2:4]]


def test_videos_with_hidden_labels_give_their_servers_files(tmp_path):
    name = "GOT-10k_Test_000001"
    images(tmp_path / "sets/test" / name)
    labels(tmp_path / "sets/test" / name / "groundtruth.txt", BOXES[:1])
    images(tmp_path / "sets/TEST/frames/b_0", 12, "{}.jpg")
    labels(tmp_path / "sets/TEST/anno/b_0.txt", BOXES[:1])
    assert main(["eval", str(tmp_path / "sets"), "--output", str(tmp_path)]) == 0
    with zipfile.ZipFile(tmp_path / "det-got10k.zip") as got, zipfile.ZipFile(tmp_path / "det-trackingnet.zip") as net:
        assert overlap(np.loadtxt(got.open(f"{name}/{name}_001.txt"), delimiter=","), BOXES[:4]).min() > 0.8
        assert (np.loadtxt(got.open(f"{name}/{name}_time.txt")) > 0).tolist() == [True] * 4
        assert overlap(np.loadtxt(net.open("b_0.txt"), delimiter=","), BOXES).min() > 0.8


def test_vot_toolkits_client_can_drive_the_tracker(tmp_path):
    trax = pytest.importorskip("trax")
    from trax.client import Client

    images(tmp_path / "clip")
    first, *others = ({"color": trax.FileImage.create(str(path))} for path in sorted((tmp_path / "clip").iterdir()))
    command = [sys.executable, "-m", "divtrack_ros.cli", "vot"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        client = Client((process.stdin.fileno(), process.stdout.fileno()), log=lambda _: None)
        client.initialize(first, [(trax.Rectangle.create(*START), {})], {})
        answers = [client.frame(frame, {}, [])[0][0] for frame in others]
        client.quit()
    assert process.returncode == 0
    assert overlap([region.bounds() for region, _ in answers], BOXES[1:4]).min() > 0.8
    assert all(float(details["confidence"]) > 0.7 for _, details in answers)
