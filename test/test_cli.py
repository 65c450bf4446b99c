"""The `divtrack` command."""

import csv
import json
import os
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pytest
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from staging import START, image_fields, moved, scene, write_sequence

from divtrack_ros.cli.main import main
from divtrack_ros.geometry import overlap

BOX = "100,200,64,64"
COMMAND = [sys.executable, "-m", "divtrack_ros.cli"]


def run(*arguments):
    return main([str(argument) for argument in arguments])


def read_rows(text):
    rows = list(csv.DictReader(text.splitlines()))
    return rows, [[float(row[name]) for name in ("left", "top", "width", "height")] for row in rows]


def test_track_writes_a_csv_and_a_video(tmp_path):
    truth = write_sequence(tmp_path / "clip")
    output, video = tmp_path / "out.csv", tmp_path / "out.mp4"
    assert run("track", tmp_path / "clip/video.mp4", "--box", BOX, "--output", output, "--video", video) == 0
    assert output.read_text().splitlines()[:2] == [
        "frame,id,left,top,width,height,confidence,state",
        "0,1,100.00,200.00,64.00,64.00,1.000,TRACKING",
    ]
    assert overlap(read_rows(output.read_text())[1], truth).min() > 0.75
    assert cv2.VideoCapture(str(video)).get(cv2.CAP_PROP_FRAME_COUNT) == len(truth)


def test_track_takes_a_folder_in_human_order_several_boxes_and_a_start(tmp_path, capsys):
    paths = [[moved(START, 8 * index), moved(START, 400, -8 * index)] for index in range(12)]
    for index, boxes in enumerate(paths):
        cv2.imwrite(
            str(tmp_path / f"{'Frame' if index % 2 else 'frame'}{index}.{'PNG' if index % 3 else 'jpg'}"), scene(*boxes)
        )
    (tmp_path / "._frame0.jpg").write_text("left by macOS")
    assert run("track", tmp_path, "--start", 2, "--box", "116 200 64 64", "--box", "500,184,64,64") == 0
    rows, boxes = read_rows(capsys.readouterr().out)
    assert [(row["frame"], row["id"]) for row in rows] == [(str(n), id_) for n in range(2, 12) for id_ in "12"]
    assert overlap(boxes, np.reshape(paths[2:], (-1, 4))).min() > 0.75


def write_recording(path, storage, topics, compression=CompressionMode.NONE):
    store = get_typestore(Stores.ROS2_JAZZY)
    writer = Writer(path, version=9, storage_plugin=storage)
    if compression is not CompressionMode.NONE:
        writer.set_compression(compression, CompressionFormat.ZSTD)
    with writer:
        for topic in topics:
            kind = f"sensor_msgs/msg/{'CompressedImage' if topic.endswith('compressed') else 'Image'}"
            connection = writer.add_connection(topic, kind, typestore=store)
            for index in range(6):
                image = scene(moved(START, 5 * index))
                jpeg = {"format": "jpeg", "data": cv2.imencode(".jpg", image)[1].tobytes()}
                fields = jpeg if topic.endswith("compressed") else image_fields(image, "yuv422_yuy2", padding=8)
                header = store.types["std_msgs/msg/Header"](store.types["builtin_interfaces/msg/Time"](index, 0), "")
                message = store.types[kind](header=header, **fields | {"data": np.frombuffer(fields["data"], np.uint8)})
                writer.write(connection, index * 10**8, store.serialize_cdr(message, kind))


@pytest.mark.parametrize(
    ("storage", "topic", "compression", "inner"),
    [
        (StoragePlugin.MCAP, "/image", CompressionMode.NONE, "bag.mcap"),
        (StoragePlugin.MCAP, "/image/compressed", CompressionMode.STORAGE, ""),
        (StoragePlugin.SQLITE3, "/image", CompressionMode.FILE, ""),
        (StoragePlugin.SQLITE3, "/image/compressed", CompressionMode.NONE, "bag.db3"),
    ],
)
def test_track_reads_recordings(tmp_path, capsys, storage, topic, compression, inner):
    write_recording(tmp_path / "bag", storage, [topic], compression)
    assert run("track", tmp_path / "bag" / inner, "--box", BOX) == 0
    assert overlap(read_rows(capsys.readouterr().out)[1], [moved(START, 5 * index) for index in range(6)]).min() > 0.75


def test_a_recording_with_two_cameras_needs_a_topic(tmp_path, capsys):
    write_recording(tmp_path / "bag", StoragePlugin.MCAP, ["/left", "/right"])
    assert run("track", tmp_path / "bag", "--box", BOX) == 1
    assert "--topic: /left, /right" in capsys.readouterr().err
    assert run("track", tmp_path / "bag", "--box", BOX, "--topic", "right") == 0
    assert len(read_rows(capsys.readouterr().out)[0]) == 6


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["nothing.mp4", "--box", BOX], "does not exist"),
        (["clip/groundtruth_rect.txt", "--box", BOX], "not a readable video"),
        (["broken.mcap", "--box", BOX], "cannot read the recording"),
        (["clip/video.mp4", "--box", "1,2,3"], "3 fields"),
        (["clip/video.mp4", "--box", "900,900,9,9", "--output", "old.csv"], "outside the 640x480"),
        (["clip/video.mp4", "--box", BOX, "--start", 99], "ends before frame 99"),
        (["clip/video.mp4", "--box", BOX, "--set", "size_rat=0.5"], "did you mean 'size_rate'"),
        (["clip/video.mp4", "--box", BOX, "--video", "link.mp4"], "is an input"),
        (["clip/video.mp4", "--box", BOX, "--output", "clip/../clip/video.mp4"], "is an input"),
        (["clip/video.mp4", "--box", BOX, "--output", "old.csv", "--video", "no/folder.mp4"], "cannot write a video"),
    ],
)
def test_a_mistake_is_named_and_loses_no_file(tmp_path, monkeypatch, capsys, arguments, reason):
    monkeypatch.chdir(tmp_path)
    write_sequence(tmp_path / "clip", length=3)
    (tmp_path / "link.mp4").symlink_to("clip/video.mp4")
    for name in ("old.csv", "broken.mcap"):
        (tmp_path / name).write_text("precious")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert run("track", *arguments) == 1
    assert reason in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_an_interrupted_run_keeps_its_rows(tmp_path):
    cv2.imwrite(str(tmp_path / "0.jpg"), scene(START))
    for index in range(1, 3000):
        (tmp_path / f"{index}.jpg").symlink_to("0.jpg")
    output = tmp_path / "out.csv"
    command = [*COMMAND, "track", tmp_path, "--box", BOX, "--output", output]
    # A shell's background jobs ignore SIGINT, and pass that on.
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        while process.poll() is None and not (output.exists() and output.stat().st_size > 500):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
    rows, _ = read_rows(output.read_text())
    assert process.returncode == 130
    assert len(rows) > 5
    assert rows[-1]["state"] == "TRACKING"


def test_eval_scores_every_video_beside_a_peer(tmp_path, capsys):
    write_sequence(tmp_path / "videos/slow", length=8)
    write_sequence(tmp_path / "videos/long", length=60, step=2)
    arguments = ["eval", tmp_path / "videos", "--output", tmp_path / "report"]
    assert run(*arguments, "--tracker", "det", "--tracker", "csrt", "--replays", 2) == 0
    scores = json.loads((tmp_path / "report/scores.json").read_text())
    assert scores["replays"]["det"]["auc"] > 80
    assert scores["replays"]["det"]["deviation"] > 0
    assert list(scores["det"]) == list(scores["csrt"]) == ["long", "slow"]
    assert scores["overall"]["det"]["auc"] > 80
    assert f"{scores['overall']['csrt']['auc']:.1f}" in capsys.readouterr().out
    assert all(cv2.imread(str(tmp_path / f"report/{name}.png")) is not None for name in ("success", "precision"))
    assert run(*arguments, "--trials") == 0
    assert json.loads((tmp_path / "report/scores.json").read_text())["det, trials"]["all"]["recovered"] >= 75


def test_eval_gives_the_same_scores_and_errors_with_any_number_of_workers(tmp_path, capsys):
    for name, length in (("a", 9), ("b", 4), ("c", 6)):
        write_sequence(tmp_path / "videos" / name, length=length)
    arguments, scores = ["eval", tmp_path / "videos", "--output", tmp_path, "--device", "cpu", "--workers"], []
    for workers in (1, 2):
        assert run(*arguments, workers) == 0
        rows = json.loads((tmp_path / "scores.json").read_text())["det"]
        scores.append([(name, row | {"ms": 0}) for name, row in rows.items()])
    assert scores[0] == scores[1]
    (tmp_path / "videos/b/groundtruth_rect.txt").write_text(f"{BOX}\n" * 3)
    capsys.readouterr()
    assert run(*arguments, 2) == 1
    assert capsys.readouterr().err.startswith("divtrack eval: b has 4 frames but 3 labels")


class Mirror(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        for name, value in {"X-Repo-Commit": "a" * 40, "ETag": "b" * 40, "Content-Length": "7"}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"weights")


def test_a_mirror_delivers_however_long_the_user_would_wait(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as mirror:
        threading.Thread(target=mirror.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{mirror.server_port}", "HF_HOME": str(tmp_path / "hub")}
        hub["XDG_CACHE_HOME"] = str(tmp_path)
        command = [*COMMAND, "download", "--tracker", "det", "--to", tmp_path]
        subprocess.run(command, env=os.environ | hub | {"HF_HUB_ETAG_TIMEOUT": "1500000000"}, check=False)
        mirror.shutdown()
    assert (tmp_path / "resnet18.safetensors").read_bytes() == b"weights"


@pytest.fixture
def offline(tmp_path):
    return os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub"), "XDG_CACHE_HOME": str(tmp_path)}


def test_a_backbone_in_the_cache_is_handed_on_without_the_hub(tmp_path, offline):
    (tmp_path / "divtrack").mkdir()
    (tmp_path / "divtrack/resnet18.safetensors").write_bytes(b"weights")
    subprocess.run([*COMMAND, "download", "--tracker", "det", "--to", tmp_path / "carried"], env=offline, check=True)
    assert (tmp_path / "carried/resnet18.safetensors").read_bytes() == b"weights"


def test_a_robot_that_is_offline_tracks_from_a_downloaded_folder(tmp_path, offline):
    write_sequence(tmp_path / "clip", length=3)
    command = [*COMMAND, "track", tmp_path / "clip/video.mp4", "--box", BOX, "--set", "fast=false"]
    refused = subprocess.run(command, env=offline, capture_output=True, text=True, check=False)
    assert refused.returncode == 1
    assert "divtrack download --to FOLDER" in refused.stderr
    assert run("download", "--tracker", "det", "--to", tmp_path / "carried") == 0
    tracked = subprocess.check_output([*command, "--weights-folder", tmp_path / "carried"], env=offline, text=True)
    assert tracked.count("TRACKING") == 3
