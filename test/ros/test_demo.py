"""The demo, by `make demo`'s runner and by `ros2 launch`."""

import importlib.util
import re
import subprocess
import sys

import cv2
import pytest
from staging import write_sequence

HAS_LAUNCH = importlib.util.find_spec("ros2launch") is not None
needs_launch = pytest.mark.skipif(not HAS_LAUNCH, reason="the PyPI build of ROS has no launch or ros2 command")
RUNNER = [sys.executable, "-m", "divtrack_ros.ros.demo"]


def run(command, folder):
    return subprocess.run(command, cwd=folder, text=True, timeout=180, check=False, capture_output=True)


@pytest.mark.parametrize(
    "command",
    [
        [*RUNNER, "--source", "my clip/video.mp4"],
        pytest.param(
            ["ros2", "launch", "divtrack_ros", "demo.launch.py", "source:=my clip/video.mp4"], marks=needs_launch
        ),
    ],
)
def test_the_demo_tracks_a_video_and_records_it(tmp_path, command):
    write_sequence(tmp_path / "my clip", length=90)
    finished = run(command, tmp_path)
    assert finished.returncode == 0, finished.stderr
    assert "Traceback" not in finished.stdout + finished.stderr
    assert int(re.search(r"Frames: (\d+) TRACKING", finished.stdout)[1]) > 10
    assert cv2.VideoCapture(str(tmp_path / "demo.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) > 10


def test_a_missing_video_ends_the_demo_with_the_reason(tmp_path):
    finished = run([*RUNNER, "--source", "typo.mp4"], tmp_path)
    assert finished.returncode != 0
    assert "typo.mp4 does not exist" in finished.stderr


@needs_launch
def test_launch_arguments_win_over_the_parameter_file(tmp_path):
    (tmp_path / "robot.yaml").write_text("/**: {ros__parameters: {device: cpu}}")
    arguments = [
        "params_file:=robot.yaml",
        "device:=cuda:9",
        "namespace:=front",
        "use_sim_time:=true",
        "follower:=true",
    ]
    assert (
        "device cuda:9 was asked for"
        in run(["ros2", "launch", "divtrack_ros", "tracker.launch.py", *arguments], tmp_path).stdout
    )
